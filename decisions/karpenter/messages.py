"""What Karpenter said, in its events and its JSON log."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from decisions.cluster.events import Event
from decisions.cluster.times import parse_time

_COMPONENTS = ("karpenter", "eks-auto-mode/compute", "karpenter-events")
EVENT_WORDS = {
    "Unconsolidatable": r"Can't (?:remove without creating|replace with a cheaper)"
    r"|SpotToSpotConsolidation (?:is|requires)"
    r"|NodePool \S+ has (?:non-empty )?consolidation|(?<!: )[Nn]ot all pods would schedule",
    "DisruptionBlocked": r"Cannot (?:disrupt|deprovision) (?:Node|Machine)|\b[Pp]db (?:\S+ )?prevents pod evictions"
    r"|Pod (?:\S+ )?has \S*karpenter.sh/do-not|Disruption is blocked through|No allowed disruptions for"
    r"|Node isn't initialized|Nodeclaim does not have an associated|Eviction does not support multiple PDBs",
    "FailedScheduling": r"Failed to schedule pod, |[Cc]ould not schedule pod, "
    r"|incompatible with (?:nodepool|provisioner) "
    r"|all available instance types exceed|no instance type (?:satisfied|has|met|which) |did not tolerate taint \("
    r"|incompatible (?:volume )?requirements, |unsatisfiable topology constraint for |node limits have been exhausted"
    r"|minValues requirement is not met|label \S+ does not have known values",
    "Nominated": r"Pod should schedule on",
    "InsufficientCapacityError": r"NodeClaim \S+ event: ",
    "NoCompatibleInstanceTypes": r"NodePool requirements filtered out all",
    "NodeClassNotReady": r"Failed resolving NodeClass",
    "Ready": r"Status condition transitioned, Type: ",
}
"""Words that only Karpenter's events hold, by the event's reason. A table of events does not name their source."""
_OWN_WORDS = re.compile("|".join(EVENT_WORDS.values()))
_OWN_REASONS = ("DisruptionBlocked", "Unconsolidatable", "DisruptionTerminating", "FailedDraining")
_LOG_LINE = re.compile(r'\{"level":"[A-Z]{4,6}","time":"[^"]{10,40}",(?:"logger":"controller|"message":)')
_OTHER_LINE = re.compile(r'^(?!\{"level":"[A-Z]{4,6}"[^{\n]*(?:\{(?!"level")[^{\n]*)*(?<=\})\r?$|\r?$)', re.MULTILINE)
_OLD_REFUSAL = re.compile(r"[Cc]ould not schedule pod, |(?=no instance type satisfied )")
_SUBJECTS = {"Pod": "pod", "Node": "node", "NodeClaim": "claim", "NodePool": "pool"}
_SUBJECT_KEYS = {"machine": "NodeClaim", "provisioner": "NodePool"} | {
    key: kind for kind in _SUBJECTS for key in (kind.lower(), kind)
}
_NOMINATED_CLAIM = re.compile(r"(?:nodeclaim|machine)/([\w.-]{1,253})")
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
    is_error: bool = False
    """A log record's level."""
    details: dict[str, Any] = {}
    """A log record's other keys."""
    raw: str = ""
    """A log record as it was written. Memory leaves it out."""

    @property
    def nominated_claim(self) -> str | None:
        """The NodeClaim that a `Nominated` event names."""
        named = _NOMINATED_CLAIM.search(self.text) if self.reason == "Nominated" else None
        return named[1] if named else None


def is_from_karpenter(event: Event) -> bool:
    if event.component:
        return event.component in _COMPONENTS or event.message.startswith("Failed to schedule pod, ")
    is_own = event.reason in _OWN_REASONS or event.involved_object.kind == "NodeClaim"
    return is_own or bool(_OWN_WORDS.search(event.message))


def from_events(events: Iterable[Event]) -> Iterator[KarpenterMessage]:
    for event in filter(is_from_karpenter, events):
        subject = event.involved_object
        names = _named(subject.kind, subject.namespace, subject.name)
        yield KarpenterMessage(source="event", reason=event.reason, text=event.message, at=event.last_seen, **names)


def is_karpenter_log(text: str) -> bool:
    """As Karpenter wrote it, so that none of the repairs for pastes is needed."""
    if not _LOG_LINE.match(text):
        return False
    records = text.partition("\npanic: ")[0]
    return '"logger":"controller' in records and not _OTHER_LINE.search(records)


def is_record(keys: Mapping[str, Any]) -> bool:
    """Other controllers call the message `msg`."""
    is_own = str(keys.get("logger")).startswith(("controller", "webhook")) or "commit" in keys or "reconcileID" in keys
    is_own = is_own or keys.get("message") in ("could not schedule pod", "Unable to read vcs.revision from binary")
    return is_own and "msg" not in keys and ("message" in keys or "error" in keys)


def read_karpenter_log(text: str) -> list[KarpenterMessage]:
    """A line that is not JSON, such as a panic's, becomes a record without a reason."""
    return [_record(line) for line in text.splitlines() if line.strip()]


def _record(line: str) -> KarpenterMessage:
    try:
        keys = msgspec.json.decode(line, type=dict[str, Any])
    except (msgspec.MsgspecError, RecursionError):
        return KarpenterMessage(source="log", reason="", text=line, raw=line)
    return from_record(keys, line)


def from_record(record: Mapping[str, Any], raw: str) -> KarpenterMessage:
    """Before 0.37, objects are plain names under lower-case keys, and an error is part of the message."""
    keys, names = dict(record), dict[str, Any]()
    for key, kind in _SUBJECT_KEYS.items():
        if isinstance(subject := keys.pop(key, None), dict):
            names |= _named(kind, str(subject.get("namespace", "")), str(subject.get("name", "")))
        elif isinstance(subject, str):
            names |= _named(kind, *subject.rpartition("/")[::2])
    reason, text = str(keys.get("message") or ""), str(keys.pop("error", None) or "")
    if old := _OLD_REFUSAL.match(reason):
        reason, text = "could not schedule pod", reason[old.end() :]
    level = keys.get("level") or keys.get("severity") or ("ERROR" if text else "")
    return KarpenterMessage(
        source="log",
        reason=reason,
        text=text,
        at=parse_time(str(keys.get("time") or keys.get("timestamp"))),
        is_error=str(level).upper() in ("ERROR", "FATAL", "PANIC"),
        details={key: value for key, value in keys.items() if key not in _HEADER_KEYS},
        raw=raw,
        **names,
    )


def _named(kind: str, namespace: str, name: str) -> dict[str, Any]:
    return {_SUBJECTS[kind]: f"{namespace}/{name}" if kind == "Pod" else name} if kind in _SUBJECTS else {}
