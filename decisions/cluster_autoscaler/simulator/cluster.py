"""The cluster as the autoscaler sees it when a loop starts."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.cloud import CloudState
from decisions.cluster.declared import DeclaredGroup
from decisions.cluster.label_index import Label
from decisions.cluster.names import HOSTNAME
from decisions.cluster.nodes import Node
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.flags import Flags
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.simulator.candidates import PodRules
from decisions.cluster_autoscaler.simulator.declared_groups import resolve_declared
from decisions.cluster_autoscaler.simulator.membership import match_nodes
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup, describe_group, is_managed, with_declared
from decisions.cluster_autoscaler.simulator.readiness import NodeRules, Readiness
from decisions.cluster_autoscaler.simulator.rerun_cache import RerunCache
from decisions.cluster_autoscaler.simulator.snapshot import AutoscalerSnapshot
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.cluster_autoscaler.simulator.template_source import GroupTemplates, LastNode, TemplateSource
from decisions.cluster_autoscaler.versions import Behaviour, Change
from decisions.providers.base import Provider
from decisions.scheduler.kept_snapshot import RealNode
from decisions.scheduler.node_info import NodeInfo

_MOST_UPCOMING = 5000


class SimulatedCluster(Struct, frozen=True):
    """The snapshot holds real and upcoming nodes with their pods. Change it only inside `snapshot.fork()`."""

    snapshot: AutoscalerSnapshot
    groups: Mapping[str, NodeGroup]
    flags: Flags
    provider: Provider
    readiness: Mapping[str, Readiness] = {}
    ungrouped: tuple[Node, ...] = ()
    uncounted: int = 0
    """Nodes of the snapshot that do not count towards --max-nodes-total."""
    last_nodes: dict[str, LastNode] = {}
    """To pass to the next `build_cluster`."""
    compared_labels: dict[tuple[int, Flags], tuple[NodeTemplate, frozenset[Label]]] = {}
    """By the id of each template. It holds them, so that no other takes the id."""
    compared: dict[tuple[int, int, Flags], bool] = {}
    """Whether two of those templates are similar."""

    @property
    def behaviour(self) -> Behaviour:
        return self.snapshot.behaviour

    @property
    def cluster(self) -> ClusterState:
        return self.snapshot.cluster

    def with_groups(self, *groups: NodeGroup) -> "SimulatedCluster":
        """With these added, or in place of those of the same name."""
        return replace(self, groups={**self.groups, **{group.name: group for group in groups}})

    def add_nodes(self, group: str, template: NodeTemplate, count: int) -> list[NodeInfo]:
        blank = self.snapshot.new_node_info(template.node, template.pods, group)
        return self.snapshot.add_copies(blank, template.own_keys, count)


def build_cluster(
    cluster: ClusterState,
    cloud: CloudState,
    autoscaler: ObservedAutoscaler,
    now: datetime | None,
    *,
    ages_known: bool = True,
    last_nodes: Mapping[str, LastNode] | None = None,
    group_label: str | None = None,
    exact: Mapping[str, NodeTemplate] | None = None,
    declared: Sequence[DeclaredGroup] = (),
    cache: RerunCache | None = None,
) -> SimulatedCluster:
    """`exact` has the autoscaler's own templates, where it showed them."""
    exact = exact or {}
    rules = NodeRules(autoscaler.flags, autoscaler.behaviour)
    readiness = {name: rules.classify(node, now) for name, node in cluster.nodes.items()}
    registered = {
        name: status.registered if (status := autoscaler.group_status(name)) else None
        for name in sorted({*autoscaler.named_groups, *exact})
    }
    cloud = _as_the_autoscaler_names_them(cloud, registered)
    stated = resolve_declared(declared, {*registered, *cloud.groups}, cluster.nodes.values(), autoscaler.provider)
    members = match_nodes(
        cluster.nodes.values(), dict.fromkeys(stated) | registered, cloud.groups.values(), group_label
    )
    all_found = all(
        count is not None and len(members.nodes.get(name, ())) >= count for name, count in registered.items()
    )
    source = TemplateSource(cluster, autoscaler, now if ages_known else None, last_nodes or {})
    groups = {}
    for name in sorted({*registered, *cloud.groups, *members.nodes, *stated}):
        nodes = members.nodes.get(name, [])
        ready = [node for node in nodes if readiness[node.name] in (Readiness.READY, Readiness.DELETED)]
        templates = source.for_group(name, nodes, ready, cloud.groups.get(name), stated.get(name))
        if name in exact:
            templates = GroupTemplates(exact[name], real=templates.real or templates.template)
        group = describe_group(name, nodes, readiness, cloud.groups.get(name), templates, autoscaler)
        if name in stated:
            group = with_declared(group, stated[name])
        if not nodes and registered.get(name) and group.cloud is None:
            # Its nodes exist, but we cannot tell which they are.
            status = autoscaler.group_status(name)
            ready_count = (status and status.ready) or 0
            group = replace(group, ready=ready_count, upcoming=max(group.upcoming - (registered[name] or 0), 0))
        managed = name in exact or is_managed(group, autoscaler, all_found)
        aliases = tuple(sorted(members.aliases.get(name, ())))
        upcoming = 0 if managed is False else group.upcoming
        groups[name] = replace(group, managed=managed, aliases=aliases, upcoming=upcoming)
    simulation = SimulatedCluster(
        AutoscalerSnapshot.for_frame(cluster, autoscaler.behaviour, cache),
        groups,
        autoscaler.flags,
        autoscaler.provider,
        readiness,
        tuple(members.ungrouped),
        last_nodes=source.last_nodes,
    )
    _add_real_nodes(simulation)
    unready = sum(readiness[name] is not Readiness.READY for name in simulation.snapshot.node_infos)
    _add_upcoming_nodes(simulation)
    return replace(simulation, uncounted=0 if Change.LIMIT_COUNTS_SNAPSHOT_NODES in simulation.behaviour else unready)


