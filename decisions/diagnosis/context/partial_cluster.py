"""What the text tells of the cluster's groups and nodes."""

from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.cloud import CloudGroup
from decisions.cluster.events import Event
from decisions.cluster.nodes import Node
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.messages.types import Kind, Message, short_name
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.simulator.declared_groups import resolve_declared
from decisions.diagnosis.causes.multi_zone_group import DeclaredZones
from decisions.diagnosis.causes.shared.no_fit import AtZero
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.fragments import UNNAMED_NODE
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of
from decisions.providers import identify
from decisions.providers.base import Service

OUTCOMES = (Kind.PLAN, Kind.SETTING_SIZE, Kind.NO_OPTIONS, Kind.MAX_NODES_TOTAL)

_DASHES = str.maketrans("._/", "---")
_MOST_GROUPS = 300


class PartialCluster(Struct, frozen=True, dict=True):
    frame: Frame
    autoscaler: ObservedAutoscaler
    faults: dict[str | None, list[Detection]] = {}
    """What `faults` has found for each group, and under None for all, since many pods ask about the same groups."""
    _names: dict[str, str | None] = {}
    _like: dict[str, list[CloudGroup]] = {}

    @cached_property
    def groups(self) -> list[str]:
        return sorted(self.autoscaler.named_groups)[:_MOST_GROUPS]

    @cached_property
    def nodes(self) -> list[Node]:
        return list(self.frame.cluster.nodes.values())

    @cached_property
    def declared_groups(self) -> list[CloudGroup]:
        cloud, fragments = self.frame.cloud, self.frame.fragments.groups
        # A pool listing that was pasted among other text is among the fragments already.
        listed = () if fragments else self.frame.cluster.declared_groups
        stated = resolve_declared(listed, self.groups, self.nodes, self.autoscaler.provider)
        return [*fragments, *cloud.groups.values(), *cloud.pools, *stated.values()][:_MOST_GROUPS]

    def groups_like(self, group: str) -> list[CloudGroup]:
        """With no name, those of every group. A group with no name is taken to be about the group in question."""
        if group not in self._like:
            self._like[group] = [
                one for one in self.declared_groups if not (group and one.name) or is_named(group, one.name)
            ]
        return self._like[group]

    def group_named(self, name: str) -> str | None:
        """The autoscaler's name for a group that a manifest or a label calls `name`."""
        if name not in self._names:
            self._names[name] = next((group for group in self.groups if is_named(group, name)), None)
        return self._names[name]

    def size(self, group: str) -> int | None:
        status = self.autoscaler.group_status(group)
        logged = (said.count for said in reversed(self.autoscaler.about_group(group, Kind.GROUP_SIZES)))
        sizes = (
            status.target if status else None,
            *logged,
            *(one.target for one in self.groups_like(group)),
        )
        return next((size for size in sizes if size is not None), None)

    def empty_groups(self, among: list[str]) -> list[str]:
        """With no names, among all that are known."""
        return [group for group in among or self.groups if self.size(group) == 0]

    def sign_of_zero(self, groups: list[str]) -> AtZero | None:
        """Something that says that one of these groups, or of all, has no node or may have none."""
        if empty := self.empty_groups(groups):
            return AtZero(empty[0], is_empty=True, source="paste" if self.frame.is_partial else "status")
        unknown = [group for group in groups or [""] if not group or self.size(group) is None]
        for one in (one for group in unknown for one in self.groups_like(group)):
            if one.target == 0 or (one.target is None and one.min == 0):
                return AtZero(one.name, is_empty=False, source="paste")
        return None

    def spanning_group(self, groups: list[str], zone: str | None) -> tuple[str, Evidence | DeclaredZones] | None:
        """One of these groups, or of all, that spans zones, among them `zone` as far as is known."""
        for group in groups or self.groups or [""]:
            logged = evidence_of(*self.autoscaler.about_group(group, Kind.MULTI_ZONE)[-1:])
            zoned = [one for one in self.groups_like(group) if one.zones]
            for one in zoned:
                reaches = zone is None or any(zone == own or zone.endswith(f"-{own}") for own in one.zones)
                if len(set(one.zones)) > 1 and reaches and not self.autoscaler.provider.pool_is_a_group_per_zone:
                    shown = logged[0] if logged else DeclaredZones(one.name, tuple(one.zones), source="paste")
                    return group or one.name, shown
            if logged and not zoned:
                return group, logged[0]
        return None

    def instance_types(self, groups: list[str]) -> list[str]:
        declared = [kind for group in groups or [""] for one in self.groups_like(group) for kind in one.instance_types]
        return list(dict.fromkeys(declared or [node.instance_type for node in self.nodes if node.instance_type]))

    def events_about(self, pods: Iterable[str]) -> list[Event]:
        """With no names, the events that name nothing. Those count for a pod too when the text names no other."""
        events, names = self._pod_events, set(pods)
        if not names or all(name in names for name in events if name):
            names.add("")
        return [event for name in sorted(names) for event in events.get(name, ())]

    @cached_property
    def _pod_events(self) -> dict[str, list[Event]]:
        events: dict[str, list[Event]] = {}
        for event in self.frame.cluster.events:
            if event.involved_object.kind in ("Pod", ""):
                events.setdefault(event.involved_object.name, []).append(event)
        return events

    def outcome_after(self, said: Message) -> Message | None:
        """How the loop that said this ended."""
        return self._outcomes.get(id(said))

    @cached_property
    def _outcomes(self) -> dict[int, Message | None]:
        outcomes: dict[int, Message | None] = {}
        following = None
        for said in reversed(self.autoscaler.messages):
            outcomes[id(said)] = following
            following = said if said.kind in OUTCOMES else following
        return outcomes


