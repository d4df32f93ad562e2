"""Cluster Autoscaler's review. Without one in the cluster, it keeps to the pods and nodes that no autoscaler serves."""

from msgspec.structs import replace

from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.zones import Zones
from decisions.diagnosis.detect.cluster_autoscaler.findings import find_all
from decisions.diagnosis.detect.cluster_autoscaler.group_findings import group_findings
from decisions.diagnosis.detect.cluster_autoscaler.health import autoscaler_fault
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.review import review_nodes
from decisions.diagnosis.detect.pending_pods import pending_pods
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.review.cluster_autoscaler.gaps import report_gaps
from decisions.diagnosis.review.cluster_autoscaler.groups import report_groups
from decisions.diagnosis.review.cluster_autoscaler.logged_scale_ups import logged_scale_ups
from decisions.diagnosis.review.cluster_autoscaler.state import report_autoscaler
from decisions.diagnosis.review.cluster_autoscaler.workloads import review_workloads
from decisions.diagnosis.review.nodes import report_nodes
from decisions.diagnosis.review.reviewer import Review
from decisions.diagnosis.scale_ups.review import review_scaling
from decisions.diagnosis.wording.verdicts import UNNAMED_POD, finding_of, worded_evidence
from decisions.karpenter.simulator.pods import is_provisionable


def review_cluster_autoscaler(context: AnalysisContext, zones: Zones, learnt: Memory) -> tuple[Review, Memory]:
    wording, runs_here = context.wording, context.has_cluster_autoscaler
    health = autoscaler_fault(context) if runs_here else None
    pods = None if runs_here else [pod for pod in pending_pods(context) if not is_provisionable(pod)]
    workloads, pending = review_workloads(context, health, pods)
    scaling = review_scaling(context)
    patterns = find_all(context, pending, scaling, zones)
    faults = [finding_of(found, wording, UNNAMED_POD) for found in group_findings(context, health, pending)]
    findings = (*faults, *(finding_of(found, wording) for found in patterns))
    verdicts = (*workloads, *findings)
    scale_down = review_nodes(context, health, is_quiet=not verdicts)
    has_check = any(fix.when == "check" and fix.command for verdict in verdicts for fix in verdict.fixes)
    for_nodes = (stay.found for stay in scale_down.stays if isinstance(stay.found, Detection))
    quoted = [item for one in verdicts for item in one.evidence]
    quoted += [item for found in for_nodes for item in worded_evidence(found, wording)]
    is_tracked = wording.is_dated and not context.frame.is_partial
    review = Review(
        autoscaler=report_autoscaler(context, health) if runs_here else None,
        workloads=workloads,
        groups=report_groups(context, pending),
        scale_ups=scaling.scale_ups if is_tracked else tuple(logged_scale_ups(context)),
        scale_downs=[one if wording.is_dated else replace(one, id=one.node, at=None) for one in scaling.scale_downs],
        findings=findings,
        nodes=report_nodes(scale_down.stays, wording),
        freed=scale_down.freed,
        unchecked=scale_down.unchecked,
        gaps=report_gaps(context, pending, has_check=has_check, quoted=quoted),
    )
    return review, replace(
        learnt,
        history=context.autoscaler.history,
        last_nodes=context.simulation.last_nodes,
        timers=pending.timers,
        scaling=scaling.history,
        raised=tuple((finding.cause, finding.subject) for finding in patterns),
        unneeded_since=scale_down.unneeded_since,
    )
