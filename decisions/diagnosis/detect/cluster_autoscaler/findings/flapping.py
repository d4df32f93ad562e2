"""The autoscaler removes nodes of a group and soon adds them back, again and again."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.analysis import ScaleDown
from decisions.diagnosis.causes.flapping import FEWEST_RETURNS, LONGEST_GAP, PERIOD, Flapping, is_large_swing
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.cluster_autoscaler.inferred.scale_ups import FAILURES, REQUESTS
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.memory.scaling_history import TrackedScaleUp
from decisions.diagnosis.scale_ups.review import Scaling
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of


class _Return(NamedTuple):
    removal: ScaleDown
    scale_up: TrackedScaleUp
    gap: timedelta


def flapping(context: AnalysisContext, scaling: Scaling) -> Iterator[Detection]:
    by_group: dict[str, list[TrackedScaleUp]] = {}
    for scale_up in scaling.tracked:
        for name in scale_up.report.plan:
            by_group.setdefault(name, []).append(scale_up)
    for name, scale_ups in by_group.items():
        if len(scale_ups) <= FEWEST_RETURNS:
            continue
        removals = [removal for removal in scaling.scale_downs if removal.group in (name, None)]
        found = (_return(name, before, scale_up, removals) for before, scale_up in pairwise(scale_ups))
        returns = [one for one in found if one and not context.is_older(one.scale_up.at, PERIOD)]
        if len(returns) >= FEWEST_RETURNS:
            yield _finding(name, returns)


def _return(
    group: str, before: TrackedScaleUp, scale_up: TrackedScaleUp, removals: Sequence[ScaleDown]
) -> _Return | None:
    """A target also falls when a request is rolled back, but then no node is removed."""
    high, low = before.target(group), scale_up.report.before.get(group)
    if high is None or low is None or before.has_failed:
        return None
    if not is_large_swing(min(high - low, scale_up.report.plan[group]), high):
        return None
    start = max(before.at, scale_up.at - LONGEST_GAP)
    removal = next((one for one in reversed(removals) if one.at and start < one.at <= scale_up.at), None)
    return _Return(removal, scale_up, scale_up.at - removal.at) if removal and removal.at else None


def _finding(group: str, returns: Sequence[_Return]) -> Detection:
    return Flapping(
        certainty=Certainty.CONFIRMED if all(one.removal.group for one in returns) else Certainty.LIKELY,
        subject=group,
        at=returns[0].scale_up.at,
        group=group,
        returns=len(returns),
        period=returns[-1].scale_up.at - returns[0].scale_up.at + returns[0].gap,
        longest_gap=max(one.gap for one in returns),
        size=min(one.scale_up.target(group) or 0 for one in returns),
        workloads=tuple(dict.fromkeys(name for one in returns for name in one.scale_up.report.workloads)),
        evidence=tuple(
            line
            for one in returns[:FEWEST_RETURNS]
            for line in (
                Evidence(source="cluster", text=one.removal.summary, at=one.removal.at),
                *one.scale_up.report.evidence[:1],
            )
        ),
    )


def inferred_flapping(autoscaler: ObservedAutoscaler) -> Detection | None:
    """A paste shows only a part of the cycle, so one return too few, or returns without times, make it possible."""
    kinds = (*REQUESTS, Kind.REMOVING, Kind.REMOVED)
    moves = [message for message in autoscaler.fresh if message.kind in kinds] or autoscaler.of_kind(*kinds)
    requests = [message for message in moves if message.kind in REQUESTS]
    if not requests or autoscaler.latest(*FAILURES):
        return None
    last = requests[-1]
    group = last.group or next((increase.group for increase in last.plan), None)
    returns = [pair for pair in pairwise(moves) if _is_logged_return(*pair, last)]
    gaps = [request.at - removal.at for removal, request in returns if removal.at and request.at]
    # An event that repeats has a count, and no time for each repeat.
    removed = {message.node for message in moves if message.kind not in REQUESTS}
    count = max(len(returns), min(max(message.repeats for message in requests) - 1, len(removed)))
    if count < FEWEST_RETURNS - 1:
        return None
    return Flapping(
        certainty=Certainty.LIKELY if len(gaps) >= FEWEST_RETURNS else Certainty.POSSIBLE,
        subject=group or "cluster",
        group=group,
        returns=count,
        longest_gap=max(gaps) if len(gaps) == count else None,
        evidence=evidence_of(*([message for pair in returns for message in pair] or moves)[-4:]),
    )


def _is_logged_return(removal: Message, request: Message, last: Message) -> bool:
    if removal.kind in REQUESTS or request.kind not in REQUESTS:
        return False
    if (
        removal.at
        and request.at
        and last.at
        and (request.at - removal.at > LONGEST_GAP or last.at - request.at > PERIOD)
    ):
        return False
    return all(is_large_swing(increase.added, increase.before or 0) for increase in request.plan)
