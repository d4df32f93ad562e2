"""Infers the cause for some pods from the autoscaler's last message about them."""

from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.diagnosis.causes.phantom_node import PhantomNode
from decisions.diagnosis.causes.scale_up_in_progress import ScaleUpInProgress, Stage
from decisions.diagnosis.causes.scheduler_disagrees import SchedulerDisagrees
from decisions.diagnosis.causes.shared.caveats import MeantForGroup
from decisions.diagnosis.causes.unknown import Missing, Unknown, UpcomingWithoutRequest
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.partial_cluster import OUTCOMES, PartialCluster
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.inferred.group_faults import all_faults, fault_of
from decisions.diagnosis.detect.cluster_autoscaler.inferred.no_scale_up import at_maximum, why_declined
from decisions.diagnosis.detect.cluster_autoscaler.inferred.node_resources_fit import (
    largest_room,
    requests_of,
    short_resources,
    too_generous,
)
from decisions.diagnosis.detect.cluster_autoscaler.inferred.rejections import (
    Rejection,
    RejectionsByPlugin,
    rejections_of,
)
from decisions.diagnosis.detect.cluster_autoscaler.inferred.topology import unbound_volume
from decisions.diagnosis.detect.eligibility import ineligible_by_messages
from decisions.diagnosis.detect.unlisted_pods import with_messages
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of

_MENTIONS = (
    Kind.TRIGGERED,
    Kind.NOT_TRIGGERED,
    Kind.FITS_UPCOMING,
    Kind.FITS_EXISTING,
    Kind.UNSCHEDULABLE,
    Kind.REFUSED,
)
_REQUESTS = (Kind.PLAN, Kind.SETTING_SIZE, Kind.TRIGGERED)
_NEAR_MISS = 1.3
_LOOPS_TO_SETTLE = 3
_TIME_TO_SETTLE = timedelta(minutes=10)


def infer(pod_group: PodGroup) -> Detection | None:
    """What the messages say of listed pods. None when they support no cause."""
    return judge(with_messages(pod_group), pod_group.context.partial, health=None)


def infer_unlisted(pod_group: PodGroup) -> Detection | None:
    return judge(pod_group, pod_group.context.partial, health=None)


def judge(pod_group: PodGroup, partial: PartialCluster, health: Detection | None) -> Detection | None:
    """None when the messages support no cause."""
    if found := ineligible_by_messages(pod_group) or health:
        return found
    message = pod_group.latest(*_MENTIONS)
    if message and message.kind is Kind.FITS_EXISTING:
        return _fits_a_real_node(pod_group, message, partial)
    if message and message.kind in (Kind.TRIGGERED, Kind.FITS_UPCOMING):
        return _awaited(pod_group, message, partial)
    request = None if message and message.kind is Kind.NOT_TRIGGERED else _request_after(message, pod_group, partial)
    if request:
        return _awaited(pod_group, request, partial)
    rejections = rejections_of(pod_group, partial)
    return why_declined(rejections) or _without_autoscaler_reason(rejections)


def not_enough(pod_group: PodGroup, partial: PartialCluster) -> Detection:
    said = pod_group.latest(Kind.NOT_TRIGGERED, Kind.UNSCHEDULABLE, Kind.REFUSED)
    if said or partial.autoscaler.latest(Kind.NO_OPTIONS):
        missing = Missing.REASON if said and said.source != "log" else Missing.EVENTS
    else:
        missing = Missing.AUTOSCALER_MESSAGE if pod_group.said else Missing.ANY_MESSAGE
    errors = partial.autoscaler.of_kind(Kind.ERROR)[-2:]
    return Unknown(missing=missing, evidence=evidence_of(*pod_group.said[-2:], *errors))


def _groups_in(said: Message) -> list[str]:
    return [step.group for step in said.plan] or [said.group or ""]


def _request_after(message: Message | None, pod_group: PodGroup, partial: PartialCluster) -> Message | None:
    """The scale-up that answered the pod's last mention, if it was of a group that had not refused the pod."""
    outcome = partial.outcome_after(message) if message else partial.autoscaler.latest(*OUTCOMES)
    if outcome is None or outcome.kind not in _REQUESTS or (outcome.kind is Kind.PLAN and not outcome.plan):
        return None
    refusing = {said.group for said in pod_group.of_kind(Kind.REFUSED)}
    return None if refusing.issuperset(_groups_in(outcome)) else outcome


def _awaited(pod_group: PodGroup, message: Message, partial: PartialCluster) -> Detection:
    groups = _groups_in(message)
    faults = [fault_of(group, partial) for group in groups]
    if partial.frame.is_partial and not any(faults):
        faults = [fault for fault in all_faults(partial) if fault.subject == "cluster"] or faults
    if all(faults) and (fault := faults[0]):
        return replace(fault, evidence=tuple(dict.fromkeys((*fault.evidence, *evidence_of(message)))))
    return (
        _never_fits(pod_group, message, partial)
        or _late(pod_group, message, partial)
        or _on_its_way(message, groups, partial)
    )


