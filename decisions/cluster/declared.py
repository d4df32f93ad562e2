"""Node groups as a person or a tool's file states them. They give a template to a group that has no node to copy."""

import re

from msgspec import Struct

from decisions.cluster.nodes import Taint
from decisions.cluster.quantity import Quantity, parse_resources
from decisions.cluster.wire import Count, Resource

_TAINT = re.compile(r"([^=:\s]+)(?:=([^:\s]*))?:(NoSchedule|NoExecute|PreferNoSchedule)")


class DeclaredGroup(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """An entry of `node_groups`."""

    name: str
    """The group's name, or that of its pool."""
    instance_type: str = ""
    capacity: dict[str, Quantity] = {}
    labels: dict[str, str] = {}
    taints: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    min: Count | None = None
    max: Count | None = None
    size: Count | None = None
    autoscaled: bool | None = None
    undeclared_labels: dict[str, str] = {}
    """What its nodes have, and the autoscaler's template does not. Likewise the next two."""
    undeclared_taints: tuple[str, ...] = ()
    disk_gib: Count | None = None

    def __post_init__(self) -> None:
        parse_resources(self.capacity)
        for text in (*self.taints, *self.undeclared_taints):
            if not _TAINT.fullmatch(text):
                raise ValueError(f"{text[:80]!r} is not a taint such as gpu=true:NoSchedule")


class NodeGroupDeclaration(Resource, frozen=True):
    """Carries a declared group among a cluster's objects, so that snapshots and captures keep it."""

    spec: DeclaredGroup = DeclaredGroup(name="")


def parse_taints(texts: tuple[str, ...] | list[str]) -> tuple[Taint, ...]:
    """From `key=value:Effect`. Like the autoscaler, it skips any other form."""
    matches = (_TAINT.fullmatch(text.strip()) for text in texts)
    return tuple(Taint(match[1], match[2] or "", match[3]) for match in matches if match)
