"""The autoscaler counts a group's target minus its nodes as upcoming, even when those nodes will never come."""

from datetime import timedelta

from decisions.cluster.cloud import CloudGroup
from decisions.cluster.times import is_before
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.causes.phantom_node import PhantomNode
from decisions.diagnosis.causes.weighted_capacity import TargetMet, TypeWeights, WeightedCapacity
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.evidence import NodeGroupEvidence
from decisions.diagnosis.detection import Detection, Observation
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of

# The autoscaler reads the cloud once a minute, so its target can lag that much behind a removed node.
_REFRESH = timedelta(seconds=90)


def weighted_capacity(group: NodeGroupEvidence) -> Detection | None:
    cloud = group.cloud
    if cloud is None:
        return None
    if cloud.instances is None or cloud.target is None:
        return _from_declared_weights(group, cloud)
    weights = [instance.weight for instance in cloud.instances if instance.state != "leaving"]
    if not (len(weights) < cloud.target <= sum(weights) and _waits_for_upcoming(group)):
        return None
    return WeightedCapacity(
        certainty=Certainty.CONFIRMED,
        subject=group.subject,
        target=cloud.target,
        nodes=len(weights),
        units=sum(weights),
        evidence=(TargetMet(group.name, cloud.target, tuple(weights), source="cloud"), *_autoscalers_view(group)),
    )


def _from_declared_weights(group: NodeGroupEvidence, cloud: CloudGroup) -> Detection | None:
    """For a group whose instances were not listed."""
    weights = tuple((name, weight) for name, weight in cloud.weights if weight != 1)
    gap = _unmet_target(group) if weights else None
    if gap is None:
        return None
    return WeightedCapacity(
        subject=group.subject,
        target=gap[0],
        nodes=gap[1],
        evidence=(TypeWeights(weights, source="cloud"), *_autoscalers_view(group)),
    )


def _unmet_target(group: NodeGroupEvidence) -> tuple[int, int] | None:
    """The target and the nodes that there are, when nothing is on its way to close the gap."""
    status, cloud = group.status, group.cloud
    placeholders = next(reversed(group.messages(Kind.PLACEHOLDERS)), None)
    if status:
        target, registered = status.target, status.ready if status.registered is None else status.registered
    else:
        target, registered = (placeholders.limit, placeholders.count) if placeholders else (None, None)
    if target is None or registered is None:
        return None
    registered = max(registered, len(group.nodes or ()))
    if cloud and cloud.target is not None:
        target = min(target, cloud.target)
    if target <= registered or not _waits_for_upcoming(group) or _may_be_coming(group):
        return None
    return target, registered


def phantom_node(group: NodeGroupEvidence) -> Detection | None:
    gap = _unmet_target(group)
    if gap is None:
        return None
    is_long = _has_lasted(group)
    may_have_weights = group.cloud is None and group.autoscaler.provider.may_have_weights
    # Without weights, a gap that nothing shows to be old is most likely a replacement that is starting.
    if not (is_long or (group.status and may_have_weights)):
        return None
    return PhantomNode(
        certainty=Certainty.LIKELY if is_long else Certainty.POSSIBLE,
        subject=group.subject,
        target=gap[0],
        nodes=gap[1],
        may_have_weights=may_have_weights,
        suspects=(Cause.WEIGHTED_CAPACITY,) if may_have_weights else (Cause.CLOUD_ERROR, Cause.NODES_NOT_JOINING),
        evidence=_autoscalers_view(group),
    )


def _waits_for_upcoming(group: NodeGroupEvidence) -> bool:
    """From 1.36 the autoscaler waits only while it has a request open."""
    autoscaler, status = group.autoscaler, group.status
    if autoscaler.version is None or Change.UPCOMING_NEEDS_REQUEST not in autoscaler.behaviour:
        return True
    return status is None or status.scale_up in ("InProgress", "Backoff")


def _may_be_coming(group: NodeGroupEvidence) -> bool:
    now, status = group.autoscaler.now, group.status
    if group.backoff or (status and status.scale_up == "InProgress"):
        return True
    launching = (launch.at for launch in group.launches if not launch.has_failed)
    # A restart forgets open requests, so the status alone does not show that there is none.
    asked = (time for time in (group.last_request, *launching) if time and not is_before(time, group.last_joined))
    if any(not is_before(time + group.provision_time, now) for time in asked):
        return True
    removed = group.autoscaler.latest(Kind.REMOVING, Kind.REMOVED, Kind.BEING_DELETED)
    return bool(removed and removed.at and not is_before(removed.at + _REFRESH, now))


def _has_lasted(group: NodeGroupEvidence) -> bool:
    if group.status and group.status.long_unregistered:
        return True
    return any(
        message.at - message.first_at > group.provision_time / 3
        and not is_before(message.at + _REFRESH, group.autoscaler.now)
        for message in group.messages(Kind.PLACEHOLDERS, Kind.FITS_UPCOMING)
        if message.first_at and message.at
    )


def _autoscalers_view(group: NodeGroupEvidence) -> tuple[Evidence | Observation, ...]:
    messages = group.messages(Kind.PLACEHOLDERS)[-1:] + group.messages(Kind.FITS_UPCOMING)[-1:]
    return (*group.status_evidence(), *evidence_of(*messages))
