"""A group gives up nodes and buys them back, again and again."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from decisions.diagnosis.analysis import ScaleDown
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.scale_ups.history import TrackedScaleUp
from decisions.diagnosis.scale_ups.review import Scaling
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import counted, listed, span

_FEWEST_RETURNS = 3
_PERIOD = timedelta(hours=2)
# A node that was away for longer saved more than its start cost.
_SOON = timedelta(minutes=10)
# A large group gains and loses a few nodes all day.
_SMALLEST_SWING = 0.1


class _Return(NamedTuple):
    removal: ScaleDown
    step: TrackedScaleUp
    gap: timedelta


def flapping(context: AnalysisContext, scaling: Scaling) -> Iterator[Detection]:
    by_group: dict[str, list[TrackedScaleUp]] = {}
    for step in scaling.steps:
        for name in step.report.plan:
            by_group.setdefault(name, []).append(step)
    for name, steps in by_group.items():
        if len(steps) <= _FEWEST_RETURNS:
            continue
        removals = [removal for removal in scaling.scale_downs if removal.group in (name, None)]
        found = (_return(name, before, step, removals) for before, step in pairwise(steps))
        returns = [one for one in found if one and not context.is_older(one.step.at, _PERIOD)]
        if len(returns) >= _FEWEST_RETURNS:
            yield _finding(context, name, returns)


def _return(group: str, before: TrackedScaleUp, step: TrackedScaleUp, removals: Sequence[ScaleDown]) -> _Return | None:
    """A target also falls when a request is rolled back, but then no node is removed."""
    high, low = before.target(group), step.report.before.get(group)
    if high is None or low is None or before.has_failed:
        return None
    if min(high - low, step.report.plan[group]) < max(_SMALLEST_SWING * high, 1):
        return None
    start = max(before.at, step.at - _SOON)
    removal = next((one for one in reversed(removals) if one.at and start < one.at <= step.at), None)
    return _Return(removal, step, step.at - removal.at) if removal and removal.at else None


def _finding(context: AnalysisContext, group: str, returns: Sequence[_Return]) -> Detection:
    workloads = list(dict.fromkeys(name for one in returns for name in one.step.report.workloads))
    longest = max(one.gap for one in returns)
    wait = context.simulation.flags.duration("scale-down-unneeded-time") + longest
    size = min(one.step.target(group) or 0 for one in returns)
    return Unconverted(
        cause=Cause.FLAPPING,
        certainty=Certainty.CONFIRMED if all(one.removal.group for one in returns) else Certainty.LIKELY,
        subject=group,
        at=returns[0].step.at,
        summary=f"{group} gave up nodes and bought them back {len(returns)} times in "
        f"{span(returns[-1].step.at - returns[0].step.at + returns[0].gap)}, each time within {span(longest)}"
        f"{f', for {listed(workloads, 3)}' * bool(workloads)}. Each time, pods wait for a node to start.",
        evidence=tuple(
            line
            for one in returns[:_FEWEST_RETURNS]
            for line in (
                Evidence(source="cluster", text=one.removal.summary, at=one.removal.at),
                *one.step.report.evidence[:1],
            )
        ),
        fixes=(
            Fix(summary=f"Raise the minimum of {group} to {counted(size, 'node')}.", when="now"),
            Fix(summary=f"Set --scale-down-unneeded-time={wait // timedelta(minutes=1) + 1}m, to outlast the lull."),
            Fix(
                summary="If the pods that come back are those that were evicted, lower "
                "--scale-down-utilization-threshold, so that their nodes stay."
            ),
        ),
        waiting=Waiting(helps=False, summary="It goes on for as long as the load keeps this rhythm."),
    )
