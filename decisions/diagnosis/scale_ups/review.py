"""Brings the history of scaling up to date with one frame."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from decisions.diagnosis.analysis import ScaleDown, ScaleUp
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.memory.scaling_history import ScalingHistory, TrackedScaleUp
from decisions.diagnosis.scale_ups.bursts import burst_needed, bursts_of, effective_steps, with_burst
from decisions.diagnosis.scale_ups.choice import plan_messages, with_logged_choice
from decisions.diagnosis.scale_ups.counts import count, count_together, recover_pods, workload_name, workloads_of
from decisions.diagnosis.scale_ups.lag import lag_before
from decisions.diagnosis.scale_ups.matching import find_steps, group_names
from decisions.diagnosis.scale_ups.outcome import with_outcome
from decisions.diagnosis.scale_ups.removals import find_removals, leaving_nodes
from decisions.diagnosis.scale_ups.rewind import Rewinder
from decisions.diagnosis.scale_ups.summary import summarise

_REMEMBERED_FOR = timedelta(hours=3)
_MOST_STEPS = 100
_MOST_REMOVALS = 300
_MOST_TRIES = 3
# A rewind costs a pass over the nodes, so a large cluster gets fewer in one frame. The rest wait for the next.
_NODES_REWOUND = 20_000
_FEWEST_REWINDS = 5
_MOST_LATER_STEPS = 200


class Scaling(NamedTuple):
    steps: Sequence[TrackedScaleUp] = ()
    """Oldest first; likewise `scale_downs`."""
    scale_downs: tuple[ScaleDown, ...] = ()
    history: ScalingHistory = ScalingHistory()

    @property
    def scale_ups(self) -> tuple[ScaleUp, ...]:
        return tuple(step.report for step in self.steps)


def review_scaling(context: AnalysisContext) -> Scaling:
    """A paste has nothing to rewind, so `detect.inferred.scale_ups` reads its scale-ups."""
    history = context.memory.scaling
    if context.frame.is_partial:
        return Scaling(history=history)
    steps = _ScaleUpTracker(context, history).updated()
    removals = find_removals(context, history)
    now = context.autoscaler.now
    old_steps = _too_old([step.at for step in steps], now, _MOST_STEPS)
    old_removals = _too_old([removal.at for removal in removals], now, _MOST_REMOVALS)
    kept = ScalingHistory(
        steps=tuple(steps[old_steps:]),
        removals=tuple(removals[old_removals:]),
        steps_after=max(
            filter(None, (history.steps_after, *(step.heard_until for step in steps[:old_steps]))), default=None
        ),
        removals_after=removals[old_removals - 1].at if old_removals else history.removals_after,
        leaving=leaving_nodes(context),
    )
    return Scaling(steps, tuple(removals), kept)


def _too_old(times: Sequence[datetime | None], now: datetime | None, most: int) -> int:
    expired = sum(1 for time in times if now and time and now - time > _REMEMBERED_FOR)
    return max(expired, len(times) - most)


class _ScaleUpTracker:
    def __init__(self, context: AnalysisContext, history: ScalingHistory) -> None:
        self._context = context
        self._before = {step.id: step for step in history.steps}
        found = find_steps(context, history)
        self._steps, self._named = found.steps, found.pods
        self._rewinder: Rewinder | None = None

    def updated(self) -> list[TrackedScaleUp]:
        steps = self._steps
        for index, step in enumerate(steps):
            steps[index] = with_outcome(self._context, step, steps[index + 1 : index + _MOST_LATER_STEPS])
        due = [index for index, step in enumerate(steps) if self._is_due(step)]
        most = min(max(_NODES_REWOUND // (len(self._context.cluster.nodes) + 1), _FEWEST_REWINDS), _MOST_STEPS)
        for index in due[-most:]:
            steps[index] = self._counted(index)
        totals = {step.id: step for burst in bursts_of(steps) for step in self._totalled(burst)}
        return [totals[step.id] for step in steps]

    def _rewinder_for(self, step: TrackedScaleUp) -> Rewinder:
        if self._rewinder is None or step.at < self._rewinder.earliest:
            self._rewinder = Rewinder(self._context, step.at)
        return self._rewinder

    def _is_due(self, step: TrackedScaleUp) -> bool:
        is_counted = step.report.needed is not None or step.report.rerun is not None
        has_more_pods = len(self._named.get(step.id, ())) > step.named_pods
        return not (is_counted or step.for_minimum) and (step.tries < _MOST_TRIES or has_more_pods)

    def _counted(self, index: int) -> TrackedScaleUp:
        context, step, earlier = self._context, self._steps[index], self._steps[:index]
        logged = plan_messages(context, step, earlier[-1].at if earlier else None, group_names(context))
        names = self._named.get(step.id, set())
        report = step.report if step.report.options else with_logged_choice(step.report, context, logged)
        step = replace(step, report=report, named_pods=len(names), tries=step.tries + 1)
        rewinder = self._rewinder_for(step)
        pods = recover_pods(rewinder, step, names) if context.sees_all_pods else None
        if pods is None or not pods.waiting:
            return step
        if pods.named:
            step = replace(step, report=replace(report, workloads=workloads_of(context, pods.named)))
            step = with_burst(context, step, pods.named, earlier)
        step = count(context, rewinder, step, self._steps, pods, logged)
        if not pods.named:
            shown = set(step.report.workloads)
            served = [pod for pod in pods.waiting if workload_name(context, pod) in shown]
            step = with_burst(context, step, served, earlier)
        burst = [other for other in earlier if other.report.burst == step.report.burst]
        before = {name for other in burst for name in self._named.get(other.id, ())}
        again = [pod for pod in pods.named if (pod.namespace, pod.name) in before]
        return replace(step, lag=lag_before(context, step, burst, again))

    def _totalled(self, burst: list[TrackedScaleUp]) -> list[TrackedScaleUp]:
        """Totals change only with the burst's steps, and stay as they are once its first steps are forgotten."""
        if any(_totals_key(step) != _totals_key(self._before.get(step.id)) for step in burst):
            steps = effective_steps(burst)
            requested, needed = burst[0].report.burst_requested, burst[0].report.burst_needed
            if burst[0].id == burst[0].report.burst:
                requested = sum(step.report.requested for step in steps)
                needed = burst_needed(self._context, steps, partial(self._together, steps))
            elif requested is not None:
                requested += sum(step.report.requested for step in steps if step.id not in self._before)
            burst = [
                replace(step, report=replace(step.report, burst_requested=requested, burst_needed=needed))
                for step in burst
            ]
        wording = self._context.wording
        return [replace(step, report=replace(step.report, summary=summarise(step, wording))) for step in burst]

    def _together(self, steps: Sequence[TrackedScaleUp]) -> int | None:
        rewinder = self._rewinder_for(steps[0])
        each = [recover_pods(rewinder, step, self._named.get(step.id, ())) for step in steps]
        found = [pods for pods in each if pods and pods.named]
        return count_together(rewinder, steps, self._steps, found) if len(found) == len(steps) else None


def _totals_key(step: TrackedScaleUp | None) -> object:
    return step and (step.report.burst, step.report.requested, step.report.needed, step.has_failed)
