"""What Karpenter said, in its events and its JSON log."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from decisions.cluster.events import Event
from decisions.cluster.times import parse_time

_COMPONENTS = ("karpenter", "eks-auto-mode/compute", "karpenter-events")
_OWN_WORDS = re.compile(r"Failed to schedule pod, |Pod should schedule on: ")
_LOG_LINE = re.compile(r'\{"level":"[A-Z]{4,6}","time":"[^"]{10,40}","logger":"controller')
_SUBJECTS = {"Pod": "pod", "Node": "node", "NodeClaim": "claim", "NodePool": "pool"}
_HEADER_KEYS = ("level", "time", "logger", "message", "commit", "namespace", "name")


class KarpenterMessage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Memory stores it, so each field keeps its key."""

    source: Literal["event", "log"]
    reason: str
    """An event's reason, or a log record's `message`."""
    text: str = ""
    """An event's message, or a log record's `error`."""
    at: datetime | None = None
    pod: str = ""
    """As `namespace/name`."""
    node: str = ""
    claim: str = ""
    pool: str = ""
    details: dict[str, Any] = {}
    """A log record's other keys."""
    raw: str = ""
    """A log record as it was written. Memory leaves it out."""


def is_from_karpenter(event: Event) -> bool:
    return event.component in _COMPONENTS or bool(_OWN_WORDS.match(event.message))


def from_events(events: Iterable[Event]) -> Iterator[KarpenterMessage]:
    for event in filter(is_from_karpenter, events):
        subject = event.involved_object
        names = _named(subject.kind, subject.namespace, subject.name)
        yield KarpenterMessage(source="event", reason=event.reason, text=event.message, at=event.last_seen, **names)


def is_karpenter_log(text: str) -> bool:
    return bool(_LOG_LINE.match(text))


def read_karpenter_log(text: str) -> list[KarpenterMessage]:
    """A line that is not JSON, such as a panic's, becomes a record without a reason."""
    return [_record(line) for line in text.splitlines() if line.strip()]


def _record(line: str) -> KarpenterMessage:
    try:
        keys = msgspec.json.decode(line, type=dict[str, Any])
    except (msgspec.MsgspecError, RecursionError):
        return KarpenterMessage(source="log", reason="", text=line, raw=line)
    names: dict[str, Any] = {}
    for kind in _SUBJECTS:
        if isinstance(subject := keys.pop(kind, None), dict):
            names |= _named(kind, str(subject.get("namespace", "")), str(subject.get("name", "")))
    return KarpenterMessage(
        source="log",
        reason=str(keys.get("message", "")),
        text=str(keys.pop("error", "")),
        at=parse_time(str(keys.get("time", ""))),
        details={key: value for key, value in keys.items() if key not in _HEADER_KEYS},
        raw=line,
        **names,
    )


def _named(kind: str, namespace: str, name: str) -> dict[str, Any]:
    return {_SUBJECTS[kind]: f"{namespace}/{name}" if kind == "Pod" else name} if kind in _SUBJECTS else {}
