"""A message in words, for receivers that people read. All of it is plain text."""

from dataclasses import dataclass
from typing import Literal

from decisions.alerts.message import AlertData, AlertMessage, Message, Notice
from decisions.diagnosis.summary import fix_heading
from decisions.diagnosis.words import counted, first_few

_NAMED_WORKLOADS = 5
_CERTAINTY = {"likely": "Likely cause", "possible": "Possible cause"}


@dataclass(frozen=True)
class MessageSection:
    text: str
    label: str = ""
    code: str = ""


@dataclass(frozen=True)
class ReadableMessage:
    title: str
    tone: Literal["page", "ticket", "resolved", "notice"]
    paragraphs: list[MessageSection]
    footer: str = ""
    url: str = ""
    link: str = "Open in Whyscale"

    def as_text(self) -> str:
        return "\n".join(f"{p.label} {p.text}\n{p.code}".strip() for p in self.paragraphs)


def readable_message(message: Message) -> ReadableMessage:
    if isinstance(message, Notice):
        notice = message.data
        return ReadableMessage(
            notice.title, "notice", [MessageSection(line) for line in notice.lines], url=notice.url or ""
        )
    alert = message.data
    facts = (alert.severity.capitalize(), f"firing since {alert.fired_at:%b %d %H:%M} UTC", alert.cause)
    if alert.resolved_at:
        minutes = max(1, round((alert.resolved_at - alert.fired_at).total_seconds() / 60))
        ending = [MessageSection(alert.resolution or "The alert has resolved.")]
        footer = f"Fired for {minutes:,} min"
        if alert.outcome == "unknown":
            return ReadableMessage(
                f"Closed, and may still hold: {headline(alert)}", "notice", ending, footer, alert.url
            )
        return ReadableMessage(f"Resolved: {headline(alert)}", "resolved", ending, footer, alert.url)
    title = _change(message) + headline(alert)
    return ReadableMessage(title, alert.severity, _explanation(alert), " · ".join(filter(None, facts)), alert.url)


def headline(alert: AlertData) -> str:
    return f"[{alert.cluster}] {alert.title}"


def _change(message: AlertMessage) -> str:
    before = message.data.previous
    if message.type != "alert.updated" or before is None:
        return ""
    if before.severity != message.data.severity:
        return "Now a page: "
    return "Update: " if before.cause in (None, message.data.cause) else "Cause changed: "


def _explanation(alert: AlertData) -> list[MessageSection]:
    paragraphs = [MessageSection(alert.summary, f"{_CERTAINTY.get(alert.certainty or '', 'Why')}:")]
    if alert.workload_count > 1:
        named = [f"{w.namespace}/{w.name} ({counted(w.pods, 'pod')})" for w in alert.workloads]
        paragraphs.append(MessageSection(first_few(named, _NAMED_WORKLOADS, alert.workload_count), "Pending:"))
    if alert.waiting:
        paragraphs.append(MessageSection(alert.waiting, "If you wait:"))
    scope = " of that workload" if alert.workload_count > 1 else ""
    fixes = [MessageSection(fix.summary, f"{fix_heading(fix, scope)}:", fix.command or "") for fix in alert.fixes]
    return paragraphs + fixes
