"""A workload that asks to be spread over zones, and is not."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from decisions.cluster.pods import PodTemplate
from decisions.cluster.wire import Owner
from decisions.diagnosis.causes.zone_imbalance import WorkloadSkew, ZoneCounts, is_imbalanced
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.zones import WorkloadPlacement, Zones, zone_spreads
from decisions.diagnosis.detect.cluster_autoscaler.findings.families import Family
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.wording_context import PodRef
from decisions.scheduler.filters.taint_toleration import untolerated

_SETTLING = timedelta(minutes=10)
_MOST_FINDINGS = 10


def skewed_workloads(context: AnalysisContext, zones: Zones, imbalanced: Sequence[Family]) -> Iterator[Detection]:
    """Leaves out workloads on imbalanced pools, which have their own finding."""
    suspects = [spread for spread in zones.spreads if _breaks_its_rule(spread)]
    suspects = sorted(suspects, key=lambda spread: -spread.report.skew)[:_MOST_FINDINGS]
    moving = (
        _moving(context, {pod_template for spread in suspects for pod_template in spread.pod_templates})
        if suspects
        else set()
    )
    groups, snapshot = {group.name for family in imbalanced for group in family.groups}, context.simulation.snapshot
    for spread in suspects:
        is_moving = any(pod_template.owner in moving for pod_template in spread.pod_templates)
        if is_moving and not context.was_raised(Cause.ZONE_IMBALANCE, _subject(spread)):
            continue
        node_infos = snapshot.topology.nodes_of[snapshot.pod_info(spread.pod_templates[0])]
        if groups.isdisjoint(node_info.group for node_info in node_infos) and _could_be_even(context, spread, zones):
            yield _finding(spread)


def _breaks_its_rule(spread: WorkloadPlacement) -> bool:
    report = spread.report
    if report.max_skew is None or report.skew <= report.max_skew or report.kind in ("Job", "CronJob"):
        return False
    return is_imbalanced(max(report.pods.values()), min(report.pods.values()))


def _moving(context: AnalysisContext, pod_templates: set[PodTemplate]) -> set[Owner | None]:
    """The controllers whose pods are still arriving."""
    moving = {pod.pod_template.owner for pod in context.cluster.unbound_pods}
    if context.frame.timed and context.frame.at:
        start = context.frame.at - _SETTLING
        pods = context.cluster.pods.values()
        moving.update(
            pod.pod_template.owner
            for pod in pods
            if pod.pod_template in pod_templates and (pod.created or start) > start
        )
    return moving


def _could_be_even(context: AnalysisContext, spread: WorkloadPlacement, zones: Zones) -> bool:
    """Not when its rule counts other workloads' pods too, or when it tolerates no node in its emptiest zone."""
    pod_template, pods = spread.pod_templates[0], spread.report.pods
    selector = zone_spreads(pod_template)[0].label_selector
    neighbours = (other for other in zones.spreads if other.report.namespace == pod_template.namespace)
    if selector is None or [other for other in neighbours if selector.matches(other.pod_templates[0].labels)] != [
        spread
    ]:
        return False
    emptiest = min(pods, key=pods.__getitem__)
    return any(
        node.zone == emptiest and not untolerated(pod_template.spec, node.spec.taints)
        for node in context.cluster.nodes.values()
    )


def _subject(spread: WorkloadPlacement) -> str:
    return f"{spread.report.namespace}/{spread.report.name}"


def _finding(spread: WorkloadPlacement) -> Detection:
    report, subject = spread.report, _subject(spread)
    return WorkloadSkew(
        subject=subject,
        counts=report.pods,
        workload=PodRef(report.namespace, kind=report.kind, workload=report.name),
        max_skew=report.max_skew,
        is_required=any(constraint.is_hard for constraint in zone_spreads(spread.pod_templates[0])),
        evidence=(ZoneCounts(tuple(report.pods.items()), workload=subject),),
    )
