"""Puts the snapshot back to the moment before a scale-up."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.simulator.candidates import PodRules
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import Readiness, ready_since
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.memory.scaling_history import TrackedScaleUp
from decisions.diagnosis.scale_ups.matching import PodName
from decisions.scheduler.node_info import NodeInfo

# A pod bound this soon after the plan was in the scheduler's queue, and never unschedulable.
_IN_THE_QUEUE = timedelta(seconds=2)
_LONGEST_START = timedelta(minutes=15)
_MOST_UPCOMING = 5000


class RewoundCluster(Struct, frozen=True):
    simulation: SimulatedCluster
    upcoming: list[NodeInfo]
    arrivals: Mapping[str, datetime | None]
    """Of each node that has started."""


def arrival(node: Node) -> datetime | None:
    """When the node first turned Ready. A much later transition is a recovery."""
    created, ready = node.metadata.creation_timestamp, ready_since(node)
    return ready if created and ready and created < ready < created + _LONGEST_START else created


def bound_at(pod: Pod) -> datetime | None:
    return (pod.scheduled and pod.scheduled.last_transition_time) or pod.created


class Rewinder:
    """Rewinds to moments from `earliest` on. Reads all the pods once, and then only those that have moved."""

    def __init__(self, context: AnalysisContext, earliest: datetime) -> None:
        self._context = context
        self.earliest = earliest
        self._rules = PodRules(context.cluster, context.simulation.flags, context.simulation.behaviour)
        earliest -= _IN_THE_QUEUE
        self._moved = [
            pod for pod in context.cluster.pods.values() if pod.node_name and (bound_at(pod) or earliest) > earliest
        ]
        self._arrivals = {
            name: arrival(node)
            for name, node in context.cluster.nodes.items()
            if context.simulation.readiness[name] is not Readiness.NOT_STARTED
        }
        self._stuck = [
            pod
            for pod in context.cluster.unbound_pods
            if pod.is_unschedulable and not pod.nominated_node and self._is_considered(pod)
        ]
        self._modelled: dict[tuple[str, PodTemplate], bool] = {}

    def was_there(self, node: str, at: datetime) -> bool:
        return node in self._arrivals and (self._arrivals[node] or at) <= at

    def is_modelled(self, pod: Pod) -> bool:
        """Remembered, since the same pods wait at one scale-up after another."""
        key = pod.name, pod.pod_template
        if key not in self._modelled:
            self._modelled[key] = not PodGroup.of(self._context, [pod]).not_modelled
        return self._modelled[key]

    def named(self, names: Collection[PodName], at: datetime) -> list[Pod]:
        """The named pods that still exist. A StatefulSet gives a new pod the name of an old one."""
        pods = (self._context.cluster.pods.get(name) for name in sorted(names))
        return [pod for pod in pods if pod and (pod.created or at) <= at + _IN_THE_QUEUE]

    def waiting(self, at: datetime, named: Sequence[Pod]) -> list[Pod]:
        """The pods that the autoscaler had to find room for."""
        late = (pod for pod in self._moved if self._had_no_node(pod, at) and self._is_considered(pod))
        delay = self._rules.delay
        found = {pod.key: pod for pod in (*late, *self._stuck) if (pod.created or at) + delay(pod.pod_template) <= at}
        return list((found | {pod.key: pod for pod in named}).values())

    @contextmanager
    def at(
        self, scale_up: TrackedScaleUp, scale_ups: Sequence[TrackedScaleUp], named: Sequence[Pod]
    ) -> Iterator[RewoundCluster]:
        """The snapshot is changed until the block ends."""
        simulation, snapshot = self._context.simulation, self._context.simulation.snapshot
        with snapshot.fork():
            for later in [
                node_info
                for node_info in snapshot.node_infos.values()
                if not self.was_there(node_info.name, scale_up.at)
            ]:
                snapshot.remove(later)
            since = {pod.key: pod for pod in self._moved if self._had_no_node(pod, scale_up.at)}
            for pod in (since | {pod.key: pod for pod in named}).values():
                node_info, pod_info = snapshot.node_infos.get(pod.node_name), snapshot.pod_info(pod.pod_template)
                if (
                    node_info
                    and pod_info in node_info.residents
                    and not (pod.is_finished or pod.pod_template.is_daemon)
                ):
                    snapshot.place(pod_info, node_info, -1)
            groups = [self._group_at(group, scale_up, scale_ups) for group in simulation.groups.values()]
            upcoming = [
                node_info
                for group in groups
                if group.template and group.upcoming
                for node_info in simulation.add_nodes(group.name, group.template, min(group.upcoming, _MOST_UPCOMING))
            ]
            yield RewoundCluster(simulation.with_groups(*groups), upcoming, self._arrivals)

    def _is_considered(self, pod: Pod) -> bool:
        pod_template = pod.pod_template
        return not (pod_template.is_daemon or pod_template.is_mirror or self._rules.is_expendable(pod_template))

    def _had_no_node(self, pod: Pod, at: datetime) -> bool:
        bound = bound_at(pod) or at
        is_on_later_node = pod.node_name in self._context.cluster.nodes and not self.was_there(pod.node_name, at)
        return is_on_later_node or bound > at + (timedelta() if (pod.created or at) > at else _IN_THE_QUEUE)

    def _group_at(self, group: NodeGroup, scale_up: TrackedScaleUp, scale_ups: Sequence[TrackedScaleUp]) -> NodeGroup:
        own = [other for other in scale_ups if group.name in other.report.plan]
        following = next((other for other in own if other.at >= scale_up.at), None)
        kept = [node for node in group.nodes if self.was_there(node.name, scale_up.at)]
        target = following.report.before.get(group.name) if following else group.target
        # A gap to the target may also be of nodes that have gone since, so only open requests make upcoming nodes.
        start = scale_up.at - self._context.simulation.flags.duration("max-node-provision-time")
        open_scale_ups = [
            other
            for other in own
            if start < other.at < scale_up.at and (other.report.finished_at or scale_up.at) >= scale_up.at
        ]
        since = open_scale_ups[0].at if open_scale_ups else scale_up.at
        arrived = sum((self._arrivals[node.name] or since) > since for node in kept) if open_scale_ups else 0
        asked = sum(other.report.plan[group.name] for other in open_scale_ups)
        upcoming = max(asked - arrived, 0) if target is None else max(min(asked, target - len(kept)), 0)
        return replace(
            group,
            target=len(kept) + upcoming if target is None else target,
            max=scale_up.maxima.get(group.name, group.max),
            nodes=tuple(kept),
            ready=len(kept),
            upcoming=upcoming,
            paused=group.paused and following is None,
            managed=True if following else group.managed,
        )
