"""The parts of a Workload that are the same for either autoscaler."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import asdict

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.analysis import FilterFailure, GroupFit, LogLine, PendingPod, Room, Share, Workload
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.urgency import is_placeholder, is_stuck_for_certain
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.wording.verdicts import verdict_of, worded_evidence
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import shortened


def present_unlisted(pod_group: PodGroup, found: Detection, wording: WordingContext, said: str | None) -> Workload:
    """Only the autoscaler's own refusals fill the grid of pods that were not simulated."""
    refusals = {one.group: one for one in pod_group.of_kind(Kind.REFUSED) if one.group}
    return Workload(
        **workload_fields(pod_group, found, wording),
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
        said=said,
        log=log_around(pod_group),
        stuck_for_certain=is_stuck_for_certain(pod_group, found.cause),
        placeholder=is_placeholder(pod_group),
    )


def log_around(pod_group: PodGroup) -> tuple[LogLine, ...]:
    lines = pod_group.context.autoscaler.log_around(pod_group.pod_names)
    return tuple(LogLine(text=shortened(record.raw), about=about) for record, about in lines)


def workload_fields(pod_group: PodGroup, found: Detection, wording: WordingContext) -> dict[str, Any]:
    """The verdict, and which pods it is about."""
    return asdict(verdict_of(found, wording)) | {
        "namespace": pod_group.namespace,
        "kind": pod_group.kind,
        "name": pod_group.name,
        "pods": tuple(pod_group.pod_names),
    }


def evidence_with_rerun(
    pod_group: PodGroup, said: Iterable[Evidence], detection: Detection, rerun: str | None
) -> tuple[Evidence, ...]:
    condition = pod_group.pods[0].scheduled
    found = [*said, *worded_evidence(detection, pod_group.context.wording)]
    found += [Evidence(source="re-run", text=rerun)] if rerun else []
    if condition and condition.message and condition.status == "False":
        found.append(Evidence(source="cluster", text=shortened(condition.message), at=condition.last_transition_time))
    return tuple({evidence.text: evidence for evidence in found}.values())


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
