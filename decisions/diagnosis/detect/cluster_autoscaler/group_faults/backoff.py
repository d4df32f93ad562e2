"""Whether a group is in backoff now."""

from datetime import datetime, timedelta

from msgspec import Struct

from decisions.cluster.times import is_before, newest
from decisions.cluster_autoscaler.messages.types import Kind, Message, Skip
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.status import GroupStatus, Status
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of

# A group is skipped in every loop that has pods to help, so an older line says nothing of now.
_SKIP_LIFETIME = timedelta(minutes=1)
_STATUS_LIFETIME = timedelta(minutes=30)
_EVENT_LIFETIME = timedelta(minutes=6)


class Backoff(Struct, frozen=True):
    since: datetime | None
    until: datetime | None
    """Only the log gives this time."""
    error: str
    """The autoscaler's code and message for it, where it gives them."""
    evidence: tuple[Evidence, ...]


def current_status(frame: Frame, autoscaler: ObservedAutoscaler) -> Status | None:
    """An autoscaler that was switched off or removed can leave its last status behind."""
    status = autoscaler.status
    is_left_over = frame.timed and status and status.at and is_before(status.at + _STATUS_LIFETIME, autoscaler.now)
    return None if is_left_over else status


def current_skip(name: str, skips: tuple[Skip, ...], autoscaler: ObservedAutoscaler) -> Message | None:
    """The message that skips the group for one of these reasons, unless it is out of date."""
    if name:
        messages = autoscaler.about_group(name, Kind.SKIPPED, Kind.SETTING_SIZE, Kind.REFUSED, Kind.WASTE)
        last = messages[-1] if messages and messages[-1].kind is Kind.SKIPPED and messages[-1].code in skips else None
        lifetime = _SKIP_LIFETIME + autoscaler.flags.duration("scan-interval")
    else:
        refusals = reversed(autoscaler.of_kind(Kind.NOT_TRIGGERED))
        last = next((message for message in refusals if any(reason.skip in skips for reason in message.reasons)), None)
        lifetime = _EVENT_LIFETIME
    return None if last is None or (last.at and is_before(last.at + lifetime, autoscaler.now)) else last


def find_backoff(name: str, status: GroupStatus | None, autoscaler: ObservedAutoscaler) -> Backoff | None:
    logged = _from_log(name, autoscaler)
    skip = current_skip(name, (Skip.BACKOFF,), autoscaler)
    written = autoscaler.status.at if autoscaler.status else None
    since, until, code = (logged.at, logged.until, logged.code or "") if logged else (None, None, "")
    if status and status.scale_up == "Backoff":
        error = " ".join(filter(None, (status.error_code, status.error_message)))
        shown = Evidence(source="status", text=f"{name}: scale-up Backoff {error}".strip(), at=written)
        return Backoff(newest(since, status.scale_up_since), until, error or code, (shown, *evidence_of(logged)))
    if logged or skip:
        if (
            status
            and status.scale_up == "NoActivity"
            and not is_before(written, newest(since, skip.at if skip else None))
        ):
            return None
        error = (skip.detail if skip else None) or code
        return Backoff(since, until, error, evidence_of(logged, skip))
    return _from_metrics(name, autoscaler)


def _from_log(name: str, autoscaler: ObservedAutoscaler) -> Message | None:
    last = next(reversed(autoscaler.about_group(name, Kind.BACKOFF)), None)
    if last is None or is_before(last.until, autoscaler.now):
        return None
    # Backoff lives in memory, and no group in backoff is asked to grow.
    start = autoscaler.latest(Kind.VERSION, Kind.LEADING)
    asked = autoscaler.about_group(name, Kind.SETTING_SIZE)
    after = last.at + timedelta(seconds=1) if last.at else None
    return None if is_before(after, newest(start.at if start else None, asked[-1].at if asked else None)) else last


def _from_metrics(name: str, autoscaler: ObservedAutoscaler) -> Backoff | None:
    samples = autoscaler.metrics.samples.get("node_group_backoff_status", []) if autoscaler.metrics else []
    for labels, value in samples:
        if value and labels.get("node_group") == name:
            reason = labels.get("reason", "")
            text = f'node_group_backoff_status{{node_group="{name}",reason="{reason}"}} 1'
            return Backoff(None, None, reason, (Evidence(source="metrics", text=text),))
    return None
