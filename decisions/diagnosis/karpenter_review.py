"""Karpenter's review."""

from msgspec.structs import replace

from decisions.diagnosis.analysis import Autoscaler
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.karpenter.disruption.review import review_disruption
from decisions.diagnosis.detect.karpenter.health import controller_fault
from decisions.diagnosis.detect.karpenter.inferred_paste import with_paste
from decisions.diagnosis.detect.karpenter.pending import review_pending
from decisions.diagnosis.karpenter_context import karpenter_context
from decisions.diagnosis.memory import KarpenterMemory, Memory
from decisions.diagnosis.node_pools import report_pools
from decisions.diagnosis.review import Review
from decisions.diagnosis.zones import Zones


def review_karpenter(shared: AnalysisContext, zones: Zones, learnt: Memory) -> tuple[Review, Memory]:
    context = karpenter_context(shared)
    if context is None:
        return Review(), learnt
    pending = review_pending(context)
    disruption = review_disruption(context, controller_fault(context))
    review = Review(
        autoscaler=Autoscaler(kind="karpenter"),
        workloads=pending.workloads,
        groups=report_pools(context, pending.plan),
        scale_downs=disruption.scale_downs,
        findings=disruption.findings,
        nodes=disruption.nodes,
    )
    review = with_paste(review, context, None)
    memory = KarpenterMemory(
        messages=context.karpenter.history,
        departures=disruption.departures,
        removable_since=disruption.removable_since,
    )
    return review, replace(learnt, karpenter=memory)
