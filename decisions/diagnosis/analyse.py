"""The one entry to diagnosis. It makes one pass, and nothing rewrites its result."""

from decisions.cluster.garbage import without_collection
from decisions.cluster_autoscaler.simulator.rerun_cache import RerunCache
from decisions.diagnosis.analysis import Analysis
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.zones import Zones
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.cost.report import report_cost, with_price
from decisions.diagnosis.detect.cluster_autoscaler.inferred.pods import infer_unlisted
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.review.cluster_autoscaler.groups import report_daemonsets
from decisions.diagnosis.review.cluster_autoscaler.review import review_cluster_autoscaler
from decisions.diagnosis.review.nodes import total_blockers
from decisions.diagnosis.review.reviewer import Review, Reviewer
from decisions.diagnosis.review.shared_pods import one_verdict_each
from decisions.diagnosis.summary import incidents_of


def _review_karpenter_if_present(context: AnalysisContext, zones: Zones, learnt: Memory) -> tuple[Review, Memory]:
    if context.karpenter is None:
        return Review(), learnt
    # Its detectors and simulator are a fifth of all that `explain` would import.
    from decisions.diagnosis.review.karpenter.review import review_karpenter

    return review_karpenter(context, learnt, fallback=infer_unlisted)


AUTOSCALERS: tuple[Reviewer, ...] = (review_cluster_autoscaler, _review_karpenter_if_present)


# A pass of the garbage collector would scan the whole cluster, however little has changed.
@without_collection()
def analyse(frame: Frame, memory: Memory, options: Options, cache: RerunCache | None = None) -> tuple[Analysis, Memory]:
    """What the frame shows, and the Memory to pass with the next one. A `cache` from that call only saves time."""
    context, reviews, learnt = build_context(frame, memory, options, cache), [], Memory()
    zones = Zones(context)
    for reviewer in AUTOSCALERS:
        review, learnt = reviewer(context, zones, learnt)
        reviews.append(review)
    autoscalers = tuple(review.autoscaler for review in reviews if review.autoscaler)
    workloads = one_verdict_each([review.workloads for review in reviews])
    nodes = tuple({node.name: node for review in reviews for node in review.nodes}.values())
    nodes = tuple(with_price(node, context) for node in nodes)
    freed = [one for review in reviews for one in review.freed]
    gaps = tuple(dict.fromkeys(gap for review in reviews for gap in review.gaps))
    analysis = Analysis(
        at=context.wording.time(frame.at),
        autoscaler=autoscalers[0],
        autoscalers=autoscalers,
        workloads=workloads,
        incidents=incidents_of(workloads),
        groups=tuple(group for review in reviews for group in review.groups),
        scale_ups=tuple(one for review in reviews for one in review.scale_ups),
        scale_downs=tuple(one for review in reviews for one in review.scale_downs),
        findings=tuple(one for review in reviews for one in review.findings),
        nodes=nodes,
        blockers=total_blockers(nodes),
        cost=report_cost(context, nodes, freed, sum(review.unchecked for review in reviews)),
        zones=zones.report(),
        workload_zones=tuple(spread.report for spread in zones.spreads),
        daemonsets=report_daemonsets(context),
        gaps=tuple(gap.sentence for gap in gaps),
        gap_details=gaps,
        unrecognised=frame.unrecognised,
    )
    return analysis, learnt
