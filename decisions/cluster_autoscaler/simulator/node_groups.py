"""Builds node groups from the cloud, the status, the flags, the log and the nodes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.cloud import CloudGroup
from decisions.cluster.names import DISCOVERY_TAG
from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.cluster_autoscaler.simulator.template_source import GroupTemplates
from decisions.cluster_autoscaler.status import GroupStatus
from decisions.cluster_autoscaler.versions import Change

_T = TypeVar("_T")


class NodeGroup(Struct, frozen=True):
    """None is unknown. `template`, `variants`, `real` and `real_size_known` are as in GroupTemplates."""

    name: str
    template: NodeTemplate | None = None
    min: int | None = None
    max: int | None = None
    target: int | None = None
    managed: bool | None = None
    nodes: tuple[Node, ...] = ()
    ready: int = 0
    upcoming: int = 0
    paused: bool = False
    """In backoff or unhealthy."""
    zones: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    cloud: CloudGroup | None = None
    variants: tuple[NodeTemplate, ...] = ()
    real: NodeTemplate | None = None
    real_size_known: bool = True

    @property
    def size(self) -> int:
        return len(self.nodes) if self.target is None else self.target

    @property
    def headroom(self) -> int | None:
        return None if self.max is None else max(self.max - self.size, 0)


def describe_group(
    name: str,
    nodes: Sequence[Node],
    readiness: Mapping[str, Readiness],
    cloud: CloudGroup | None,
    templates: GroupTemplates,
    autoscaler: ObservedAutoscaler,
) -> NodeGroup:
    status = autoscaler.group_status(name) or GroupStatus()
    known = cloud or CloudGroup()
    logged = _logged_sizes(name, autoscaler)
    low, high = autoscaler.flags.named_bounds("nodes").get(name, (None, None))
    target = _first_known(known.target, status.target, logged.target)
    counts = Counter(readiness[node.name] for node in nodes)
    paused = status.scale_up in ("Backoff", "Unhealthy") or status.health == "Unhealthy"
    present = counts[Readiness.READY] + counts[Readiness.UNREADY] + counts[Readiness.SUSPENDED]
    if target is None:
        upcoming = counts[Readiness.NOT_STARTED]
    elif Change.UPCOMING_NEEDS_REQUEST in autoscaler.behaviour and status.scale_up not in (None, "InProgress"):
        upcoming = 0
    else:
        upcoming = max(target - present - (status.long_unregistered or 0), 0)
    return NodeGroup(
        name=name,
        min=_first_known(low, known.min, status.min, logged.min),
        max=_first_known(high, known.max, status.max, logged.max),
        target=target,
        nodes=tuple(nodes),
        ready=counts[Readiness.READY],
        upcoming=upcoming,
        paused=paused,
        zones=tuple(known.zones) or _zones(nodes, autoscaler.provider.zone_in_name(name)),
        cloud=cloud,
        **templates._asdict(),
    )


def with_declared(group: NodeGroup, declared: CloudGroup) -> NodeGroup:
    """A file may be out of date, so it fills in only what nothing else tells."""
    return replace(
        group,
        min=_first_known(group.min, declared.min),
        max=_first_known(group.max, declared.max),
        target=_first_known(group.target, None if group.nodes else declared.target),
        managed=declared.autoscaled,
        zones=group.zones or tuple(declared.zones),
    )


def is_managed(group: NodeGroup, autoscaler: ObservedAutoscaler, all_found: bool) -> bool | None:
    """`all_found` says that each group the autoscaler names has all its nodes matched, so that none of them is this."""
    if group.name in autoscaler.named_groups:
        return True
    if autoscaler.managed_groups is not None and (group.cloud or all_found):
        return False
    if group.nodes and all(autoscaler.about_node(node.name, Kind.NOT_AUTOSCALED) for node in group.nodes[:3]):
        return False
    if group.cloud and group.cloud.scalable:
        return group.cloud.autoscaled
    if group.cloud is None or not group.cloud.has_all_tags:
        return group.managed
    if autoscaler.flags.known:
        return not missing_discovery_tags(group.cloud, autoscaler)
    return True if DISCOVERY_TAG in group.cloud.tags else None


def missing_discovery_tags(cloud: CloudGroup | None, autoscaler: ObservedAutoscaler) -> dict[str, str]:
    """Those of the discovery rule that the group comes nearest to."""
    tags = cloud.tags if cloud else {}
    rules = autoscaler.flags.discovery_tags or [{DISCOVERY_TAG: ""}]
    misses = (
        {key: value for key, value in rule.items() if key not in tags or value not in ("", tags[key])} for rule in rules
    )
    return min(misses, key=len)


def _first_known(*values: _T | None) -> _T | None:
    return next((value for value in values if value is not None), None)


def _logged_sizes(name: str, autoscaler: ObservedAutoscaler) -> GroupStatus:
    for message in reversed(autoscaler.about_group(name, Kind.GROUP_SIZES, Kind.PLAN, Kind.TRIGGERED)):
        if message.kind is Kind.GROUP_SIZES:
            return GroupStatus(target=message.count, min=message.minimum, max=message.limit)
        # A plan's target may have been lowered since; its maximum lasts.
        return GroupStatus(max=next((step.max for step in message.plan if step.group == name), None))
    return GroupStatus()


def _zones(nodes: Sequence[Node], named: str | None) -> tuple[str, ...]:
    zones = {node.zone for node in nodes} | {named}
    return tuple(sorted(filter(None, zones)))
