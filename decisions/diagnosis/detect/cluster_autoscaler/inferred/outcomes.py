"""How a scale-up ended, by the messages that follow it."""

from collections.abc import Sequence

from decisions.cluster_autoscaler.messages.types import Increase, Kind, Message, short_name
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.scale_ups.outcome import WORST_FIRST, Outcome

_ENDS: dict[Kind, Outcome] = {
    Kind.SCALE_UP_FINISHED: "ready",
    Kind.TIMED_OUT: "timed-out",
    Kind.SCALE_UP_FAILED: "failed",
    Kind.BACKOFF: "failed",
    # After these, "finished successfully" means only that the request was taken back.
    Kind.TARGET_LOWERED: "unknown",
    Kind.REMOVING_UNREGISTERED: "unknown",
}
_LONGEST_LOOK_AHEAD = 20_000


def logged_outcome(
    plan: Sequence[Increase], messages: Sequence[Message], place: int, autoscaler: ObservedAutoscaler
) -> tuple[Outcome, Message | None]:
    """The worst outcome among the groups of the request at `place`, and the message that tells it."""
    following, asked, now = messages[place + 1 : place + _LONGEST_LOOK_AHEAD], messages[place].at, autoscaler.now
    is_recent = asked and now and now - asked <= autoscaler.flags.duration("max-node-provision-time")
    unended: tuple[Outcome, Message | None] = ("in-progress" if is_recent else "unknown", None)
    ends = [_end_of(increase, following) or unended for increase in plan]
    return min(reversed(ends), key=lambda end: WORST_FIRST.index(end[0]))


def _end_of(increase: Increase, following: Sequence[Message]) -> tuple[Outcome, Message | None] | None:
    name, is_latest = short_name(increase.group), True
    for message in following:
        if message.kind is Kind.VERSION:
            # A restart forgets open requests.
            return "unknown", None
        if message.kind is Kind.PLAN:
            is_latest = False
            again = (other.before or 0 for other in message.plan if short_name(other.group) == name)
            if any(before < (increase.after or 0) for before in again):
                return "unknown", None
        # A refusal that names no group belongs to the request just made.
        is_own = (
            short_name(message.group) == name if message.group else is_latest and message.kind is Kind.SCALE_UP_FAILED
        )
        if is_own and message.kind in _ENDS:
            is_timeout = message.kind is Kind.BACKOFF and message.code == "timeout"
            return "timed-out" if is_timeout else _ENDS[message.kind], message
    return None