def _as_the_autoscaler_names_them(cloud: CloudState, registered: Mapping[str, int | None]) -> CloudState:
    """Leaves out the groups of Cluster API where the autoscaler scales the cloud's own groups beneath them."""
    machine_groups = {name for name, group in cloud.groups.items() if group.scalable}
    if not registered or any(name.startswith("Machine") or name in machine_groups for name in registered):
        return cloud
    return replace(cloud, groups={name: group for name, group in cloud.groups.items() if name not in machine_groups})


def _add_real_nodes(simulation: SimulatedCluster) -> None:
    cluster, snapshot = simulation.cluster, simulation.snapshot
    rules = PodRules(cluster, simulation.flags, simulation.behaviour)
    group_of = {node.name: group for group in simulation.groups.values() for node in group.nodes}
    replaces_starting = Change.STARTING_NODES_REPLACED in simulation.behaviour
    expendable = {pod_template for pod_template in cluster.pod_templates if rules.is_expendable(pod_template)}
    real = {}
    for name, node in cluster.nodes.items():
        group = group_of.get(name)
        if replaces_starting and group and group.upcoming and simulation.readiness[name] is Readiness.NOT_STARTED:
            continue
        pod_templates = [pod.pod_template for pod in cluster.pods_by_node[name] if pod.pod_template not in expendable]
        real[name] = RealNode(node, pod_templates, group.name if group else None)
    snapshot.load(real)
    for pod in cluster.unbound_pods:
        if pod.pod_template not in expendable and (node_info := snapshot.node_infos.get(pod.nominated_node)):
            snapshot.place(snapshot.pod_info(pod.pod_template), node_info)


def _add_upcoming_nodes(simulation: SimulatedCluster) -> None:
    for group in simulation.groups.values():
        if not (group.upcoming and group.template):
            continue
        template = group.template
        if Change.UPCOMING_OWN_HOSTNAME not in simulation.behaviour:
            shared = template.with_labels({HOSTNAME: f"template-node-for-{group.name}"})
            template = NodeTemplate(shared.node, shared.pods, shared.origin, own_keys=())
        simulation.add_nodes(group.name, template, min(group.upcoming, _MOST_UPCOMING))
