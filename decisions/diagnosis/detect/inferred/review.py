"""Completes the analysis of a paste."""

from collections.abc import Iterator
from dataclasses import replace as with_fields
from typing import cast

from msgspec.structs import asdict, replace

from decisions.cluster.nodes import Node
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.analysis import Analysis, FilterFailure, Finding, GroupFit, LogLine, PendingPod, Workload
from decisions.diagnosis.codes import Cause, Section
from decisions.diagnosis.detect.health import autoscaler_health, version_skew
from decisions.diagnosis.detect.inferred import balance, scale_ups
from decisions.diagnosis.detect.inferred.advice import WHOLE_CLUSTER
from decisions.diagnosis.detect.inferred.dates import without_dates
from decisions.diagnosis.detect.inferred.group_faults import GENERAL, all_faults, cannot_watch
from decisions.diagnosis.detect.inferred.other_components import faults_of_others, karpenter_gap, karpenter_said
from decisions.diagnosis.detect.inferred.partial_cluster import PartialCluster
from decisions.diagnosis.detect.inferred.pod_groups import PartialPodGroup, pod_group_of, unlisted_pod_groups
from decisions.diagnosis.detect.inferred.pods import judge, not_enough
from decisions.diagnosis.detect.inferred.scale_down import node_reports, skipped_nodes_gap, whole_group_reports
from decisions.diagnosis.detect.inferred.telling import gaps_again, told_whole, with_one_check
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.verdict import Verdict
from decisions.providers import identify
from decisions.providers.base import Service

_GROUP_SECTIONS = (Section.CANNOT_GROW, Section.NODE_NEVER_COMES)
_NOT_FAULTS = (*GENERAL, Cause.MAX_SIZE_REACHED, Cause.CLUSTER_LIMIT_REACHED)
_MOST_WORKLOADS = 200
_UNNAMED = "a pod that the text does not name"
_PARTIAL_GAP = (
    f"The text shows only part of the cluster, so nothing was re-run and no fix is verified: run `{WHOLE_CLUSTER}`."
)


def add_workloads(analysis: Analysis, frame: Frame, autoscaler: ObservedAutoscaler) -> Analysis:
    """For /snapshotz, which shows every node and running pod, but not the pods that need a new node."""
    partial = PartialCluster(frame, autoscaler)
    pod_groups = [pod_group for pod_group in unlisted_pod_groups(partial) if pod_group.name]
    verdicts = (
        (pod_group, judge(pod_group, partial, None) or not_enough(pod_group, partial)) for pod_group in pod_groups
    )
    added = (
        _workload(pod_group, verdict, partial)
        for pod_group, verdict in verdicts
        if _is_worth_telling(pod_group, verdict, partial)
    )
    return replace(analysis, workloads=(*analysis.workloads, *added))


