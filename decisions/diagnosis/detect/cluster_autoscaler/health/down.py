"""Detects that no loop runs. A quiet log is not enough: a pod, a controller or the Lease must show it."""

from msgspec.structs import replace

from decisions.cluster.times import is_before
from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.causes.autoscaler_down import (
    LONGEST_LOOP,
    Exited,
    StatusWritten,
)
from decisions.diagnosis.detect.replicas import (
    LeaderActivity,
    lease_not_renewed,
    no_pod,
    not_running,
)
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.words import evidence_of


def is_looping(autoscaler: ObservedAutoscaler) -> bool:
    last = autoscaler.last_loop
    return last is not None and not is_before(
        last + LONGEST_LOOP + autoscaler.flags.duration("scan-interval"), autoscaler.now
    )


def is_replaced_by_karpenter(frame: Frame, autoscaler: ObservedAutoscaler) -> bool:
    return not autoscaler.installation.pods and any(node.is_karpenter for node in frame.cluster.nodes.values())


def autoscaler_down(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    if autoscaler.installation.hidden:
        return None
    activity = LeaderActivity(autoscaler.installation, autoscaler.last_loop, autoscaler.now)
    return (
        _not_running(autoscaler, activity)
        or no_pod(frame, activity)
        or _exited(frame, autoscaler, activity)
        or _lease_not_renewed(frame, autoscaler, activity)
    )


def _not_running(autoscaler: ObservedAutoscaler, activity: LeaderActivity) -> Detection | None:
    found, fatal = not_running(activity), autoscaler.latest(Kind.FATAL)
    if found and fatal and not (fatal.at and is_before(fatal.at + 2 * LONGEST_LOOP, autoscaler.now)):
        return replace(found.with_evidence(*evidence_of(fatal)), error=fatal.text)
    return found


def _last_fatal(autoscaler: ObservedAutoscaler, activity: LeaderActivity) -> Message | None:
    """A fatal error that is the last thing in the log."""
    logged = (
        [message for message in autoscaler.messages if message.source == "log"] if autoscaler.latest(Kind.FATAL) else []
    )
    fatal = logged[-1] if logged and logged[-1].kind is Kind.FATAL else None
    return None if fatal is None or is_before(fatal.at, activity.last) else fatal


def _exited(frame: Frame, autoscaler: ObservedAutoscaler, activity: LeaderActivity) -> Detection | None:
    fatal = _last_fatal(autoscaler, activity)
    # Losing the lease is how a leader hands over, so only a lease that then stays idle shows a fault.
    if fatal is None or (fatal.text.startswith("lost master") and frame.timed):
        return None
    return Exited(evidence=evidence_of(fatal), error=fatal.text)


def _lease_not_renewed(frame: Frame, autoscaler: ObservedAutoscaler, activity: LeaderActivity) -> Detection | None:
    found = lease_not_renewed(frame, activity, LONGEST_LOOP + autoscaler.flags.duration("scan-interval"))
    if found and autoscaler.status and autoscaler.status.at:
        return found.with_evidence(StatusWritten(source="status", at=autoscaler.status.at))
    return found
