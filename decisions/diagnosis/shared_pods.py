"""Which verdict a pod gets when two autoscalers have judged it."""

from collections.abc import Sequence

from msgspec.structs import replace

from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause, Section

_NEAREST_FIRST = (Section.CANNOT_GROW, Section.NODE_NEVER_COMES, Section.AUTOSCALER, Section.NO_TEMPLATE)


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
            pending = tuple(pod for pod in workload.pending if pod.name in own)
            kept.append(replace(workload, pods=tuple(name for name in workload.pods if name in own), pending=pending))
    return tuple(sorted(kept, key=lambda one: (one.cause in EXPECTED_WAITS, -len(one.pods), one.namespace, one.name)))


def _distance(workload: Workload) -> int:
    if workload.cause is Cause.SCALE_UP_IN_PROGRESS:
        return -1
    section = workload.cause.section
    return _NEAREST_FIRST.index(section) if section in _NEAREST_FIRST else len(_NEAREST_FIRST)
