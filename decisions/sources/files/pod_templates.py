"""Finds the pod templates of a manifest of any kind, at any depth, each with its number of pods."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from decisions.cluster.errors import InputError
from decisions.sources.files import limits

Section = dict[str, Any]
_COUNTS = ("replicas", "parallelism", "minReplicas", "minReplicaCount")
_UNTELLING = ("spec", "template", "podSpec", "podTemplate")


class FoundTemplate(NamedTuple):
    path: tuple[str, ...]
    """To the pod's spec. An item of a list goes by its name, if it has one."""
    parents: tuple[Section, ...]
    """The sections around the pod's spec, the outermost first."""
    spec: Section

    @property
    def role(self) -> str:
        return next((key for key in reversed(self.path) if key not in _UNTELLING), "pod").lower()

    @property
    def metadata(self) -> Section:
        return section(self.parents[-1], "metadata") if self.path[-1] == "spec" else {}

    @property
    def pods(self) -> int | None:
        """The product of the counts around it, as of a JobSet's replicas and their parallelism. None without any."""
        counts = [count for parent in self.parents if (count := _count_in(parent, self.path)) is not None]
        return math.prod(counts) if counts else None


def section(value: Any, *keys: str) -> Section:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def sections(value: Any, path: tuple[str, ...] = (), parents: tuple[Section, ...] = ()) -> Iterator[FoundTemplate]:
    """Every mapping, down to the pods' specs and not inside them."""
    if len(path) > limits.NESTING:
        raise limits.too_deep()
    if isinstance(value, list):
        for place, item in enumerate(value):
            name = section(item).get("name") or section(item).get("groupName")
            yield from sections(item, (*path, name if isinstance(name, str) else str(place)), parents)
    elif isinstance(value, dict):
        yield FoundTemplate(path, parents, value)
        if len(path) < 2 or not _is_pod_spec(value):
            for key, item in value.items():
                if path or key not in ("metadata", "status"):
                    yield from sections(item, (*path, key), (*parents, value))


def pod_templates(manifest: Section) -> list[FoundTemplate]:
    # An operator's own `spec.containers` only adds to pods that it makes itself.
    return [found for found in sections(manifest) if len(found.path) > 1 and _is_pod_spec(found.spec)]


def shows_pods(manifest: Section) -> bool:
    """Whether an object with no pod template has replicas or requests, from which an operator would make pods."""
    return any(
        any(type(found.spec.get(key)) is int and found.spec[key] > 0 for key in ("replicas", "instances"))
        or (found.path[-2:-1] == ("resources",) and not found.spec.keys().isdisjoint(("cpu", "memory")))
        for found in sections(manifest)
    )


def _is_pod_spec(value: Section) -> bool:
    containers = value.get("containers")
    return isinstance(containers, list) and any(isinstance(one, dict) for one in containers)


def _count_in(parent: Section, path: tuple[str, ...]) -> int | None:
    given = {key: parent[key] for key in (*_COUNTS, "completions") if parent.get(key) is not None}
    for key, value in given.items():
        if type(value) is not int or value < 0:
            raise InputError(
                f"{key} is {str(value)[:40]!r}, and must be a whole number, not negative and not in quotes"
            )
        if value >= 2**31:
            raise InputError(f"{key} is {str(value)[:40]}, and the API server takes at most {2**31 - 1:,}")
    if "workerTemplate" in path and "workerTemplate" in parent and type(parent.get("size")) is int:
        return max(int(parent["size"] - 1 if "leaderTemplate" in parent else parent["size"]), 0)
    count: int | None = next((given[key] for key in _COUNTS if key in given), None)
    if count is None or "replicas" in given:
        return count
    # What may scale to zero is still tried with one pod.
    return min(count, given.get("completions", count)) if "parallelism" in given else max(count, 1)
