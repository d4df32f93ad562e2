"""The autoscaler counts a group's target minus its nodes as upcoming, even when those nodes will never come."""

from datetime import timedelta

from decisions.cluster.cloud import CloudGroup
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.group_faults.backoff import is_before
from decisions.diagnosis.detect.group_faults.commands import only_upward
from decisions.diagnosis.detect.group_faults.evidence import NodeGroupEvidence
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import counted, evidence_of, span

# The autoscaler reads the cloud once a minute, so its target can lag that much behind a removed node.
_REFRESH = timedelta(seconds=90)
_RAISE = Fix(summary="Raise the group's target by hand, so that a real node starts.", when="now")
_DROP_WEIGHTS = Fix(summary="Remove WeightedCapacity from the group's overrides, and use one group for each size.")


def weighted_capacity(group: NodeGroupEvidence) -> Detection | None:
    asg = group.cloud
    if asg and (asg.instances is None or asg.target is None):
        return _weights_alone(group, asg)
    if asg is None or asg.target is None or not _waits_for_upcoming(group):
        return None
    weights, target = _weights(asg), asg.target
    if not len(weights) < target <= sum(weights):
        return None
    missing = target - len(weights)
    raised = sum(weights) + 1
    room = () if asg.max is None or raised <= asg.max else ("--max-size", str(raised))
    command = group.commands.on_asg("update-auto-scaling-group", group.name, "--desired-capacity", str(raised), *room)
    command = only_upward(command, raised, group.commands.describe_asg(group.name))
    shown = f"{group.name}: DesiredCapacity {target}, met by instances of weight {' + '.join(map(str, weights[:20]))}"
    return Unconverted(
        cause=Cause.WEIGHTED_CAPACITY,
        certainty=Certainty.CONFIRMED,
        subject=group.subject,
        summary=f"The target of {group.label} counts weight units, and all {target} are met "
        f"by {counted(len(weights), 'instance')}. The autoscaler reads it as {target} nodes, and keeps pods waiting "
        f"for {counted(missing, 'upcoming node')} that AWS will never launch.",
        evidence=(Evidence(source="cloud", text=shown), *_autoscalers_view(group)),
        fixes=(
            Fix(summary=f"Raise the desired capacity to {raised} to get an instance now.", when="now", command=command),
            _DROP_WEIGHTS,
        ),
        waiting=_gap_returns(group),
    )


def _weights_alone(group: NodeGroupEvidence, asg: CloudGroup) -> Detection | None:
    """The group has weights, but its instances were not listed."""
    heavy = [(name, weight) for name, weight in asg.weights if weight != 1]
    gap = _unmet_target(group) if heavy else None
    if gap is None:
        return None
    weights = ", ".join(f"{name} weighs {weight}" for name, weight in heavy)
    return Unconverted(
        cause=Cause.WEIGHTED_CAPACITY,
        certainty=Certainty.LIKELY,
        subject=group.subject,
        summary=f"The target of {group.label} counts weight units ({weights}). The autoscaler reads it as {gap[0]} "
        f"nodes, finds {gap[1]}, and keeps pods waiting for the rest.",
        evidence=(Evidence(source="cloud", text=weights), *_autoscalers_view(group)),
        fixes=(_RAISE, _DROP_WEIGHTS, _describe(group)),
        waiting=_gap_returns(group),
    )


def _unmet_target(group: NodeGroupEvidence) -> tuple[int, int] | None:
    """The target and the nodes that there are, when nothing is on its way to close the gap."""
    status, asg = group.status, group.cloud
    placeholders = next(reversed(group.said(Kind.PLACEHOLDERS)), None)
    if status:
        target, registered = status.target, status.registered
    else:
        target, registered = (placeholders.limit, placeholders.count) if placeholders else (None, None)
    if target is None or registered is None:
        return None
    registered = max(registered, len(group.nodes or ()))
    if asg and asg.target is not None:
        target = min(target, asg.target)
    if target <= registered or not _waits_for_upcoming(group) or _may_be_coming(group):
        return None
    return target, registered


def phantom_node(group: NodeGroupEvidence) -> Detection | None:
    gap = _unmet_target(group)
    if gap is None:
        return None
    (target, registered), status, asg = gap, group.status, group.cloud
    is_long = _has_lasted(group)
    # Without weights, a gap that nothing shows to be old is most likely a replacement on its way.
    if not is_long and (status is None or asg is not None or group.commands.cloud not in ("aws", None)):
        return None
    maybe_weights = asg is None and group.commands.cloud in ("aws", None)
    summary = (
        f"The target of {group.label} is {target} but it has {counted(registered, 'node')}, and no scale-up is under "
        f"way. The autoscaler keeps pods waiting for {counted(target - registered, 'upcoming node')} all the same."
    )
    if not is_long:
        summary += " This assumes that the cloud is not starting an instance for a reason of its own."
    if maybe_weights:
        summary += " Instance weights on an Auto Scaling group are the usual cause."
    return Unconverted(
        cause=Cause.PHANTOM_NODE,
        certainty=Certainty.LIKELY if is_long else Certainty.POSSIBLE,
        subject=group.subject,
        summary=summary,
        suspects=(Cause.WEIGHTED_CAPACITY,) if maybe_weights else (Cause.CLOUD_ERROR, Cause.NODES_NOT_JOINING),
        evidence=_autoscalers_view(group),
        fixes=(
            _describe(group) if maybe_weights else group.commands.failures(group.name),
            _RAISE,
        ),
        waiting=Waiting(summary=f"The autoscaler lowers a target that stays unmet for {span(group.provision_time)}."),
    )


def _describe(group: NodeGroupEvidence) -> Fix:
    return Fix(
        summary="See its instances and any WeightedCapacity.",
        when="check",
        command=group.commands.describe_asg(group.name),
    )


def _gap_returns(group: NodeGroupEvidence) -> Waiting:
    summary = f"After {span(group.provision_time)} the autoscaler lowers the target, and the gap then returns."
    return Waiting(helps=False, summary=summary)


def _weights(asg: CloudGroup) -> list[int]:
    return [instance.weight for instance in asg.instances or () if instance.state != "leaving"]


def _waits_for_upcoming(group: NodeGroupEvidence) -> bool:
    """From 1.36 it waits only while it has a request open."""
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
        said.at - said.first_at > group.provision_time / 3 and not is_before(said.at + _REFRESH, group.autoscaler.now)
        for said in group.said(Kind.PLACEHOLDERS, Kind.FITS_UPCOMING)
        if said.first_at and said.at
    )


def _autoscalers_view(group: NodeGroupEvidence) -> tuple[Evidence, ...]:
    said = group.said(Kind.PLACEHOLDERS)[-1:] + group.said(Kind.FITS_UPCOMING)[-1:]
    return (*group.status_evidence(), *evidence_of(*said))
