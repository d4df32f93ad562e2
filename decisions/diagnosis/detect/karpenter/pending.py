"""Runs Karpenter's scheduler over the pending pods, and gives each a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from decisions.cluster.pods import Pod
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.detect.pending.pending_pods import pending_pods
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.karpenter_context import KarpenterContext
from decisions.karpenter.simulator.pods import is_provisionable
from decisions.karpenter.simulator.scheduler import Plan


@dataclass(frozen=True)
class PendingPlan:
    plan: Plan
    workloads: tuple[Workload, ...] = ()
    findings: tuple[Detection, ...] = ()


def review_pending(
    context: KarpenterContext, health: Detection | None = None, pods: Sequence[Pod] | None = None
) -> PendingPlan:
    """Of `pods`, or of all that are pending."""
    pods = [pod for pod in (pending_pods(context.shared) if pods is None else pods) if is_provisionable(pod)]
    return PendingPlan(context.scheduler(pods).run())