def _never_fits(pod_group: PodGroup, message: Message, partial: PartialCluster) -> Detection | None:
    requests, refusal = requests_of(pod_group, partial), pod_group.latest(Kind.FAILED_SCHEDULING)
    reasons = [
        reason.text
        for reason in (
            *pod_group.scheduler_reasons,
            *(r for said in pod_group.of_kind(Kind.REFUSED, Kind.NOT_TRIGGERED) for r in said.reasons),
        )
    ]
    starts = [
        said
        for said in partial.autoscaler.of_kind(Kind.PLAN, Kind.TRIGGERED)
        if any(step.before == 0 for step in said.plan)
    ]
    is_again = any(said.repeats > 1 for said in starts) or sum(said.kind is Kind.PLAN for said in starts) > 1
    went_unused = partial.autoscaler.latest(Kind.REMOVING, Kind.REMOVED, Kind.UNNEEDED)
    for resource in short_resources(reasons) or requests:
        room, asked = largest_room(resource, partial), requests.get(resource, 0)
        # A node that is far too small is of another group than the one that was asked to grow.
        just_misses = room is not None and room.free < asked < room.allocatable * _NEAR_MISS
        if "gpu" not in resource and starts and (just_misses or (is_again and went_unused and reasons)):
            return too_generous(resource, pod_group, partial, evidence_of(message, refusal, went_unused))
    return None


def _late(pod_group: PodGroup, message: Message, partial: PartialCluster) -> Detection | None:
    autoscaler = partial.autoscaler
    began = message.first_said if message.kind is Kind.FITS_UPCOMING else message.at
    waited = autoscaler.now - began if autoscaler.now and began else None
    is_over = any(autoscaler.about_group(group, Kind.SCALE_UP_FINISHED) for group in _groups_in(message))
    if waited is None or is_over or waited <= autoscaler.flags.duration("max-node-provision-time"):
        return None
    if message.kind is not Kind.FITS_UPCOMING and not pod_group.latest(Kind.FAILED_SCHEDULING):
        return None
    return PhantomNode(
        certainty=Certainty.POSSIBLE,
        subject=_groups_in(message)[0],
        waited=waited,
        suspects=(Cause.NODES_NOT_JOINING, Cause.CLOUD_CAPACITY, Cause.WEIGHTED_CAPACITY),
        evidence=evidence_of(message),
    )


def _on_its_way(message: Message, groups: list[str], partial: PartialCluster) -> Detection:
    is_requested = message.kind in _REQUESTS or any(partial.autoscaler.about_group(name, *_REQUESTS) for name in groups)
    status = partial.autoscaler.group_status(groups[0])
    is_requested |= status is not None and status.scale_up == "InProgress"
    if partial.frame.is_partial and not is_requested and message.repeats >= _LOOPS_TO_SETTLE:
        suspects = (Cause.WEIGHTED_CAPACITY, Cause.PHANTOM_NODE, Cause.SCALE_UP_IN_PROGRESS)
        return UpcomingWithoutRequest(subject=groups[0], suspects=suspects, evidence=evidence_of(message))
    return ScaleUpInProgress(
        certainty=Certainty.LIKELY if is_requested else Certainty.POSSIBLE,
        subject=groups[0],
        suspects=() if is_requested else (Cause.PHANTOM_NODE, Cause.WEIGHTED_CAPACITY),
        evidence=evidence_of(message),
        stage=Stage.REQUESTED if is_requested else Stage.EXPECTED,
        groups=tuple(filter(None, groups)),
        upcoming=max(
            sum(step.after - step.before for step in message.plan if step.after and step.before is not None), 1
        ),
    )


def _fits_a_real_node(pod_group: PodGroup, message: Message, partial: PartialCluster) -> Detection | None:
    refusal, request = pod_group.latest(Kind.FAILED_SCHEDULING), partial.autoscaler.latest(*_REQUESTS)
    times = message.repeats
    # While new nodes arrive, the autoscaler sees their room a little before the scheduler uses it.
    is_recent = request and request.at and message.at and message.at - request.at < _TIME_TO_SETTLE
    if request and (is_recent or times < _LOOPS_TO_SETTLE):
        return _on_its_way(request, _groups_in(request), partial)
    if times == 1 and not (refusal or pod_group.pods):
        return None
    return SchedulerDisagrees(
        certainty=Certainty.LIKELY if times > 1 and refusal else Certainty.POSSIBLE,
        evidence=evidence_of(message, refusal),
        node=message.node,
        is_node_listed=message.node in partial.frame.cluster.nodes,
        scheduler_reasons=tuple(reason.text for reason in pod_group.scheduler_reasons),
    )


def _without_autoscaler_reason(rejections: RejectionsByPlugin) -> Detection | None:
    """The autoscaler gave no reason for this pod, so go by the scheduler and by the state of the groups."""
    pod_group, partial = rejections.pod_group, rejections.partial
    reasons = (reason.text for reason in pod_group.scheduler_reasons if "to bind" not in reason.text)
    if unbound := unbound_volume(reasons, evidence_of(pod_group.latest(Kind.FAILED_SCHEDULING))):
        return unbound
    if not partial.frame.is_partial:
        return None
    if faults := all_faults(partial):
        return faults[0].qualified(MeantForGroup(), Certainty.POSSIBLE)
    status = partial.autoscaler.status
    groups = list(status.groups.values()) if status else []
    full = [group.name for group in groups if group.target is not None and group.target == group.max]
    if groups and len(full) == len(groups):
        return replace(at_maximum(Rejection(full), rejections), certainty=Certainty.POSSIBLE)
    return None
