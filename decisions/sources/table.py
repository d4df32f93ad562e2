"""The objects of one kind, and their packed form."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import msgspec
from msgspec.structs import FieldInfo, asdict, fields, replace

from decisions.cluster.decode import RESOURCE_TYPES
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.state import ClusterObject


def _row_field(part: FieldInfo) -> tuple[str, Any, Any]:
    """Keeps either kind of default, so that a snapshot from before the field was added stays readable."""
    factory: Any = part.default_factory
    return (
        part.name,
        part.type,
        part.default if factory is msgspec.NODEFAULT else msgspec.field(default_factory=factory),
    )


# A pod without its template, which is packed once for all its replicas.
_PodRow: Any = msgspec.defstruct(
    "_PodRow", [_row_field(part) for part in fields(Pod) if part.name != "pod_template"], gc=False
)


def key_of(item: ClusterObject) -> str:
    return item.key if isinstance(item, Pod) else f"{item.namespace}/{item.name}"


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1)


def unpack(data: bytes, kind: Any) -> Any:
    return msgspec.msgpack.decode(zlib.decompress(data), type=kind)


def packed_type(kind: str) -> Any:
    rows: Any = tuple[PodTemplate, list[_PodRow]] if kind == "Pod" else RESOURCE_TYPES[kind]
    return tuple[list[rows], dict[str, str]]


@dataclass(frozen=True)
class Table:
    """Never changed once built, so a table that is still the same object has the same content."""

    objects: dict[str, ClusterObject] = field(default_factory=dict)
    """By `key_of`, in that order."""
    malformed: dict[str, str] = field(default_factory=dict)
    """What is wrong with each object that was left out."""

    @classmethod
    def of(cls, objects: Iterable[ClusterObject], malformed: dict[str, str]) -> Self:
        # Events that were read from a table have no name.
        keyed = {key_of(item) + ("" if item.name else f"{place:09}"): item for place, item in enumerate(objects)}
        return cls({key: keyed[key] for key in sorted(keyed)}, malformed)

    @classmethod
    def unpacked(cls, kind: str, data: bytes) -> Self:
        rows, malformed = unpack(data, packed_type(kind))
        if kind == "Pod":
            rows = [
                Pod(pod_template=pod_template, **asdict(row)) for pod_template, replicas in rows for row in replicas
            ]
        table = cls.of(rows, malformed)
        table.__dict__["packed"] = data
        return table

    @cached_property
    def packed(self) -> bytes:
        replicas: dict[PodTemplate, list[Pod]] = {}
        rows: list[object] = []
        for item in self.objects.values():
            if isinstance(item, Pod):
                replicas.setdefault(item.pod_template, []).append(replace(item, pod_template=None))
            else:
                rows.append(item)
        return pack(([*rows, *replicas.items()], self.malformed))
