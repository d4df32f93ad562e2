"""Brings the history of scaling up to date with one frame."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from decisions.diagnosis.analysis import ScaleDown, ScaleUp
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.memory.scaling_history import ScalingHistory, TrackedScaleUp
from decisions.diagnosis.scale_ups.bursts import burst_needed, bursts_of, effective_scale_ups, with_burst
from decisions.diagnosis.scale_ups.choice import plan_messages, with_logged_choice
from decisions.diagnosis.scale_ups.counts import count, count_together, recover_pods, workload_name, workloads_of
from decisions.diagnosis.scale_ups.lag import lag_before
from decisions.diagnosis.scale_ups.matching import find_scale_ups, group_names
from decisions.diagnosis.scale_ups.outcome import with_outcome
from decisions.diagnosis.scale_ups.removals import find_removals, leaving_nodes
from decisions.diagnosis.scale_ups.rewind import Rewinder
from decisions.diagnosis.scale_ups.summary import summarise

_REMEMBERED_FOR = timedelta(hours=3)
_MOST_SCALE_UPS = 100
_MOST_REMOVALS = 300
_MOST_TRIES = 3
# A rewind costs a pass over the nodes, so a large cluster gets fewer in one frame. The rest wait for the next.
_NODES_REWOUND = 20_000
_FEWEST_REWINDS = 5
_MOST_LATER_SCALE_UPS = 200


class Scaling(NamedTuple):
    tracked: Sequence[TrackedScaleUp] = ()
    """Oldest first; likewise `scale_downs`."""
    scale_downs: tuple[ScaleDown, ...] = ()
    history: ScalingHistory = ScalingHistory()

    @property
    def scale_ups(self) -> tuple[ScaleUp, ...]:
        return tuple(one.report for one in self.tracked)


def review_scaling(context: AnalysisContext) -> Scaling:
    """A paste has nothing to rewind, so `detect.inferred.scale_ups` reads its scale-ups."""
    history = context.memory.scaling
    if context.frame.is_partial:
        return Scaling(history=history)
    scale_ups = _ScaleUpTracker(context, history).updated()
    removals = find_removals(context, history)
    now = context.autoscaler.now
    old_scale_ups = _too_old([one.at for one in scale_ups], now, _MOST_SCALE_UPS)
    old_removals = _too_old([removal.at for removal in removals], now, _MOST_REMOVALS)
    kept = ScalingHistory(
        steps=tuple(scale_ups[old_scale_ups:]),
        removals=tuple(removals[old_removals:]),
        steps_after=max(
            filter(None, (history.steps_after, *(one.heard_until for one in scale_ups[:old_scale_ups]))),
            default=None,
        ),
        removals_after=removals[old_removals - 1].at if old_removals else history.removals_after,
        leaving=leaving_nodes(context),
    )
    return Scaling(scale_ups, tuple(removals), kept)


def _too_old(times: Sequence[datetime | None], now: datetime | None, most: int) -> int:
    expired = sum(1 for time in times if now and time and now - time > _REMEMBERED_FOR)
    return max(expired, len(times) - most)


class _ScaleUpTracker:
    def __init__(self, context: AnalysisContext, history: ScalingHistory) -> None:
        self._context = context
        self._before = {one.id: one for one in history.steps}
        found = find_scale_ups(context, history)
        self._scale_ups, self._named = found.scale_ups, found.pods
        self._rewinder: Rewinder | None = None

    def updated(self) -> list[TrackedScaleUp]:
        scale_ups = self._scale_ups
        for index, scale_up in enumerate(scale_ups):
            scale_ups[index] = with_outcome(
                self._context, scale_up, scale_ups[index + 1 : index + _MOST_LATER_SCALE_UPS]
            )
        due = [index for index, scale_up in enumerate(scale_ups) if self._is_due(scale_up)]
        most = min(max(_NODES_REWOUND // (len(self._context.cluster.nodes) + 1), _FEWEST_REWINDS), _MOST_SCALE_UPS)
        for index in due[-most:]:
            scale_ups[index] = self._counted(index)
        totals = {scale_up.id: scale_up for burst in bursts_of(scale_ups) for scale_up in self._totalled(burst)}
        return [totals[one.id] for one in scale_ups]

    def _rewinder_for(self, scale_up: TrackedScaleUp) -> Rewinder:
        if self._rewinder is None or scale_up.at < self._rewinder.earliest:
            self._rewinder = Rewinder(self._context, scale_up.at)
        return self._rewinder

    def _is_due(self, scale_up: TrackedScaleUp) -> bool:
        is_counted = scale_up.report.needed is not None or scale_up.report.rerun is not None
        has_more_pods = len(self._named.get(scale_up.id, ())) > scale_up.named_pods
        return not (is_counted or scale_up.for_minimum) and (scale_up.tries < _MOST_TRIES or has_more_pods)

    def _counted(self, index: int) -> TrackedScaleUp:
        context, scale_up, earlier = self._context, self._scale_ups[index], self._scale_ups[:index]
        logged = plan_messages(context, scale_up, earlier[-1].at if earlier else None, group_names(context))
        names = self._named.get(scale_up.id, set())
        report = scale_up.report if scale_up.report.options else with_logged_choice(scale_up.report, context, logged)
        scale_up = replace(scale_up, report=report, named_pods=len(names), tries=scale_up.tries + 1)
        rewinder = self._rewinder_for(scale_up)
        pods = recover_pods(rewinder, scale_up, names) if context.sees_all_pods else None
        if pods is None or not pods.waiting:
            return scale_up
        if pods.named:
            scale_up = replace(scale_up, report=replace(report, workloads=workloads_of(context, pods.named)))
            scale_up = with_burst(context, scale_up, pods.named, earlier)
        scale_up = count(context, rewinder, scale_up, self._scale_ups, pods, logged)
        if not pods.named:
            shown = set(scale_up.report.workloads)
            served = [pod for pod in pods.waiting if workload_name(context, pod) in shown]
            scale_up = with_burst(context, scale_up, served, earlier)
        burst = [other for other in earlier if other.report.burst == scale_up.report.burst]
        before = {name for other in burst for name in self._named.get(other.id, ())}
        again = [pod for pod in pods.named if (pod.namespace, pod.name) in before]
        return replace(scale_up, lag=lag_before(context, scale_up, burst, again))

    def _totalled(self, burst: list[TrackedScaleUp]) -> list[TrackedScaleUp]:
        """Totals change only with the burst's scale-ups, and stay as they are once the first are forgotten."""
        if any(_totals_key(one) != _totals_key(self._before.get(one.id)) for one in burst):
            scale_ups = effective_scale_ups(burst)
            requested, needed = burst[0].report.burst_requested, burst[0].report.burst_needed
            if burst[0].id == burst[0].report.burst:
                requested = sum(one.report.requested for one in scale_ups)
                needed = burst_needed(self._context, scale_ups, partial(self._together, scale_ups))
            elif requested is not None:
                requested += sum(one.report.requested for one in scale_ups if one.id not in self._before)
            burst = [
                replace(one, report=replace(one.report, burst_requested=requested, burst_needed=needed))
                for one in burst
            ]
        wording = self._context.wording
        return [replace(one, report=replace(one.report, summary=summarise(one, wording))) for one in burst]

    def _together(self, scale_ups: Sequence[TrackedScaleUp]) -> int | None:
        rewinder = self._rewinder_for(scale_ups[0])
        each = [recover_pods(rewinder, one, self._named.get(one.id, ())) for one in scale_ups]
        found = [pods for pods in each if pods and pods.named]
        return count_together(rewinder, scale_ups, self._scale_ups, found) if len(found) == len(scale_ups) else None


def _totals_key(scale_up: TrackedScaleUp | None) -> object:
    return scale_up and (scale_up.report.burst, scale_up.report.requested, scale_up.report.needed, scale_up.has_failed)
