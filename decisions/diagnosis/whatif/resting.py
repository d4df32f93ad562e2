"""A cluster on a quiet day, for questions about what could go wrong later."""

from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.cluster.state import ClusterState
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.whatif.answer import Growth
from decisions.diagnosis.whatif.forecast import Baseline
from decisions.diagnosis.whatif.preemption import preempt
from decisions.diagnosis.whatif.question import Question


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
        with self._run(question) as run:
            preempting = preempt(run.placement)
            left = run.placement.left
            return Answer(left, run.verdicts([pod for pod in left if question.explains(pod)]), run.growth, preempting)


def _is_settled(pod: Pod) -> bool:
    """A DaemonSet's pending pod stays, since new nodes get one too."""
    return not pod.deleted and (bool(pod.node_name) or pod.pod_template.is_daemon)
