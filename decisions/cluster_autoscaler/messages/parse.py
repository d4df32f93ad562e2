"""Statements from the log and from events."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec.structs import replace

from decisions.cluster.events import Event, Subject
from decisions.cluster_autoscaler.log import LogRecord
from decisions.cluster_autoscaler.messages.match import COMBINED, LONGEST_TEXT, template_group, understand
from decisions.cluster_autoscaler.messages.reasons import counted_reasons
from decisions.cluster_autoscaler.messages.types import Block, Increase, Kind, Reason, Skip, Statement
from decisions.cluster_autoscaler.messages.visibility import read_visibility

__all__ = ["Block", "Increase", "Kind", "Reason", "Skip", "Statement", "from_events", "from_log", "is_recognised"]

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
_PLACEMENTS = (Kind.MOVABLE, Kind.UNMOVABLE)
_ENDS_A_DRAIN = (Kind.REMOVABLE, Kind.NO_ROOM, Kind.BLOCKED_BY_POD)
_BOUNDARIES = frozenset(
    {Kind.LOOP, Kind.FILTERING, Kind.FILTERED, Kind.SCALE_DOWN_PHASE, Kind.SIMULATING, *_ENDS_A_DRAIN}
)


def is_recognised(message: str) -> bool:
    """Whether a line with no header is something that the autoscaler or the scheduler says."""
    return bool(from_log([LogRecord(None, "", message, message)]))


def from_log(records: Iterable[LogRecord]) -> list[Statement]:
    """In the order of the records."""
    statements: list[Statement] = []
    known: dict[str, Statement | None] = {}
    loop: datetime | None = None
    for record in records:
        message = record.message.lstrip()
        if message.startswith("{"):
            statements += read_visibility(message, record.at)
            continue
        if message not in known:
            known[message] = _echo(message) if message.startswith("Event(") else understand(message)
        statement = known[message]
        if statement is None and record.severity in _SEVERE:
            statement = Statement(_SEVERE[record.severity], "log", None, message[:LONGEST_TEXT])
        if statement is None:
            continue
        if statement.kind is Kind.LOOP:
            loop = record.at
        # An event is sent in the background, so its echo may land in the next loop.
        statements.append(replace(statement, at=record.at, loop=loop if statement.source == "log" else None))
        if record.severity == "F" and statement.kind is not Kind.FATAL:
            statements.append(Statement(Kind.FATAL, "log", record.at, statement.text))
    return list(_with_placements_told_apart(statements))


def from_events(events: Iterable[Event]) -> Iterator[Statement]:
    known: dict[tuple[str, str], Statement | None] = {}
    for event in events:
        if event.reason not in _EVENT_REASONS:
            continue
        key = event.reason, event.message
        if key not in known:
            known[key] = _event(*key)
        if statement := known[key]:
            first, last = event.first_seen, event.last_seen
            about = _about(statement, event.involved_object)
            if event.message.startswith(COMBINED):
                # Its count and first time are those of other messages too.
                yield replace(about, at=last)
            else:
                yield replace(about, at=last, first_at=first if first != last else None, repeats=event.repeats)


def _event(reason: str, message: str) -> Statement | None:
    statement = understand(message)
    kind = _UNWORDED_EVENTS.get(reason)
    if kind and (statement is None or statement.kind is not kind):
        text = message[:LONGEST_TEXT]
        if kind is Kind.FAILED_SCHEDULING:
            return Statement(kind, "event", None, text, reasons=counted_reasons(text))
        return Statement(kind, "event", None, text, detail=text)
    return replace(statement, source="event") if statement else None


def _about(statement: Statement, subject: Subject) -> Statement:
    match subject.kind.lower():
        case "pod":
            namespace, uid = subject.namespace or None, subject.uid or None
            return replace(statement, namespace=namespace, pod=subject.name or None, uid=uid)
        case "node":
            return replace(statement, node=subject.name or None)
    return statement


def _echo(message: str) -> Statement | None:
    match = _ECHO.match(message)
    if match is None or match[2] not in _EVENT_REASONS:
        return None
    subject = Subject(**{name.lower(): value for name, value in _ECHO_FIELD.findall(match[1])})
    statement = _event(match[2], match[3])
    return _about(statement, subject) if statement else None


def _with_placements_told_apart(statements: list[Statement]) -> Iterator[Statement]:
    """The autoscaler says "can be moved to" of pending pods that it filters and of running pods that it would drain.

    The boundary before the line tells which, or the one after it when the log starts in the middle.
    """
    boundary = next((statement for statement in statements if statement.kind in _BOUNDARIES), None)
    filtering = boundary is not None and boundary.kind is Kind.FILTERED
    drained = boundary.node if boundary and boundary.kind in _ENDS_A_DRAIN else None
    for statement in statements:
        kind = statement.kind
        if kind in _BOUNDARIES:
            filtering = kind in (Kind.LOOP, Kind.FILTERING)
            drained = statement.node if kind is Kind.SIMULATING else None
        elif kind is Kind.FITS_EXISTING:
            statement = _fits(statement, statement.node)
        elif kind in _PLACEMENTS:
            statement = _placement(statement, filtering, drained)
        yield statement


def _placement(statement: Statement, filtering: bool, drained: str | None) -> Statement:
    if statement.kind is Kind.UNMOVABLE:
        return replace(statement, kind=Kind.FITS_NOWHERE) if filtering else replace(statement, node=drained)
    if filtering or (drained is None and template_group(statement.detail or "")):
        return _fits(statement, statement.detail)
    return replace(statement, node=drained)


def _fits(statement: Statement, node: str | None) -> Statement:
    group = template_group(node or "")
    return replace(statement, kind=Kind.FITS_UPCOMING if group else Kind.FITS_EXISTING, node=node, group=group)
