"""Puts the snapshot back to the moment before a scale-up."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.simulator.candidates import PodRules
from decisions.cluster_autoscaler.simulator.cluster import World
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import Readiness, ready_since
from decisions.diagnosis.context import Scene
from decisions.diagnosis.scale_ups.history import Step
from decisions.diagnosis.scale_ups.matching import PodName
from decisions.scheduler.node_info import Host

# A pod bound this soon after the plan was in the scheduler's queue, and never unschedulable.
_IN_THE_QUEUE = timedelta(seconds=2)
_LONGEST_START = timedelta(minutes=15)
_MOST_UPCOMING = 5000


@dataclass(frozen=True)
class Past:
    world: World
    upcoming: list[Host]


def arrival(node: Node) -> datetime | None:
    """When it first turned Ready. A much later transition is a recovery."""
    created, ready = node.metadata.creation_timestamp, ready_since(node)
    return ready if created and ready and created < ready < created + _LONGEST_START else created


def bound_at(pod: Pod) -> datetime | None:
    return (pod.scheduled and pod.scheduled.last_transition_time) or pod.created


class Rewinder:
    """For moments from `earliest` on. It reads all the pods once, and then only those that have moved."""

    def __init__(self, scene: Scene, earliest: datetime) -> None:
        self._scene = scene
        self.earliest = earliest
        self._rules = PodRules(scene.cluster, scene.world.flags, scene.world.behaviour)
        earliest -= _IN_THE_QUEUE
        self._moved = [
            pod for pod in scene.cluster.pods.values() if pod.node_name and (bound_at(pod) or earliest) > earliest
        ]
        self._arrivals = {
            name: arrival(node) if scene.world.readiness[name] is not Readiness.NOT_STARTED else None
            for name, node in scene.cluster.nodes.items()
        }

    def was_there(self, node: str, at: datetime) -> bool:
        if self._scene.world.readiness.get(node, Readiness.NOT_STARTED) is Readiness.NOT_STARTED:
            return False
        return (self._arrivals[node] or at) <= at

    def named(self, names: Collection[PodName], at: datetime) -> list[Pod]:
        """Those that still exist. A StatefulSet gives a new pod the name of an old one."""
        pods = (self._scene.cluster.pods.get(name) for name in sorted(names))
        return [pod for pod in pods if pod and (pod.created or at) <= at + _IN_THE_QUEUE]

    def waiting(self, at: datetime, named: Sequence[Pod]) -> list[Pod]:
        """The pods that the autoscaler had to find room for."""
        late = (pod for pod in self._moved if self._had_no_node(pod, at))
        stuck = (pod for pod in self._scene.cluster.unbound_pods if pod.is_unschedulable and not pod.nominated_node)
        found = {
            pod.key: pod
            for pod in (*late, *stuck)
            if (pod.created or at) + self._rules.delay(pod.shape) <= at
            and not (pod.shape.is_daemon or pod.shape.is_mirror or self._rules.is_expendable(pod.shape))
        }
        return list((found | {pod.key: pod for pod in named}).values())

    @contextmanager
    def at(self, step: Step, steps: Sequence[Step], named: Sequence[Pod]) -> Iterator[Past]:
        """The snapshot is changed until the block ends."""
        world, snapshot = self._scene.world, self._scene.world.snapshot
        with snapshot.fork():
            for later in [host for host in snapshot.hosts.values() if not self.was_there(host.name, step.at)]:
                snapshot.remove(later)
            since = {pod.key: pod for pod in self._moved if self._had_no_node(pod, step.at)}
            for pod in (since | {pod.key: pod for pod in named}).values():
                host, demand = snapshot.hosts.get(pod.node_name), snapshot.demand(pod.shape)
                if host and demand in host.residents and not (pod.is_finished or pod.shape.is_daemon):
                    snapshot.place(demand, host, -1)
            groups = [self._group_at(group, step, steps) for group in world.groups.values()]
            upcoming = [
                host
                for group in groups
                if group.template and group.upcoming
                for host in world.add_nodes(group.name, group.template, min(group.upcoming, _MOST_UPCOMING))
            ]
            yield Past(world.with_groups(*groups), upcoming)

    def _had_no_node(self, pod: Pod, at: datetime) -> bool:
        bound = bound_at(pod) or at
        is_on_later_node = pod.node_name in self._arrivals and not self.was_there(pod.node_name, at)
        return is_on_later_node or bound > at + (timedelta() if (pod.created or at) > at else _IN_THE_QUEUE)

    def _group_at(self, group: NodeGroup, step: Step, steps: Sequence[Step]) -> NodeGroup:
        own = [other for other in steps if group.name in other.report.plan]
        following = next((other for other in own if other.at >= step.at), None)
        kept = [node for node in group.nodes if self.was_there(node.name, step.at)]
        target = following.report.before.get(group.name) if following else group.target
        # A gap to the target may also be of nodes that have gone since, so only open requests make upcoming nodes.
        start = step.at - self._scene.world.flags.duration("max-node-provision-time")
        open_steps = [
            other for other in own if start < other.at < step.at and (other.report.finished_at or step.at) >= step.at
        ]
        since = open_steps[0].at if open_steps else step.at
        arrived = sum((self._arrivals[node.name] or since) > since for node in kept)
        asked = sum(other.report.plan[group.name] for other in open_steps)
        upcoming = max(asked - arrived, 0) if target is None else max(min(asked, target - len(kept)), 0)
        return replace(
            group,
            target=len(kept) + upcoming if target is None else target,
            max=step.maxima.get(group.name, group.max),
            nodes=tuple(kept),
            ready=len(kept),
            upcoming=upcoming,
            paused=group.paused and following is None,
            managed=True if following else group.managed,
        )
