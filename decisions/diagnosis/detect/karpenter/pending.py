"""Runs Karpenter's scheduler over the pending pods, and gives each a verdict."""

from dataclasses import dataclass

from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.detect.pending.pending_pods import pending_pods
from decisions.diagnosis.karpenter_context import KarpenterContext
from decisions.karpenter.simulator.pods import is_provisionable
from decisions.karpenter.simulator.scheduler import Plan


@dataclass(frozen=True)
class PendingPlan:
    plan: Plan
    workloads: tuple[Workload, ...] = ()


def review_pending(context: KarpenterContext) -> PendingPlan:
    pods = [pod for pod in pending_pods(context.shared) if is_provisionable(pod)]
    return PendingPlan(context.scheduler(pods).run())