def complete(analysis: Analysis, frame: Frame, autoscaler: ObservedAutoscaler) -> Analysis:
    partial = _partial_cluster(frame, autoscaler)
    status, health = autoscaler_health(partial.frame, partial.autoscaler)
    if health is None and (health := cannot_watch(partial)):
        status = replace(status, state="failing", summary=health.summary)
    pod_groups, was_rerun = unlisted_pod_groups(partial), bool(frame.cluster.nodes or frame.templates)
    left_out, pod_groups = max(len(pod_groups) - _MOST_WORKLOADS, 0), pod_groups[-_MOST_WORKLOADS:]
    verdicts = [
        (pod_group, told_whole(judge(pod_group, partial, health), pod_group, partial)) for pod_group in pod_groups
    ]
    verdicts = [
        (pod_group, verdict) for pod_group, verdict in verdicts if _is_worth_telling(pod_group, verdict, partial)
    ]
    workloads = (
        *(_heard_again(workload, partial, health, was_rerun) for workload in analysis.workloads),
        *(_workload(pod_group, verdict, partial) for pod_group, verdict in verdicts if pod_group.name),
    )
    unnamed = [
        replace(verdict, subject=verdict.subject or _UNNAMED) for pod_group, verdict in verdicts if not pod_group.name
    ]
    steps = scale_ups.steps_of(partial)
    told = {workload.cause for workload in workloads} | {verdict.cause for verdict in unnamed}
    found = [*unnamed, *filter(None, (health, *_findings(steps, pod_groups, told, partial)))]
    found += faults_of_others(frame.cluster.events, _pods_that_have_a_node(workloads))
    nodes = node_reports(partial) or ([] if verdicts or found else whole_group_reports(partial))
    named = {node.name for node in nodes}
    gaps = (
        None if nodes else skipped_nodes_gap(partial),
        karpenter_gap(partial),
        None if was_rerun and analysis.workloads else _PARTIAL_GAP,
        f"Only the last {_MOST_WORKLOADS} workloads were judged; {left_out:,} were left out." if left_out else None,
    )
    note = None if was_rerun else autoscaler.version_note
    findings = _merged(analysis.findings, found, workloads)
    earlier = gaps_again(analysis.gaps, frame, autoscaler, partial, (*workloads, *findings))
    completed = replace(
        analysis,
        autoscaler=status,
        workloads=tuple(map(with_one_check, workloads)),
        findings=tuple(map(with_one_check, findings)),
        scale_ups=analysis.scale_ups or tuple(scale_ups.scale_ups(steps)),
        nodes=(*nodes, *(node for node in analysis.nodes if node.name not in named)),
        gaps=tuple(
            dict.fromkeys((*filter(None, gaps), *(gap for gap in earlier if not (note and gap.startswith(note)))))
        ),
    )
    return completed if frame.dated else cast("Analysis", without_dates(completed))


def _pods_that_have_a_node(workloads: tuple[Workload, ...]) -> set[str]:
    """With the empty name, since an event that names no pod is most likely about one of them."""
    return {pod for workload in workloads if workload.cause is Cause.NOT_UNSCHEDULABLE for pod in ("", *workload.pods)}


def _partial_cluster(frame: Frame, autoscaler: ObservedAutoscaler) -> PartialCluster:
    """The nodes and the autoscaler's pods that are known in part serve here, since nothing is re-run."""
    fragments, installation = frame.fragments, autoscaler.installation
    nodes: dict[str, Node] = {}
    for node in fragments.nodes:
        before = nodes.get(node.name, node)
        fuller = node if node.status.allocatable else before
        nodes[node.name] = replace(fuller, metadata=replace(fuller.metadata, labels=before.labels | node.labels))
    cluster = ClusterState(
        [
            *(replace(node, metadata=replace(node.metadata, name=name or "the node")) for name, node in nodes.items()),
            *frame.cluster.objects(),
        ]
    )
    pods = installation.pods or tuple(
        {pod.name: pod for pod in fragments.pods if pod.process and not pod.is_finished}.values()
    )
    installation = with_fields(
        installation,
        pods=pods,
        namespace=next((pod.namespace for pod in pods if pod.namespace), installation.namespace),
        platform=installation.platform or (None if pods else _platform(cluster, frame, autoscaler)),
    )
    return PartialCluster(with_fields(frame, cluster=cluster), with_fields(autoscaler, installation=installation))


def _platform(cluster: ClusterState, frame: Frame, autoscaler: ObservedAutoscaler) -> Service | None:
    if any(said.source == "log" for said in autoscaler.fresh):
        return None
    selected = (
        key for pod in (*frame.fragments.pods, *frame.fragments.specs) for key in pod.pod_template.spec.node_selector
    )
    if any("visibility" in said.source for said in autoscaler.fresh):
        return "gke"
    bound = (pod.node_name for pod in frame.fragments.pods)
    told = " ".join((*cluster.nodes, *autoscaler.named_groups, *selected, *bound, *(e.message for e in cluster.events)))
    return identify(None, (), (), (), None, mentions=told).hiding_service


def _heard_again(workload: Workload, partial: PartialCluster, health: Verdict | None, was_rerun: bool) -> Workload:
    """A whole pod with no node to test it on is judged as any other, with the rest of the text to help."""
    pod = partial.frame.cluster.pod(f"{workload.namespace}/{workload.pods[0]}")
    if pod is None or (workload.cause is not Cause.UNKNOWN and (was_rerun or not pod.is_unschedulable)):
        return workload
    pod_group = pod_group_of(pod, partial)
    verdict = judge(pod_group, partial, health)
    if verdict is None and not karpenter_said(pod_group, partial):
        return workload
    return replace(workload, **asdict(told_whole(verdict, pod_group, partial)))


