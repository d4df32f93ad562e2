"""Messages from the log and from events."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec.structs import replace

from decisions.cluster.events import Event, Subject
from decisions.cluster_autoscaler.log import LogRecord
from decisions.cluster_autoscaler.messages.match import (
    COMBINED,
    LONGEST_TEXT,
    template_group,
    understand,
    understand_part,
)
from decisions.cluster_autoscaler.messages.reasons import counted_reasons
from decisions.cluster_autoscaler.messages.types import Block, Increase, Kind, Message, Reason, Skip
from decisions.cluster_autoscaler.messages.visibility import read_visibility

__all__ = [
    "Block",
    "Increase",
    "Kind",
    "Message",
    "Reason",
    "Skip",
    "from_events",
    "from_log",
    "is_recognised",
    "is_telling",
]

_ECHO = re.compile(r"Event\(v1\.ObjectReference\{([^}]*)\}\):\s+type:\s+'\w*'\s+reason:\s+'(\w*)'\s*(.*)", re.DOTALL)
_ECHO_FIELD = re.compile(r'\b(Kind|Namespace|Name|UID):"([^"]*)"')
_UNWORDED_EVENTS = {
    "FailedScheduling": Kind.FAILED_SCHEDULING,
    "FailedScaleUp": Kind.SCALE_UP_FAILED,
    "FailedToScaleUpGroup": Kind.SCALE_UP_FAILED,
    "ScaleUpFailed": Kind.SCALE_UP_FAILED,
    "ScaleDownFailed": Kind.SCALE_DOWN_FAILED,
    **dict.fromkeys(
        ("PriorityConfigMapInvalid", "PriorityConfigMapNotMatchedGroup", "PriorityConfigMapNoGroupMatched"),
        Kind.PRIORITY_PROBLEM,
    ),
}
# Karpenter and others word some events alike, so an event must also have one of the autoscaler's reasons.
_EVENT_REASONS = frozenset(
    {
        *_UNWORDED_EVENTS,
        *("", "TriggeredScaleUp", "NotTriggerScaleUp", "ScaledUpGroup", "ScaleUpTimedOut", "MaxNodesTotalReached"),
        *("ClusterUnhealthy", "DeleteUnregistered", "DeleteUnregisteredFailed", "ScaleDownEmpty", "ScaleDown"),
    }
)
_SEVERE = {"E": Kind.ERROR, "F": Kind.FATAL}
# Go's errors name what failed, and then its cause after a colon.
_WORDED_AS_ERROR = re.compile(
    r"(?:(?:failed|unable) to|error (?:while|\w+ing)|could ?n[o']t|cannot|[\w.]+ failed with)\b[^:?]{0,300}:(?:\s|$)",
    re.IGNORECASE,
)
_PLACEMENTS = (Kind.MOVABLE, Kind.UNMOVABLE)
_ENDS_A_DRAIN = (Kind.REMOVABLE, Kind.NO_ROOM, Kind.BLOCKED_BY_POD)
_BOUNDARIES = frozenset(
    {Kind.LOOP, Kind.FILTERING, Kind.FILTERED, Kind.SCALE_DOWN_PHASE, Kind.SIMULATING, *_ENDS_A_DRAIN}
)


def is_recognised(message: str) -> bool:
    """Whether a line with no header is something that the autoscaler or the scheduler says."""
    message = message.lstrip()
    return bool(read_visibility(message, None) if message.startswith("{") else _whole(message))


def is_telling(line: str) -> bool:
    """Whether a line with no header holds a part of a known message, or an error."""
    return _parsed(line.strip(), "") is not None


def _whole(message: str) -> Message | None:
    return _echo(message) if message.startswith("Event(") else understand(message)


def _parsed(message: str, severity: str) -> Message | None:
    parsed = _whole(message)
    if parsed is None and not severity and not message.startswith("Event("):
        parsed = understand_part(message)
    if parsed is None and (severity in _SEVERE or (severity != "I" and _WORDED_AS_ERROR.match(message))):
        return Message(_SEVERE.get(severity, Kind.ERROR), "log", None, message[:LONGEST_TEXT])
    return parsed


def from_log(records: Iterable[LogRecord]) -> list[Message]:
    """In the order of the records."""
    messages: list[Message] = []
    known: dict[tuple[str, str], Message | None] = {}
    loop: datetime | None = None
    starts_loop = Kind.LOOP
    for record in records:
        message = record.message.lstrip()
        if message.startswith("{"):
            messages += read_visibility(message, record.at)
            continue
        key = message, record.severity
        parsed = known.get(key)
        if parsed is None and key not in known:
            parsed = known[key] = _parsed(*key)
        if parsed is None:
            continue
        if parsed.kind is starts_loop:
            loop = record.at
        # An event is sent in the background, so its echo may land in the next loop.
        messages.append(replace(parsed, at=record.at, loop=loop if parsed.source == "log" else None))
        if record.severity == "F" and parsed.kind is not Kind.FATAL:
            messages.append(Message(Kind.FATAL, "log", record.at, parsed.text))
    has_placements = any(one.kind in (*_PLACEMENTS, Kind.FITS_EXISTING) for one in known.values() if one)
    return list(_with_placements_told_apart(messages)) if has_placements else messages


def from_events(events: Iterable[Event]) -> Iterator[Message]:
    known: dict[tuple[str, str], Message | None] = {}
    for event in events:
        if event.reason not in _EVENT_REASONS:
            continue
        key = event.reason, event.message
        if key not in known:
            known[key] = _event(*key)
        if parsed := known[key]:
            first, last = event.first_seen, event.last_seen
            about = _about(parsed, event.involved_object)
            if event.message.startswith(COMBINED):
                # Its count and first time are those of other messages too.
                yield replace(about, at=last)
            else:
                yield replace(about, at=last, first_at=first if first != last else None, repeats=event.repeats)


def _event(reason: str, message: str) -> Message | None:
    parsed = understand(message)
    kind = _UNWORDED_EVENTS.get(reason)
    if kind and (parsed is None or parsed.kind is not kind):
        text = message[:LONGEST_TEXT]
        if kind is Kind.FAILED_SCHEDULING:
            return Message(kind, "event", None, text, reasons=counted_reasons(text))
        return Message(kind, "event", None, text, detail=text)
    return replace(parsed, source="event") if parsed else None


def _about(parsed: Message, subject: Subject) -> Message:
    match subject.kind.lower():
        case "pod":
            namespace, uid = subject.namespace or None, subject.uid or None
            return replace(parsed, namespace=namespace, pod=subject.name or None, uid=uid)
        case "node":
            return replace(parsed, node=subject.name or None)
    return parsed


def _echo(message: str) -> Message | None:
    match = _ECHO.match(message)
    if match is None or match[2] not in _EVENT_REASONS:
        return None
    subject = Subject(**{name.lower(): value for name, value in _ECHO_FIELD.findall(match[1])})
    parsed = _event(match[2], match[3])
    return _about(parsed, subject) if parsed else None


def _with_placements_told_apart(messages: list[Message]) -> Iterator[Message]:
    """The autoscaler says "can be moved to" of pending pods that it filters and of running pods that it would drain.

    The boundary before the line tells which, or the one after it when the log starts in the middle.
    """
    boundary = next((parsed for parsed in messages if parsed.kind in _BOUNDARIES), None)
    filtering = boundary is not None and boundary.kind is Kind.FILTERED
    drained = boundary.node if boundary and boundary.kind in _ENDS_A_DRAIN else None
    for parsed in messages:
        kind = parsed.kind
        if kind in _BOUNDARIES:
            filtering = kind in (Kind.LOOP, Kind.FILTERING)
            drained = parsed.node if kind is Kind.SIMULATING else None
        elif kind is Kind.FITS_EXISTING:
            parsed = _fits(parsed, parsed.node)
        elif kind in _PLACEMENTS:
            parsed = _placement(parsed, filtering, drained)
        yield parsed


def _placement(parsed: Message, filtering: bool, drained: str | None) -> Message:
    if parsed.kind is Kind.UNMOVABLE:
        return replace(parsed, kind=Kind.FITS_NOWHERE) if filtering else replace(parsed, node=drained)
    if filtering or (drained is None and template_group(parsed.detail or "")):
        return _fits(parsed, parsed.detail)
    return replace(parsed, node=drained)


def _fits(parsed: Message, node: str | None) -> Message:
    group = template_group(node or "")
    return replace(parsed, kind=Kind.FITS_UPCOMING if group else Kind.FITS_EXISTING, node=node, group=group)
