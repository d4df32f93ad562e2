"""What the user asks about, in the short forms that the command, the page and the API share."""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct, field

from decisions.cluster.errors import InputError
from decisions.cluster.manifests import Manifests
from decisions.cluster.names import NAMESPACE_NAME
from decisions.cluster.nodes import Taint
from decisions.cluster.quantity import Resources, is_bytes, parse_amount
from decisions.cluster_autoscaler.versions import parse_version
from decisions.diagnosis.whatif.workloads import WorkloadKey

MOST_PODS = 20_000
_EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
LIMIT_EXAMPLE = "general=cpu=200,memory=800Gi"
GROUP_EXAMPLE = "big=like=general,cpu=16,memory=64Gi,zone=eu-west-1b,max=10,label=pool=big,taint=gpu=yes:NoSchedule"


class NewGroup(Struct, frozen=True):
    name: str
    like: str | None = None
    zone: str | None = None
    max: int | None = None
    resources: Resources = {}
    """Allocatable."""
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()


class NewType(Struct, frozen=True):
    name: str
    resources: Resources = {}
    """Allocatable, where given."""


class Changes(Struct, frozen=True):
    """A workload is named `namespace/name`, or by its name alone where that is unique."""

    manifests: Manifests = field(default_factory=Manifests)
    replicas: Mapping[str, int] | Mapping[WorkloadKey, int] = {}
    requests: dict[str, Resources] = {}
    maxima: dict[str, int] = {}
    groups: tuple[NewGroup, ...] = ()
    lost_zones: tuple[str, ...] = ()
    version: str | None = None
    limits: dict[str, Resources] = {}
    """By NodePool. Its other limits stay."""
    namespace: str | None = None
    """For manifests and workload names that give none."""
    minima: dict[str, int] = {}
    instance_types: dict[str, NewType] = {}
    """By group or NodePool."""
    threshold: float | None = None
    """--scale-down-utilization-threshold."""


def parse_changes(
    *,
    manifests: Manifests | None = None,
    replicas: Iterable[str] = (),
    requests: Iterable[str] = (),
    maxima: Iterable[str] = (),
    groups: Iterable[str] = (),
    lost_zones: Iterable[str] = (),
    version: str | None = None,
    limits: Iterable[str] = (),
    namespace: str | None = None,
    minima: Iterable[str] = (),
    instance_types: Iterable[str] = (),
    threshold: str | None = None,
) -> Changes:
    """From entries such as `shop/web=20`, `shop/web=cpu=2,memory=4Gi`, `general=10` and GROUP_EXAMPLE."""
    if version and parse_version(version) is None:
        raise InputError(f"{version!r} is not an autoscaler version: give one such as 1.30 or 1.30.5")
    if namespace and not NAMESPACE_NAME.fullmatch(namespace):
        raise InputError(f"{namespace!r} is not the name of a namespace")
    changes = Changes(
        manifests or Manifests(),
        {name: _count(value) for name, value in _pairs(replicas, "shop/web=20")},
        {name: _resources(value) for name, value in _pairs(requests, "shop/web=cpu=2,memory=4Gi")},
        {name: _count(value) for name, value in _pairs(maxima, "general=10")},
        tuple(_group(name, value) for name, value in _pairs(groups, GROUP_EXAMPLE)),
        tuple(filter(None, map(str.strip, lost_zones))),
        version or None,
        {name: _limits(value) for name, value in _pairs(limits, LIMIT_EXAMPLE)},
        namespace or None,
        {name: _count(value) for name, value in _pairs(minima, "general=1")},
        {name: _new_type(value) for name, value in _pairs(instance_types, "general=m6i.2xlarge")},
        _share(threshold) if threshold else None,
    )
    if changes == Changes(namespace=changes.namespace):
        raise InputError(
            "name a change: a manifest, replicas, requests, a maximum, a limit, a group, a zone, a version, "
            "a minimum, an instance type or a threshold"
        )
    return changes


def _pairs(entries: Iterable[str], example: str) -> list[tuple[str, str]]:
    pairs = []
    for entry in filter(None, map(str.strip, entries)):
        name, _, value = map(str.strip, entry.partition("="))
        if not (name and value):
            raise InputError(f"{entry!r} is not of the form {example}")
        pairs.append((name, value))
    return pairs


def _count(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InputError(f"{text!r} is not a count: give a whole number, such as 20")
    return int(text)


def _share(text: str) -> float:
    if not re.fullmatch(r"0?\.\d{1,6}|0|1(?:\.0{1,6})?", text, re.ASCII):
        raise InputError(f"{text!r} is not a threshold: give a number from 0 to 1, such as 0.7")
    return float(text)


def _new_type(text: str) -> NewType:
    name, _, sizes = map(str.strip, text.partition(","))
    if not re.fullmatch(r"[\w.-]{1,63}", name, re.ASCII):
        raise InputError(f"{name!r} is not the name of an instance type")
    return NewType(name, _resources(sizes))


def _amount(resource: str, text: str) -> int:
    try:
        amount = parse_amount(resource, text)
    except ValueError as error:
        raise InputError(f"{error}, such as 500m or 4Gi") from error
    if is_bytes(resource) and 0 < amount < 2**20:
        raise InputError(f"{resource}={text} is only {amount:,} bytes: give a unit, such as 512Mi or 4Gi")
    return amount


def _resource_name(key: str) -> str:
    name = key.lower()
    if name in ("cpu", "memory", "pods", "ephemeral-storage") or name.startswith("hugepages-") or "/" in name:
        return key if "/" in name or "-" in name else name
    raise InputError(f"{key!r} is not a resource: give cpu, memory, ephemeral-storage or a name such as nvidia.com/gpu")


def _resources(text: str) -> Resources:
    pairs = ((_resource_name(key), value) for key, value in _pairs(text.split(","), "cpu=2"))
    return {name: _amount(name, value) for name, value in pairs}


def _limits(text: str) -> Resources:
    limits: Resources = {}
    for key, value in _pairs(text.split(","), "cpu=200"):
        limits |= {key: _count(value)} if key == "nodes" else _resources(f"{key}={value}")
    return limits


def _group(name: str, text: str) -> NewGroup:
    plain: dict[str, str] = {}
    resources: Resources = {}
    labels: dict[str, str] = {}
    taints = []
    for key, value in _pairs(text.split(","), "like=general"):
        if key in ("like", "zone", "max"):
            plain[key] = value
        elif key == "label":
            labels.update(_pairs([value], "label=pool=big"))
        elif key == "taint":
            pair, _, effect = value.rpartition(":")
            if not pair or effect not in _EFFECTS:
                raise InputError(f"{value!r} is not a taint: give key=value:NoSchedule")
            taints.append(Taint(*pair.partition("=")[::2], effect))
        else:
            resources[_resource_name(key)] = _amount(key.lower(), value)
    if "like" not in plain and not {"cpu", "memory"} <= resources.keys():
        raise InputError(f"the new group {name} needs like=GROUP, or both cpu and memory")
    most = _count(plain["max"]) if "max" in plain else None
    return NewGroup(name, plain.get("like"), plain.get("zone"), most, resources, labels, tuple(taints))