def is_named(group: str, name: str) -> bool:
    """Platforms build a group's name around the one that its owner gave it."""
    return f"-{name.lower().translate(_DASHES)}-" in f"-{short_name(group).lower().translate(_DASHES)}-"


def partial_cluster(frame: Frame, autoscaler: ObservedAutoscaler) -> PartialCluster:
    """The nodes and the autoscaler's pods that are known in part serve here, since nothing is re-run."""
    if not frame.is_partial:
        return PartialCluster(frame, autoscaler)
    fragments, installation = frame.fragments, autoscaler.installation
    nodes: dict[str, Node] = {}
    for node in fragments.nodes:
        before = nodes.get(node.name, node)
        fuller = node if node.status.allocatable else before
        nodes[node.name] = replace(fuller, metadata=replace(fuller.metadata, labels=before.labels | node.labels))
    cluster = ClusterState(
        [
            *(
                replace(node, metadata=replace(node.metadata, name=name or UNNAMED_NODE))
                for name, node in nodes.items()
            ),
            *frame.cluster.objects(),
        ]
    )
    pods = installation.pods or tuple(
        {pod.name: pod for pod in fragments.pods if pod.process and not pod.is_finished}.values()
    )
    installation = replace(
        installation,
        pods=pods,
        namespace=next((pod.namespace for pod in pods if pod.namespace), installation.namespace),
        platform=installation.platform or (None if pods else _platform(cluster, frame, autoscaler)),
    )
    return PartialCluster(
        replace(frame, cluster=cluster),
        replace(autoscaler, installation=installation, nodes=cluster.nodes.values()),
    )


def _platform(cluster: ClusterState, frame: Frame, autoscaler: ObservedAutoscaler) -> Service | None:
    if any(said.source == "log" for said in autoscaler.fresh):
        return None
    selected = (
        key for pod in (*frame.fragments.pods, *frame.fragments.specs) for key in pod.pod_template.spec.node_selector
    )
    named = next((said.source for said in autoscaler.fresh if said.source != "event"), None)
    bound = (pod.node_name for pod in frame.fragments.pods)
    told = " ".join((*cluster.nodes, *autoscaler.named_groups, *selected, *bound, *(e.message for e in cluster.events)))
    return identify(named, (), (), (), None, mentions=told).hiding_service