def _is_worth_telling(pod_group: PartialPodGroup, verdict: Verdict, partial: PartialCluster) -> bool:
    """A pod that the log mentions in passing, or whose node has come, is most likely running by now."""
    if pod_group.partials or pod_group.latest(Kind.NOT_TRIGGERED):
        return True
    if verdict.cause is Cause.SCALE_UP_IN_PROGRESS:
        last = partial.autoscaler.about_group(verdict.subject, Kind.SCALE_UP_FINISHED, Kind.PLAN, Kind.FITS_UPCOMING)[
            -1:
        ]
        return bool(pod_group.name or pod_group.said) and not (last and last[0].kind is Kind.SCALE_UP_FINISHED)
    return (
        verdict.cause is not Cause.UNKNOWN
        or bool(pod_group.latest(Kind.FAILED_SCHEDULING, Kind.UNSCHEDULABLE))
        or not pod_group.said
    )


def _workload(pod_group: PartialPodGroup, verdict: Verdict, partial: PartialCluster) -> Workload:
    refusals = {said.group: said for said in pod_group.of_kind(Kind.REFUSED) if said.group}
    said = pod_group.latest(Kind.NOT_TRIGGERED, Kind.TRIGGERED)
    return Workload(
        **asdict(verdict),
        namespace=pod_group.namespace,
        kind=pod_group.kind,
        name=pod_group.name,
        pods=tuple(pod_group.pods),
        pending=tuple(PendingPod(name=name) for name in pod_group.pods),
        groups=tuple(
            GroupFit(
                name=group,
                fits=False,
                failures=tuple(
                    FilterFailure(plugin=refusal.plugin or "", detail=reason.text) for reason in refusal.reasons
                ),
                said=refusal.text,
            )
            for group, refusal in refusals.items()
        ),
        said=said.text if said else None,
        log=tuple(
            LogLine(text=record.raw, about=about) for record, about in partial.autoscaler.log_around(pod_group.pods)
        ),
    )


def _findings(
    steps: list[scale_ups.LoggedScaleUp], pod_groups: list[PartialPodGroup], told: set[Cause], partial: PartialCluster
) -> Iterator[Verdict | None]:
    yield from all_faults(partial)
    too_many = scale_ups.over_provisioning(steps, pod_groups, partial)
    yield too_many
    if not too_many and told.isdisjoint(
        {Cause.TEMPLATE_TOO_GENEROUS, Cause.NODES_NOT_JOINING, Cause.PROVIDER_ID_MISMATCH}
    ):
        yield (
            scale_ups.startup_not_declared(steps, pod_groups, partial)
            or scale_ups.slow_scale_up(steps)
            or scale_ups.flapping(partial)
        )
    yield balance.groups_not_similar(steps, partial) or balance.zone_imbalance(partial)
    yield balance.mixed_instance_sizes(partial)
    yield balance.cloud_terminated_node(partial)
    yield version_skew(partial.frame, partial.autoscaler)


def _merged(earlier: tuple[Finding, ...], found: list[Verdict], workloads: tuple[Workload, ...]) -> tuple[Finding, ...]:
    """Ours replace those of the same cause or subject, and a general cause gives way to a specific one."""
    subjects = {verdict.subject for verdict in found if verdict.cause.section is not Section.FINDING}
    causes = {verdict.cause for verdict in found}
    kept = [
        item
        for item in earlier
        if item.cause not in causes and (item.cause.section is Section.FINDING or item.subject not in subjects)
    ]
    on_pods = {(workload.cause, workload.subject) for workload in workloads}
    ours = {(verdict.cause, verdict.subject): Finding(**asdict(verdict)) for verdict in reversed(found)}
    findings = [*kept, *(finding for key, finding in reversed(ours.items()) if key not in on_pods)]
    explained = any(
        item.cause.section in _GROUP_SECTIONS and item.cause not in _NOT_FAULTS for item in (*findings, *workloads)
    )
    return tuple(item for item in findings if not (explained and item.cause in GENERAL and item.subject == "cluster"))
