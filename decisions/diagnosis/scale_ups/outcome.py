"""How a scale-up ended."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.memory.scaling_history import TrackedScaleUp
from decisions.diagnosis.scale_ups.rewind import arrival
from decisions.diagnosis.words import evidence_of

Outcome = Literal["failed", "timed-out", "in-progress", "unknown", "ready"]

WORST_FIRST: tuple[Outcome, ...] = ("failed", "timed-out", "in-progress", "unknown", "ready")
# Events have whole seconds.
_ROUNDING = timedelta(seconds=1)
# The status and the cloud's data show a new target only after a while, and the autoscaler notices a timeout late.
_LAG = timedelta(minutes=1)
_ROLLBACKS = (Kind.TARGET_LOWERED, Kind.REMOVING_UNREGISTERED, Kind.BACKOFF)


class _End(NamedTuple):
    outcome: Outcome
    at: datetime | None = None
    message: Message | None = None


def with_outcome(context: AnalysisContext, scale_up: TrackedScaleUp, later: Sequence[TrackedScaleUp]) -> TrackedScaleUp:
    """The worst of its groups' outcomes. One that is final stays."""
    if scale_up.report.outcome not in ("in-progress", "unknown"):
        return scale_up
    ends = [_end_in(name, context, scale_up, later) for name in scale_up.report.plan]
    worst = min((end.outcome for end in ends), key=WORST_FIRST.index)
    end = max((end for end in ends if end.outcome == worst), key=lambda end: end.at or scale_up.at)
    evidence = (*scale_up.report.evidence[:1], *evidence_of(end.message))
    finished = max(end.at, scale_up.at) if end.at else None
    return replace(scale_up, report=replace(scale_up.report, outcome=worst, finished_at=finished, evidence=evidence))


def _end_in(name: str, context: AnalysisContext, scale_up: TrackedScaleUp, later: Sequence[TrackedScaleUp]) -> _End:
    group, target = context.simulation.groups.get(name), scale_up.target(name)
    grace = context.simulation.flags.duration("max-node-provision-time") + _LAG
    # Each further increase restarts the autoscaler's timer; one that starts lower shows that the target fell.
    deadline, fell = scale_up.at + grace, None
    for other in (other for other in later if name in other.report.plan):
        if target is not None and other.report.before.get(name, target) < target:
            fell = other.at
            break
        if other.at <= deadline:
            deadline = other.at + grace
    until = min(filter(None, (fell and fell - _ROUNDING, deadline + grace)))
    arrived = _arrived(group, context, scale_up, until) if group else None
    finished = _first(context, name, scale_up.at, until, Kind.SCALE_UP_FINISHED)
    success = min(filter(None, (arrived, finished.at if finished else None)), default=until)
    if failure := _failure(context, name, scale_up, later, success + _ROUNDING):
        return failure
    if arrived:
        return _End("ready", arrived)
    # "Finished successfully" is also said when the target has been lowered to the nodes that there are.
    if finished and not _was_rolled_back(context, group, scale_up, success):
        return _End("ready", finished.at, finished)
    now = context.autoscaler.now
    if fell or group is None or now is None:
        return _End("unknown")
    is_short = bool(group.upcoming) and (target is None or group.size >= target)
    if now <= scale_up.at + _LAG or (now <= deadline and (is_short or group.target is None)):
        return _End("in-progress")
    is_late = is_short and now <= until and context.simulation.flags.known
    return _End("timed-out", deadline - _LAG) if is_late else _End("unknown")


def _arrived(group: NodeGroup, context: AnalysisContext, scale_up: TrackedScaleUp, until: datetime) -> datetime | None:
    """When the group had its nodes. Those of earlier requests come first."""
    ready = (node for node in group.nodes if context.simulation.readiness[node.name] is Readiness.READY)
    times = sorted(time for time in map(arrival, ready) if time and scale_up.at <= time <= until)
    older = sum((arrival(node) or scale_up.at) < scale_up.at for node in group.nodes)
    added = scale_up.report.plan[group.name]
    wanted = max((scale_up.target(group.name) or 0) - older, added)
    if len(times) >= wanted:
        return times[wanted - 1]
    # Older nodes have gone since.
    return times[added - 1] if len(times) >= added and not group.upcoming else None


def _failure(
    context: AnalysisContext, name: str, scale_up: TrackedScaleUp, later: Sequence[TrackedScaleUp], until: datetime
) -> _End | None:
    start = scale_up.at - _ROUNDING
    found = [_first(context, name, start, until, Kind.SCALE_UP_FAILED, Kind.TIMED_OUT)]
    # A refusal that names no group belongs to the request just made.
    soon = min([until, scale_up.at + _LAG, *(other.at - _ROUNDING for other in later[:1])])
    ungrouped = (message for message in context.autoscaler.of_kind(Kind.SCALE_UP_FAILED) if message.group is None)
    found += [message for message in ungrouped if _time_in(message, start, soon)]
    ends = [
        _End("timed-out" if message.kind is Kind.TIMED_OUT else "failed", _time_in(message, start, until), message)
        for message in found
        if message
    ]
    return min(ends, key=lambda end: end.at or until, default=None)


def _was_rolled_back(
    context: AnalysisContext, group: NodeGroup | None, scale_up: TrackedScaleUp, finished: datetime
) -> bool:
    if any(
        _time_in(message, scale_up.at, finished) and (message.group is None or message.group in scale_up.report.plan)
        for message in context.autoscaler.of_kind(*_ROLLBACKS)
    ):
        return True
    # Nodes that had come would still be there, unless a scale-down has taken them.
    has_shrunk = any(
        _time_in(message, finished, message.at or finished) for message in context.autoscaler.of_kind(Kind.REMOVING)
    )
    is_unchanged = (
        group is not None and group.target is not None and group.target == scale_up.report.before.get(group.name)
    )
    return is_unchanged and not has_shrunk


def _first(context: AnalysisContext, group: str, start: datetime, until: datetime, *kinds: Kind) -> Message | None:
    return next(
        (message for message in context.autoscaler.about_group(group, *kinds) if _time_in(message, start, until)), None
    )


def _time_in(message: Message, start: datetime, until: datetime) -> datetime | None:
    return next((time for time in (message.first_at, message.at) if time and start <= time <= until), None)
