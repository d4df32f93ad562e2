"""What is sent. Encoded as it stands, a Message is the webhook's body: add fields, and never rename one."""

import json
from datetime import datetime
from typing import Literal

import msgspec
from django.conf import settings

from decisions.diagnosis.verdict import Record
from decisions.models.alerts import Content, Severity


class Previous(Record, frozen=True, kw_only=True):
    severity: Severity
    rule: str
    cause: str | None
    namespace: str | None


class AlertData(Content, frozen=True, kw_only=True):
    id: str
    sequence: int
    fired_at: datetime
    namespace: str | None = None
    """The workload's, when the cause lies in one workload."""
    previous: Previous | None = None
    resolved_at: datetime | None = None
    resolution: str | None = None
    outcome: str | None = None


class NoticeData(Record, frozen=True, kw_only=True):
    title: str
    lines: tuple[str, ...]
    url: str | None = None


class AlertMessage(Record, frozen=True, kw_only=True):
    type: Literal["alert.fired", "alert.updated", "alert.resolved"]
    timestamp: datetime
    data: AlertData


class Notice(Record, frozen=True, kw_only=True):
    type: Literal["notice", "test"]
    timestamp: datetime
    data: NoticeData


Message = AlertMessage | Notice


def decode_alert(text: str) -> AlertMessage:
    return msgspec.json.decode(text, type=AlertMessage)


def decode(event: str, text: str) -> Message:
    return decode_alert(text) if event.startswith("alert.") else msgspec.json.decode(text, type=Notice)


def absolute(path: str) -> str:
    return f"{settings.BASE_URL}{path}" if path.startswith("/") else path


def weight(text: str) -> int:
    """The most bytes that the text can take. Receivers may escape markup and all but ASCII before they count."""
    return len(json.dumps(text)) - 2 + 5 * sum(map(text.count, "<>&"))


def clip(text: str, limit: int) -> str:
    """One line, of at most that weight."""
    start = text[: limit * 2]
    line = " ".join((start if start.isprintable() else "".join(c if c.isprintable() else " " for c in start)).split())
    if weight(line) <= limit and len(text) <= limit * 2:
        return line
    room, kept = limit - weight("…"), []
    for character in line:
        if (room := room - weight(character)) < 0:
            break
        kept.append(character)
    return "".join(kept) + "…"
