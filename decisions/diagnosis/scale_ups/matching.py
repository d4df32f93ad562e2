"""One TrackedScaleUp for each scale-up, however many lines and events report it."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.types import Increase, Kind, Message, short_name
from decisions.diagnosis.analysis import ScaleUp
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.memory.scaling_history import ScalingHistory, TrackedScaleUp
from decisions.diagnosis.words import evidence_of

PodName = tuple[str, str]

_PLANS = (Kind.PLAN, Kind.MIN_SIZE_PLAN)
_SAME_LOOP = timedelta(seconds=3)
_CLOCK_SLACK = timedelta(seconds=5)
# A group cannot go back and be raised to the same target again sooner than this.
_EVENT_DELAY = timedelta(minutes=2)
_MOST_SINCE_A_PLAN = 40
_TIME = attrgetter("at")


class MatchedScaleUps(Struct):
    scale_ups: list[TrackedScaleUp]
    """Oldest first."""
    pods: dict[str, set[PodName]] = {}
    """By id, the pods whose events name each scale-up."""


def find_scale_ups(context: AnalysisContext, history: ScalingHistory) -> MatchedScaleUps:
    found = MatchedScaleUps(list(history.steps))
    names = group_names(context)
    # The most reliable first: the log's plan, then the whole plan on a pod, then one group's part.
    for kinds in (_PLANS, (Kind.TRIGGERED,), (Kind.SETTING_SIZE, Kind.SIZE_SET)):
        for at, message in sorted(_timed_messages(context.autoscaler.of_kind(*kinds)), key=lambda pair: pair[0]):
            if history.steps_after and at <= history.steps_after:
                continue
            plan = [replace(part, group=names.get(short_name(part.group), part.group)) for part in message.plan]
            scale_up = _record(found.scale_ups, at, message, plan)
            if message.pod and message.kind is Kind.TRIGGERED:
                found.pods.setdefault(scale_up.id, set()).add((message.namespace or "default", message.pod))
    return found


def group_names(context: AnalysisContext) -> dict[str, str]:
    """The full name of each group, by its short name."""
    return {short_name(name): name for name in context.simulation.groups}


def _timed_messages(messages: Sequence[Message]) -> Iterator[tuple[datetime, Message]]:
    for message in messages:
        if message.at and message.plan and all(part.added > 0 for part in message.plan):
            yield message.at, message
            if message.first_at:
                yield message.first_at, message


def _record(scale_ups: list[TrackedScaleUp], at: datetime, message: Message, plan: list[Increase]) -> TrackedScaleUp:
    is_logged = message.kind in _PLANS and message.source == "log"
    end = bisect_right(scale_ups, at + _CLOCK_SLACK, key=_TIME)
    near = range(end - 1, max(end - _MOST_SINCE_A_PLAN, 0) - 1, -1)
    index = next((index for index in near if _is_same(scale_ups[index], at, message, plan)), None)
    if index is None and message.kind in (Kind.SETTING_SIZE, Kind.SIZE_SET):
        loop = range(bisect_left(scale_ups, at - _SAME_LOOP, key=_TIME), end)
        index = next(
            (p for p in loop if not scale_ups[p].logged and plan[0].group not in scale_ups[p].report.plan), None
        )
    if index is None:
        first = min(plan, key=attrgetter("group"))
        name = f"{at.astimezone(UTC):%Y%m%dT%H%M%SZ}-{short_name(first.group)}-{first.after or first.added}"
        report = ScaleUp(id=name, at=at, plan={}, requested=0, burst=name, evidence=evidence_of(message))
        scale_up = TrackedScaleUp(
            report=report, at=at, heard_until=at, logged=is_logged, for_minimum=message.kind is Kind.MIN_SIZE_PLAN
        )
        scale_up = _with_parts(scale_up, plan)
        insort(scale_ups, scale_up, key=_TIME)
        return scale_up
    scale_up = _with_parts(scale_ups[index], plan)
    if is_logged and not scale_up.logged:
        scale_up = replace(scale_up, logged=True, report=replace(scale_up.report, evidence=evidence_of(message)))
    scale_ups[index] = replace(scale_up, heard_until=max(scale_up.heard_until, at))
    return scale_up


def _is_same(scale_up: TrackedScaleUp, at: datetime, message: Message, plan: list[Increase]) -> bool:
    if at > scale_up.heard_until + _EVENT_DELAY:
        return False
    is_own_line = message.kind in _PLANS and (
        scale_up.logged if message.source == "log" else not scale_up.report.before
    )
    if is_own_line and abs(at - scale_up.at) > _SAME_LOOP:
        return False
    return any(
        scale_up.report.plan.get(part.group) == part.added
        and (part.before is None or scale_up.report.before.get(part.group, part.before) == part.before)
        for part in plan
    )


def _with_parts(scale_up: TrackedScaleUp, plan: list[Increase]) -> TrackedScaleUp:
    report = scale_up.report
    if all(part.group in report.before for part in plan):
        return scale_up
    added = report.plan | {part.group: part.added for part in plan}
    before = report.before | {part.group: part.before for part in plan if part.before is not None}
    maxima = scale_up.maxima | {part.group: part.max for part in plan if part.max is not None}
    if added != report.plan:
        # What was counted for a part of the plan does not hold for the whole.
        scale_up, report = replace(scale_up, tries=0), replace(report, rerun=None, needed=None, outcome="unknown")
    return replace(
        scale_up, report=replace(report, plan=added, before=before, requested=sum(added.values())), maxima=maxima
    )
