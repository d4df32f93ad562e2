"""What the autoscaler has said lately, kept from one frame to the next."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from datetime import datetime, timedelta

from msgspec import Struct, field
from msgspec.structs import replace

from decisions.cluster.grouping import grouped
from decisions.cluster.times import BEGINNING
from decisions.cluster_autoscaler.messages.match import COMBINED
from decisions.cluster_autoscaler.messages.types import Kind, Message

# Each of these happens once, so the same words at another time are another message.
_ONE_OFF_KINDS = frozenset(
    {
        *(Kind.VERSION, Kind.FATAL, Kind.PLAN, Kind.MIN_SIZE_PLAN, Kind.SETTING_SIZE, Kind.SIZE_SET),
        *(Kind.WASTE, Kind.PRIORITY_CHOSEN, Kind.BEST_OPTION, Kind.ESTIMATED, Kind.SIMILAR_GROUPS, Kind.SPLIT),
        *(Kind.SCALE_UP_FINISHED, Kind.TIMED_OUT, Kind.BACKOFF, Kind.TARGET_LOWERED, Kind.REMOVING, Kind.REMOVED),
    }
)
_KEPT_FOR_HOURS = _ONE_OFF_KINDS | {
    *(Kind.SCALE_UP_FAILED, Kind.SCALE_DOWN_FAILED, Kind.REMOVING_UNREGISTERED, Kind.LONG_UNREGISTERED),
    *(Kind.TRIGGERED, Kind.NOT_SIMILAR, Kind.MULTI_ZONE, Kind.LEADING),
}
# Events stay in the cluster for an hour, and the rest is of use only beside its own loop.
_NOT_KEPT = frozenset(
    {Kind.FLAG, Kind.FAILED_SCHEDULING, Kind.SIMULATING, Kind.MOVABLE, Kind.FITS_NOWHERE, Kind.ROUTINE}
)
_TOLD_APART_BY_TEXT = frozenset({Kind.ERROR, Kind.CLOUD_FAILED, Kind.LOOP_FAILED, Kind.SCALE_UP_FAILED, Kind.CAPPED})
_TOLD_APART_BY_SUBJECT = frozenset({Kind.FORBIDDEN, Kind.NOT_SIMILAR, Kind.TRIGGERED})
_WITH_OWN_TEXT = frozenset({Kind.TRIGGERED, Kind.SETTING_SIZE, Kind.SIZE_SET, Kind.TIMED_OUT})
_VARYING = re.compile(r"[0-9a-f-]*\d[0-9a-f-]*")
_HOURS = timedelta(hours=6)
_MINUTES = timedelta(minutes=15)
_MOST_OF_A_KIND = 100
_EVENT_CLOCK_STEP = timedelta(seconds=2)


class Clock(Struct, frozen=True, omit_defaults=True):
    """How far our clock is ahead of the autoscaler's, at least. Without it, a fast clock would declare it down."""

    observed: datetime | None = None
    heartbeat: datetime | None = None
    lead_seconds: float = 0

    def advanced(self, now: datetime | None, heartbeat: datetime | None) -> "Clock":
        if self.observed and self.heartbeat and heartbeat and heartbeat > self.heartbeat:
            # This heartbeat came after our last look, whatever its timestamp.
            return Clock(now, heartbeat, max((self.observed - heartbeat).total_seconds(), 0))
        return Clock(now, heartbeat or self.heartbeat, self.lead_seconds)

    def theirs(self, ours: datetime | None) -> datetime | None:
        return ours - timedelta(seconds=self.lead_seconds) if ours else None


class MessageHistory(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Stored, so every field has a default."""

    messages: tuple[Message, ...] = field(default=(), name="statements")
    flags: dict[str, tuple[str, ...]] = {}
    """From the FLAG lines of the latest start."""
    version: str | None = None
    """From the latest start."""
    verbosity: int | None = None
    """The level that the log has shown since the latest start."""
    clock: Clock = Clock()


def merged(earlier: Iterable[Message], fresh: Iterable[Message], now: datetime | None) -> list[Message]:
    """Oldest first, with each repeated message once. Reading the same evidence again changes nothing."""
    by_identity = {_identity(message): [message] for message in earlier if _is_recent(message, now)}
    newest_first = grouped(reversed(list(fresh)), _identity)
    for identity, same in reversed(newest_first.items()):
        by_identity[identity] = by_identity.pop(identity, []) + same[::-1]
    messages = [_as_one(same) if len(same) > 1 else same[0] for same in by_identity.values()]
    return sorted(messages, key=lambda message: message.at or BEGINNING)


def worth_keeping(messages: list[Message], now: datetime | None) -> tuple[Message, ...]:
    kept = []
    counts: Counter[Kind] = Counter()
    for message in reversed(messages):
        if message.kind not in _NOT_KEPT and counts[message.kind] < _MOST_OF_A_KIND and _is_recent(message, now):
            counts[message.kind] += 1
            kept.append(message)
    return tuple(reversed(kept))


def _is_recent(message: Message, now: datetime | None) -> bool:
    if now is None or message.at is None:
        return now is None
    return now - message.at <= (_HOURS if message.kind in _KEPT_FOR_HOURS else _MINUTES)


def _identity(message: Message) -> Hashable:
    kind = message.kind
    mark: Hashable = None
    if message.source == "event":
        mark = message.text.removeprefix(COMBINED) if kind in _WITH_OWN_TEXT else message.detail
    elif kind in _ONE_OFF_KINDS:
        mark = message.at, message.text
    elif kind in _TOLD_APART_BY_TEXT:
        mark = _VARYING.sub("", message.text[:200])
    elif kind in _TOLD_APART_BY_SUBJECT:
        mark = message.resource, message.groups, message.plan
    node = None if message.node is None or kind is Kind.FITS_UPCOMING else message.node
    return kind, message.source, message.namespace, message.pod, message.group, node, message.code, mark


def _as_one(same: list[Message]) -> Message:
    latest = same[0]
    at, first_at, repeats = latest.at, latest.first_at, latest.repeats
    for again in same[1:]:
        if at is None or again.at is None:
            latest, at, first_at, repeats = again, again.at or at, again.first_at, max(repeats + 1, again.repeats)
            continue
        # An event and its echo in the log differ by up to a second, and the event brings its own count.
        if again.at - at > _EVENT_CLOCK_STEP if again.source == "event" else again.at > at:
            repeats += 1
        if again.repeats > repeats:
            repeats = again.repeats
        first_at, its_first = first_at or at, again.first_at or again.at
        if repeats <= 1:
            first_at = None
        elif its_first < first_at:
            first_at = its_first
        if again.at >= at:
            latest, at = again, again.at
    return replace(latest, at=at, first_at=first_at, repeats=repeats)
