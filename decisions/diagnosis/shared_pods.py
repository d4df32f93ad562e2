"""Which verdict a pod gets when two autoscalers have judged it."""

from collections.abc import Sequence

from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.summary import most_urgent_first

_NEAREST_FIRST = (Section.CANNOT_GROW, Section.NODE_NEVER_COMES, Section.AUTOSCALER, Section.NO_TEMPLATE)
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


def _distance(workload: Workload) -> tuple[float, int]:
    """Of two that are as near, the surer comes first."""
    cause, doubt = workload.cause, list(Certainty).index(workload.certainty)
    fits = [group.fits for group in workload.groups]
    if cause in (Cause.SCALE_UP_IN_PROGRESS, Cause.TOO_NEW):
        # A wait that is only assumed, or is for a pod that fits nowhere, does not hide the other's refusal.
        is_assumed = workload.certainty is Certainty.POSSIBLE or (cause is Cause.TOO_NEW and not any(fits))
        return 2.5 if is_assumed else -1, doubt
    if cause in _NOT_ITS_POD or (cause.section is Section.AUTOSCALER and fits and set(fits) == {False}):
        return 3.5, doubt
    if cause.section in _NEAREST_FIRST:
        return _NEAREST_FIRST.index(cause.section) + len(workload.also) / 10, doubt
    return (2.7 if any(fits) and cause.section is Section.OTHERWISE else 4), doubt
