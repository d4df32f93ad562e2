"""A PodGroup and its verdict, as the Workload that people read."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict, replace

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.analysis import FilterFailure, GroupFit, LogLine, PendingPod, Room, Share, Workload
from decisions.diagnosis.causes.scale_up_in_progress import ScaleUpInProgress
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.pod_group import PodGroup, pending_since
from decisions.diagnosis.detect.urgency import is_placeholder, is_stuck_for_certain
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.wording.verdicts import verdict_of
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import evidence_of, listed, shortened
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.node_info import allocatable_of, capacity_of

Arrival = tuple[PodGroup, ScaleUpInProgress, str | None]
"""With the nearest group."""


def present(pod_group: PodGroup, found: Detection, nearest: str | None) -> Workload:
    context, blocked, time = pod_group.context, pod_group.blocked, pod_group.context.wording.time
    group = context.simulation.groups.get(nearest or "")
    template = group and ((found.cause is Cause.TEMPLATE_TOO_GENEROUS and group.real) or group.template)
    said = pod_group.recent.outcome or pod_group.recent.latest()
    rerun = _rerun(pod_group, group)
    return Workload(
        **_shared_fields(
            pod_group,
            replace(
                found, evidence=evidence_with_rerun(pod_group, evidence_of(pod_group.recent.outcome), found, rerun)
            ),
        ),
        pending=tuple(PendingPod(name=pod.name, uid=pod.uid, since=time(pending_since(pod))) for pod in pod_group.pods),
        since=time(pod_group.since),
        groups=tuple(_group_fit(pod_group, name, cause) for name, cause in blocked.items()),
        nearest_group=nearest,
        room=_room(pod_group, template) if template else (),
        said=shortened(said.text) if said else None,
        rerun=rerun,
        not_modelled=() if found.cause is Cause.PROVISIONING_REQUEST_UNMET else pod_group.not_modelled,
        stuck_for_certain=is_stuck_for_certain(pod_group, found.cause),
        placeholder=is_placeholder(pod_group),
    )


def present_unlisted(pod_group: PodGroup, found: Detection, wording: WordingContext | None = None) -> Workload:
    """Only the autoscaler's own refusals fill the grid of pods that were not simulated."""
    refusals = {said.group: said for said in pod_group.of_kind(Kind.REFUSED) if said.group}
    said = pod_group.latest(Kind.NOT_TRIGGERED, Kind.TRIGGERED)
    return Workload(
        **_shared_fields(pod_group, found, wording),
        pending=tuple(PendingPod(name=name) for name in pod_group.pod_names),
        groups=tuple(
            GroupFit(
                name=group,
                fits=False,
                failures=tuple(FilterFailure(plugin=refusal.plugin or "", detail=one.text) for one in refusal.reasons),
                said=refusal.text,
            )
            for group, refusal in refusals.items()
        ),
        said=said.text if said else None,
        stuck_for_certain=is_stuck_for_certain(pod_group, found.cause),
        placeholder=is_placeholder(pod_group),
    )


def _shared_fields(pod_group: PodGroup, found: Detection, wording: WordingContext | None = None) -> dict[str, Any]:
    lines = pod_group.context.autoscaler.log_around(pod_group.pod_names)
    log = tuple(LogLine(text=shortened(record.raw), about=about) for record, about in lines)
    return workload_fields(pod_group, found, wording or pod_group.wording) | {"log": log}


def workload_fields(pod_group: PodGroup, found: Detection, wording: WordingContext) -> dict[str, Any]:
    """The verdict, and which pods it is about."""
    return asdict(verdict_of(found, wording)) | {
        "namespace": pod_group.namespace,
        "kind": pod_group.kind,
        "name": pod_group.name,
        "pods": tuple(pod_group.pod_names),
    }


def merge_arrivals(arrivals: list[Arrival]) -> list[Arrival]:
    """Makes one entry of a workload's pods that wait for nodes on the way, whichever groups those are of."""
    merged: dict[object, Arrival] = {}
    for pod_group, found, nearest in arrivals:
        fits = tuple(tuple(failure.plugin for failure in failures) for failures in pod_group.grid.values())
        key = pod_group.key, found.certainty, fits
        if key in merged:
            first, facts, group = merged[key]
            pods, names = first.pods + pod_group.pods, first.pod_names | pod_group.pod_names
            merged[key] = dataclasses.replace(first, pods=pods, pod_names=names), facts.merged(found), group
        else:
            merged[key] = pod_group, found, nearest
    return list(merged.values())


def evidence_with_rerun(
    pod_group: PodGroup, said: Iterable[Evidence], detection: Detection, rerun: str | None
) -> tuple[Evidence, ...]:
    condition = pod_group.pods[0].scheduled
    found = [*said, *detection.evidence]
    found += [Evidence(source="re-run", text=rerun)] if rerun else []
    if condition and condition.message and condition.status == "False":
        found.append(Evidence(source="cluster", text=shortened(condition.message), at=condition.last_transition_time))
    return tuple({evidence.text: evidence for evidence in found}.values())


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


def _group_fit(pod_group: PodGroup, name: str, blocked: Cause | None) -> GroupFit:
    failures, said = pod_group.grid.get(name), None
    if refusal := pod_group.recent.refusal_on(name):
        said = ", ".join(reason.text for reason in refusal.reasons) or refusal.text
    elif (
        blocked and pod_group.recent.current and (skips := pod_group.context.autoscaler.about_group(name, Kind.SKIPPED))
    ):
        said = skips[-1].text
    return GroupFit(
        name=name,
        fits=None if failures is None else not failures,
        blocked=blocked,
        failures=tuple(map(_shown, failures or ())),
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


def room_of(
    resource: str, capacity: int, allocatable: int, daemonsets: Iterable[tuple[str, int]], requested: int
) -> Room:
    largest_first = sorted(daemonsets, key=lambda pair: -pair[1])
    shares = tuple(Share(name=name, amount=amount) for name, amount in largest_first if amount)
    return Room(
        resource=resource,
        capacity=capacity,
        reserved=capacity - allocatable,
        daemonsets=shares,
        free=allocatable - sum(share.amount for share in shares),
        requested=requested,
    )
