"""A cluster on a quiet day, for questions about what could go wrong later."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from decisions.cluster.karpenter import NodeClaim
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster.state import ClusterObject, ClusterState
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.whatif.answer import Growth
from decisions.diagnosis.whatif.changes import Changes
from decisions.diagnosis.whatif.forecast import Baseline, settle, verdicts
from decisions.diagnosis.whatif.preemption import preempt
from decisions.diagnosis.whatif.rollout import Rollout


@dataclass(frozen=True)
class Question:
    changes: Changes = field(default_factory=Changes)
    started: Sequence[Pod] = ()
    """Pending pods, besides those of the changes."""
    gone: Collection[str] = ()
    """Nodes that leave with their pods. Each frees its place in its group or NodePool."""
    groups: Sequence[NodeGroup] = ()
    """In place of those of the same name."""
    places: Callable[[Pod], bool] = lambda _: True
    """Which of the changes' pods take part."""
    explains: Callable[[Pod], bool] = lambda _: True
    """Which of the pods that are left get a verdict."""


class Answer(NamedTuple):
    left: list[Pod]
    stuck: tuple[Workload, ...]
    growth: list[Growth]
    preempting: list[Pod]
    """Those that get a node only by preempting others."""


class RestingBaseline(Baseline):
    """Without pending and terminating pods, and with every backoff and fault of the autoscaler over."""

    def __init__(self, frame: Frame, memory: Memory, options: Options) -> None:
        staying = (one for one in frame.cluster.objects() if not isinstance(one, Pod) or _is_settled(one))
        now = build_context(replace(frame, cluster=ClusterState(staying, frame.cluster.listed)), memory, options)
        paused = [group for group in now.simulation.groups.values() if group.paused]
        self.paused = [group.name for group in paused]
        simulation = now.simulation.with_groups(*(replace(group, paused=False) for group in paused))
        super().__init__(replace(now, simulation=simulation, faults={}), with_faults=False)
        self._pending = []

    @property
    def karpenter(self) -> KarpenterContext | None:
        return self._karpenter.context if self._karpenter else None

    @cached_property
    def _shared(self) -> AnalysisContext:
        return replace(self.now, autoscaler=self._cluster_autoscaler.autoscaler())

    def ask(self, question: Question) -> Answer:
        changes = question.changes
        rollout = Rollout(self.workloads, changes)
        context, pods = self._edited(rollout, changes)
        pods = [*(pod for pod in pods if not pod.node_name and question.places(pod)), *question.started]
        with context.simulation.snapshot.fork():
            context = replace(context, simulation=context.simulation.with_groups(*question.groups))
            context = _without(question.gone, context) if question.gone else context
            simulators = self._simulators(context, changes, rollout, set())
            grown, placement = settle(context, simulators, pods)
            preempting = preempt(placement)
            left = placement.left
            stuck = verdicts(simulators, [pod for pod in left if question.explains(pod)], placement)
        return Answer(left, stuck, [group for part in grown for group in part.groups], preempting)


def _is_settled(pod: Pod) -> bool:
    """A DaemonSet's pending pod stays, since new nodes get one too."""
    return not pod.deleted and (bool(pod.node_name) or pod.pod_template.is_daemon)


def _without(gone: Collection[str], context: AnalysisContext) -> AnalysisContext:
    """Changes the context's snapshot."""
    simulation, cluster = context.simulation, context.cluster
    for name in gone:
        if node_info := simulation.snapshot.node_infos.get(name):
            simulation.snapshot.remove(node_info)
            if group := simulation.groups.get(node_info.group or ""):
                nodes = tuple(node for node in group.nodes if node.name != name)
                most = None if group.max is None else max(group.max, group.size)
                simulation = simulation.with_groups(
                    replace(group, nodes=nodes, target=max(group.size - 1, 0), max=most)
                )
    if context.karpenter is None:
        return replace(context, simulation=simulation)
    # Karpenter's scheduler reads the objects, and not the snapshot.
    ids = {cluster.nodes[name].spec.provider_id for name in gone}

    def stays(item: ClusterObject) -> bool:
        if isinstance(item, NodeClaim):
            return item.status.provider_id not in ids
        return (item.node_name if isinstance(item, Pod) else item.name if isinstance(item, Node) else "") not in gone

    frame = replace(context.frame, cluster=ClusterState(filter(stays, cluster.objects()), cluster.listed))
    return replace(context, simulation=simulation, frame=frame)
