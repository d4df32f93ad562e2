"""Which verdict a pod gets when two autoscalers have judged it."""

from collections.abc import Sequence
from enum import IntEnum, auto

from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.summary import most_urgent_first


class _Distance(IntEnum):
    """How far a verdict leaves a pod from a node, the nearest first."""

    NODE_COMING = auto()
    CANNOT_GROW = auto()
    NODE_NEVER_COMES = auto()
    AUTOSCALER_FAULT = auto()
    ASSUMED_WAIT = auto()
    FITS_UNEXPLAINED = auto()
    NO_TEMPLATE = auto()
    NOT_ITS_POD = auto()
    OTHER = auto()


_BY_SECTION = {
    Section.CANNOT_GROW: _Distance.CANNOT_GROW,
    Section.NODE_NEVER_COMES: _Distance.NODE_NEVER_COMES,
    Section.AUTOSCALER: _Distance.AUTOSCALER_FAULT,
    Section.NO_TEMPLATE: _Distance.NO_TEMPLATE,
}
_NOT_ITS_POD = (Cause.POD_UNSUPPORTED, Cause.NO_NODE_GROUPS)


def one_verdict_each(reviews: Sequence[Sequence[Workload]]) -> tuple[Workload, ...]:
    """A pod is stuck only if no autoscaler serves it. It then gets the verdict that is nearest to a node."""
    judging = [workloads for workloads in reviews if workloads]
    if len(judging) < 2:
        return tuple(*judging)
    judged: set[tuple[str, str]] = set()
    kept = []
    for workload in sorted((one for workloads in judging for one in workloads), key=_distance):
        own = {name for name in workload.pods if (workload.namespace, name) not in judged}
        judged.update((workload.namespace, name) for name in own)
        if own or not workload.pods:
            kept.append(workload.with_pods(own))
    return most_urgent_first(kept)


def _distance(workload: Workload) -> tuple[_Distance, int, int]:
    """Of two that are as near, the one with fewer further causes comes first, and then the surer."""
    cause, doubt = workload.cause, list(Certainty).index(workload.certainty)
    fits = [group.fits for group in workload.groups]
    if cause in (Cause.SCALE_UP_IN_PROGRESS, Cause.TOO_NEW):
        # A wait that is only assumed, or is for a pod that fits nowhere, does not hide the other's refusal.
        is_assumed = workload.certainty is Certainty.POSSIBLE or (cause is Cause.TOO_NEW and not any(fits))
        return _Distance.ASSUMED_WAIT if is_assumed else _Distance.NODE_COMING, 0, doubt
    if cause in _NOT_ITS_POD or (cause.section is Section.AUTOSCALER and fits and set(fits) == {False}):
        return _Distance.NOT_ITS_POD, 0, doubt
    if cause.section in _BY_SECTION:
        return _BY_SECTION[cause.section], len(workload.also), doubt
    is_unexplained = any(fits) and cause.section is Section.OTHERWISE
    return _Distance.FITS_UNEXPLAINED if is_unexplained else _Distance.OTHER, 0, doubt
