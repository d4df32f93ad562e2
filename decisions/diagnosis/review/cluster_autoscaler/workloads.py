"""Cluster Autoscaler's pending pods and their causes, as the Workloads that people read."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.analysis import FilterFailure, GroupFit, PendingPod, Room, Workload
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.pod_group import PodGroup, pending_since
from decisions.diagnosis.detect.cluster_autoscaler.pending.review import JudgedPods, PendingReview, review_pending
from decisions.diagnosis.detect.urgency import is_placeholder, is_stuck_for_certain
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.review.workloads import (
    evidence_with_rerun,
    log_around,
    present_unlisted,
    room_of,
    workload_fields,
)
from decisions.diagnosis.summary import most_urgent_first
from decisions.diagnosis.words import evidence_of, listed, shortened
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.node_info import allocatable_of, capacity_of


def review_workloads(
    context: AnalysisContext, health: Detection | None, pods: Sequence[Pod] | None = None
) -> tuple[tuple[Workload, ...], PendingReview]:
    """Of `pods`, or of all that are pending. What needs action comes first."""
    workloads = []
    pending = review_pending(context, health, pods, lambda judged: workloads.append(_present(judged)))
    return most_urgent_first(workloads), pending


def _present(judged: JudgedPods) -> Workload:
    pod_group, found, nearest, is_listed = judged
    if not is_listed:
        said = pod_group.latest(Kind.NOT_TRIGGERED, Kind.TRIGGERED)
        return present_unlisted(pod_group, found, pod_group.wording, said.text if said else None)
    context, time = pod_group.context, pod_group.context.wording.time
    group = context.simulation.groups.get(nearest or "")
    template = group and ((found.cause is Cause.TEMPLATE_TOO_GENEROUS and group.real) or group.template)
    said = pod_group.recent.outcome or pod_group.recent.latest()
    rerun = _rerun(pod_group, group)
    evidence = evidence_with_rerun(pod_group, evidence_of(pod_group.recent.outcome), found, rerun)
    return Workload(
        **workload_fields(pod_group, replace(found, evidence=evidence), pod_group.wording),
        pending=tuple(PendingPod(name=pod.name, uid=pod.uid, since=time(pending_since(pod))) for pod in pod_group.pods),
        since=time(pod_group.since),
        groups=tuple(_group_fits(pod_group)),
        nearest_group=nearest,
        room=_room(pod_group, template) if template else (),
        said=shortened(said.text) if said else None,
        rerun=rerun,
        log=log_around(pod_group),
        not_modelled=() if found.cause is Cause.PROVISIONING_REQUEST_UNMET else pod_group.not_modelled,
        stuck_for_certain=is_stuck_for_certain(pod_group, found.cause),
        placeholder=is_placeholder(pod_group),
    )


def _rerun(pod_group: PodGroup, nearest: NodeGroup | None) -> str | None:
    blocked, name = pod_group.blocked, pod_group.context.wording.name
    if node := pod_group.node_info:
        return f"The pod fits {node.name if node.is_real else f'an upcoming node of {name(node.group)}'}."
    if not pod_group.grid:
        return None
    if fitting := [group.name for group in pod_group.fitting]:
        notes = [f"{name(group)} ({blocked[group]})" if blocked[group] else name(group) for group in fitting]
        return f"The pod fits a new node of {listed(notes)}."
    which = (
        "no node group whose template is known" if len(pod_group.grid) < len(blocked) else "no node group's template"
    )
    if nearest and (failures := pod_group.grid.get(nearest.name)):
        details = "; ".join(failure.detail for failure in failures)
        return f"The pod fits {which}. The nearest is {name(nearest.name)} ({details})."
    return f"The pod fits {which}."


def _group_fits(pod_group: PodGroup) -> Iterator[GroupFit]:
    recent, about_group = pod_group.recent, pod_group.context.autoscaler.about_group
    for name, blocked in pod_group.blocked.items():
        failures, said = pod_group.grid.get(name), None
        if refusal := recent.refusal_on(name):
            said = ", ".join(reason.text for reason in refusal.reasons) or refusal.text
        elif blocked and recent.current and (skips := about_group(name, Kind.SKIPPED)):
            said = skips[-1].text
        yield GroupFit(
            name=name,
            fits=None if failures is None else not failures,
            blocked=blocked,
            failures=tuple(map(_shown, failures)) if failures else (),
            said=said and shortened(said),
        )


def _shown(failure: Failure) -> FilterFailure:
    return FilterFailure(
        plugin=failure.plugin,
        detail=failure.detail,
        resource=None if failure.requested is None else failure.key,
        requested=failure.requested,
        available=failure.available,
    )


def _room(pod_group: PodGroup, template: NodeTemplate) -> tuple[Room, ...]:
    pod_info = pod_group.context.simulation.snapshot.pod_info
    requests, capacity, allocatable = (
        pod_info(pod_group.pod_template).requests,
        capacity_of(template.node),
        allocatable_of(template.node),
    )
    rooms = []
    for resource in dict.fromkeys(["cpu", "memory", *(name for name, amount in requests.items() if amount)]):
        sizes = (
            (daemon_key(pod_template)[1], pod_info(pod_template).requests.get(resource, 0))
            for pod_template in template.pods
        )
        whole, usable = capacity.get(resource, 0), allocatable.get(resource, 0)
        rooms.append(room_of(resource, max(whole, usable), usable, sizes, requests.get(resource, 0)))
    return tuple(rooms)
