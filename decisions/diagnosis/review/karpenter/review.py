"""Karpenter's review."""

from msgspec.structs import replace

from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.karpenter_context import karpenter_context
from decisions.diagnosis.detect.karpenter.disruption.review import review_disruption
from decisions.diagnosis.detect.karpenter.health import controller_fault
from decisions.diagnosis.detect.karpenter.inferred.paste import read_paste
from decisions.diagnosis.detect.karpenter.inferred.pods import Fallback
from decisions.diagnosis.detect.karpenter.launches.findings import launch_findings
from decisions.diagnosis.detect.karpenter.launches.tracking import track_launches
from decisions.diagnosis.detect.karpenter.pending.review import review_pending
from decisions.diagnosis.memory.memory import KarpenterMemory, Memory
from decisions.diagnosis.review.karpenter.departures import report_departure
from decisions.diagnosis.review.karpenter.gaps import karpenter_gaps, paste_gaps
from decisions.diagnosis.review.karpenter.launches import report_launches
from decisions.diagnosis.review.karpenter.node_pools import report_pools
from decisions.diagnosis.review.karpenter.state import report_karpenter
from decisions.diagnosis.review.karpenter.workloads import report_pasted, report_workloads
from decisions.diagnosis.review.nodes import report_nodes
from decisions.diagnosis.review.reviewer import Review
from decisions.diagnosis.wording.verdicts import finding_of


def review_karpenter(shared: AnalysisContext, learnt: Memory, fallback: Fallback) -> tuple[Review, Memory]:
    context = karpenter_context(shared)
    if context is None:
        return Review(), learnt
    health = controller_fault(context)
    pending = review_pending(context, health)
    workloads = report_workloads(pending)
    disruption = review_disruption(context, health)
    own = [health] if health and all(one.found.cause is not health.cause for one in pending.judged) else []
    launches = track_launches(context)
    # Both may find an undeclared startup taint, and the launches tell more.
    own += {(one.cause, one.subject): one for one in (*pending.findings, *launch_findings(context, launches))}.values()
    own += disruption.findings
    known = [*(one.found for one in pending.judged), *own]
    paste = read_paste(context, health, known, disruption.stays, fallback)
    review = Review(
        autoscaler=report_karpenter(context, health),
        workloads=[*workloads, *(report_pasted(one, context) for one in paste.pods if one.pod_group.name)],
        groups=report_pools(context, pending.plan, workloads),
        scale_downs=[report_departure(one, context.wording) for one in disruption.departures],
        findings=[
            *(finding_of(found, context.wording) for found in own),
            *(finding_of(found, context.wording_for(pods)) for pods, found, _ in paste.pods if not pods.name),
            *(finding_of(found, context.wording) for found in paste.findings),
        ],
        scale_ups=report_launches(context, launches),
        gaps=[*karpenter_gaps(context), *paste_gaps(paste)],
        nodes=report_nodes(paste.stays, context.wording),
        freed=disruption.freed,
        unchecked=disruption.unchecked,
    )
    memory = KarpenterMemory(
        messages=context.karpenter.history,
        launches=launches,
        departures=disruption.history,
        removable_since=disruption.removable_since,
    )
    return review, replace(learnt, karpenter=memory)
