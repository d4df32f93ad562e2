"""Detects errors that keep the autoscaler from finishing a loop."""

import re
from datetime import timedelta

from decisions.cluster.times import is_before, newest
from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.cluster_autoscaler.observed import DECISIONS, ObservedAutoscaler
from decisions.cluster_autoscaler.versions import Change, parse_version
from decisions.diagnosis.causes.autoscaler_down import LONGEST_LOOP, LeaseRenewed, StatusWritten
from decisions.diagnosis.causes.autoscaler_error import (
    ApiNotServed,
    BadFlag,
    Forbidden,
    LoopsFail,
    LoopsStall,
    TemplateFails,
)
from decisions.diagnosis.causes.cloud_access_denied import CloudAccessDenied
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.words import evidence_of
from decisions.providers import classify_error
from decisions.providers.base import ErrorClass

_ERRORS = (Kind.CLOUD_FAILED, Kind.LOOP_FAILED, Kind.TEMPLATE_FAILED)
# No version can act without pods and nodes, and the Cluster API provider has always waited for its own watches.
_ALWAYS_NEEDED = re.compile(r"pods|nodes|machine\w*(?:\..*)?|.*\.cluster\.x-k8s\.io")
_CLIENT_LIBRARY = re.compile(r"client-go@v0\.(\d{2})\.")
_API_NOT_SERVED = re.compile(r"to list \*([\w.]+): the server could not find the requested resource")


def _unresolved(autoscaler: ObservedAutoscaler, *kinds: Kind) -> list[Message]:
    """Errors that no loop has got past since, leaving out a single one that follows good loops."""
    errors = autoscaler.of_kind(*kinds)
    if not errors:
        return []
    status = autoscaler.status
    decided = autoscaler.latest(*DECISIONS, Kind.CLUSTER_UNHEALTHY)
    passed = newest(decided.at if decided else None, status.at if status and not status.initializing else None)
    grace = max(3 * autoscaler.flags.duration("scan-interval"), timedelta(seconds=30))
    logged = [message for message in autoscaler.of_kind(*kinds, *DECISIONS) if message.source == "log"]
    last_decision = max((place for place, message in enumerate(logged) if message.kind not in kinds), default=-1)

    undecided = set(logged[last_decision + 1 :])

    def is_unresolved(error: Message) -> bool:
        # Watches fail in the background, whether or not loops are running.
        in_background = error.kind is Kind.FORBIDDEN
        if error.at is None:
            return last_decision < 0 if in_background else error in undecided
        if passed is None:
            return True
        return passed + grace < error.at or (not in_background and is_before(passed, error.first_at))

    return list(filter(is_unresolved, errors))


def access_denied(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    errors = _unresolved(autoscaler, *_ERRORS)
    denials = [message for message in errors if classify_error(message.detail or "").is_denied]
    # Kubernetes' own 401 is worded "Unauthorized" too.
    denials = [message for message in denials if message.kind is Kind.CLOUD_FAILED or message.detail != "Unauthorized"]
    if not denials:
        return None
    return CloudAccessDenied(
        certainty=Certainty.CONFIRMED,
        subject="autoscaler",
        evidence=evidence_of(*denials[-2:]),
        error=denials[-1].detail or "",
    )


def bad_flag(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    message = autoscaler.latest(Kind.BAD_FLAG, Kind.VERSION, Kind.STANDBY, Kind.LEADING)
    if message is None or message.kind is not Kind.BAD_FLAG or message not in _unresolved(autoscaler, Kind.BAD_FLAG):
        return None
    return BadFlag(certainty=Certainty.CONFIRMED, evidence=evidence_of(message), error=message.text.splitlines()[0])


def _stops_loops(forbidden: Message, autoscaler: ObservedAutoscaler) -> bool | None:
    """None when that depends on a version that is not known."""
    resource = forbidden.resource or ""
    if resource.startswith("leases"):
        return True
    if forbidden.code not in ("list", "watch"):
        return False
    if _ALWAYS_NEEDED.fullmatch(resource):
        return True
    # The autoscaler is built with the client library of its own minor version.
    library = _CLIENT_LIBRARY.search(forbidden.text)
    if version := autoscaler.version or (parse_version(f"1.{library[1]}") if library else None):
        return Change.WAITS_FOR_WATCHES.applies_to(version)
    return False if autoscaler.latest(Kind.LOOP) else None


def loops_fail(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    forbidden = [
        message for message in _unresolved(autoscaler, Kind.FORBIDDEN) if _stops_loops(message, autoscaler) is not False
    ]
    if forbidden:
        is_sure = any(_stops_loops(message, autoscaler) for message in forbidden)
        certainty = Certainty.LIKELY if is_sure else Certainty.POSSIBLE
        return Forbidden(
            certainty=Certainty.CONFIRMED if autoscaler.status and autoscaler.status.initializing else certainty,
            evidence=evidence_of(*forbidden[-3:]),
            resources=tuple(sorted({message.resource or "" for message in forbidden})),
            user=forbidden[-1].detail or "",
        )
    errors = _unresolved(autoscaler, *_ERRORS)
    if not errors:
        return None
    last, evidence = errors[-1], evidence_of(*errors[-3:])
    certainty = Certainty.CONFIRMED if last.repeats > 1 else Certainty.LIKELY
    if "instance type" in last.text or last.kind is Kind.TEMPLATE_FAILED:
        return TemplateFails(certainty=certainty, evidence=evidence, error=last.text)
    is_throttled = classify_error(last.text) is ErrorClass.THROTTLED
    return LoopsFail(certainty=certainty, evidence=evidence, error=last.text, is_throttled=is_throttled)


def cannot_watch(autoscaler: ObservedAutoscaler) -> Detection | None:
    """No loop starts until every watched resource has been listed, and a newer server may have dropped one."""
    errors = [message for message in autoscaler.of_kind(Kind.ERROR) if _API_NOT_SERVED.search(message.text)]
    if not errors or autoscaler.latest(*DECISIONS):
        return None
    kinds = sorted({kind for message in errors for kind in _API_NOT_SERVED.findall(message.text)})
    return ApiNotServed(suspects=(Cause.VERSION_SKEW,), evidence=evidence_of(*errors[-2:]), kinds=tuple(kinds))


def loops_stall(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    """The autoscaler holds its lease but has stopped writing its status, and no error says why."""
    status, lease = autoscaler.status, autoscaler.installation.lease
    if not (status and status.at and lease and lease.spec.renew_time) or autoscaler.installation.hidden:
        return None
    decided = autoscaler.latest(*DECISIONS)
    measured = autoscaler.metrics.last_activity("autoscaling") if autoscaler.metrics else None
    # Both times are by the autoscaler's own clock.
    last = newest(status.at, decided.at if decided else None, measured, lease.spec.acquire_time) or status.at
    stalled = lease.spec.renew_time - last
    if stalled <= 2 * LONGEST_LOOP + autoscaler.flags.duration("scan-interval"):
        return None
    if not frame.timed or not autoscaler.flags.enabled("write-status-configmap"):
        return None
    would_show = autoscaler.saw_log and bool(autoscaler.verbosity)
    return LoopsStall(
        certainty=Certainty.LIKELY if would_show or status.initializing else Certainty.POSSIBLE,
        suspects=(Cause.CLOUD_ACCESS_DENIED,),
        evidence=(
            StatusWritten(status.initializing, source="status", at=status.at),
            LeaseRenewed(lease.name, at=lease.spec.renew_time),
        ),
        duration=stalled,
    )
