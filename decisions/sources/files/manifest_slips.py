"""Slips in a pod template that would make its pods look smaller, or freer to go anywhere, than is meant."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from decisions.cluster.errors import InputError
from decisions.cluster.quantity import parse_amount
from decisions.sources.files.pod_templates import FoundTemplate, Section, section

_PLACEMENT = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")
_AMOUNTS = ("requests", "limits")
_RESOURCES = ("cpu", "memory", "ephemeral-storage")


def slips_in(found: FoundTemplate, *, is_built_in: bool) -> Iterator[str]:
    """Each as a clause. The sections around the template are known only for Kubernetes' own kinds."""
    for parent in found.parents if is_built_in else ():
        yield from _misplaced(parent, ("resources", *_AMOUNTS, *_PLACEMENT), "outside the pod's spec")
        yield from _misspelt(parent, ("replicas", "parallelism"))
    yield from _misplaced(found.spec, (*_AMOUNTS, "replicas"), "in the pod's spec")
    yield from _misspelt(found.spec, ("resources", "initContainers", *_PLACEMENT))
    lists = (found.spec.get(key) for key in ("containers", "initContainers"))
    containers = [section(one) for entries in lists if isinstance(entries, list) for one in entries]
    if found.spec.get("resources") and not any(one.get("resources") for one in containers):
        yield "`resources` is on the pod and on no container, where it counts only with pod-level resources enabled"
    for container in containers:
        yield from (f"in container {container.get('name')}, {slip}" for slip in _in_container(container))


def _in_container(container: Section) -> Iterator[str]:
    yield from _misplaced(container, (*_AMOUNTS, *_RESOURCES), "outside `resources`")
    yield from _misplaced(container, _PLACEMENT, "not in the pod's spec")
    yield from _misspelt(container, ("resources",))
    for key, value in container.items():
        entries = value if isinstance(value, list) else [value]
        if key != "resources" and any("resources" in section(one) for one in entries):
            yield f"`resources` is inside `{key}`, so it does not count"
    resources = section(container, "resources")
    for key in sorted(resources.keys() - {*_AMOUNTS, "claims"}):
        yield f"`resources` has `{key}`, which is neither `requests` nor `limits` and does not count"
    requests, limits = (section(resources, key) for key in _AMOUNTS)
    for name, amount in (limits | requests).items():
        if name not in _RESOURCES and "/" not in name and not name.startswith("hugepages-"):
            yield f"`{name}` is not a resource that Kubernetes knows"
        elif name == "memory" and amount is not None and 0 < parse_amount(name, amount) < 2**20:
            yield f"the memory {amount} is less than 1Mi, so its unit may be wrong"
        elif None not in (amount, limits.get(name)) and parse_amount(name, amount) > parse_amount(name, limits[name]):
            raise InputError(f"its {name} request of {amount} is above its limit, which the API server refuses")


def _misplaced(where: Section, keys: Iterable[str], place: str) -> Iterator[str]:
    return (f"`{key}` is {place}, so it does not count" for key in keys if where.get(key))


def _misspelt(where: Section, keys: tuple[str, ...]) -> Iterator[str]:
    spellings = {key.lower(): key for key in keys}
    for key in where:
        if key not in keys and (close := get_close_matches(key[:40].lower(), spellings, 1, 0.85)):
            yield f"`{key}` does not count, and may be meant as `{spellings[close[0]]}`"
