"""Scale-ups for the same pods, judged as a whole."""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from itertools import pairwise

from msgspec.structs import replace

from decisions.cluster.grouping import grouped
from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.simulator.needed import same_size
from decisions.diagnosis.causes.shared.scale_ups import PlacementRule
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.memory.scaling_history import TrackedScaleUp
from decisions.diagnosis.verdict import Evidence

_RECENT = timedelta(hours=1)
_MOST_EVIDENCE = 4


def bursts_of(scale_ups: Iterable[TrackedScaleUp]) -> list[list[TrackedScaleUp]]:
    return list(grouped(scale_ups, lambda scale_up: scale_up.report.burst).values())


def with_burst(
    context: AnalysisContext, scale_up: TrackedScaleUp, pods: Sequence[Pod], earlier: Sequence[TrackedScaleUp]
) -> TrackedScaleUp:
    """Puts the scale-up in the burst at whose start most of its pods were pending. A steady stream makes no burst."""
    created_at = [
        (f"{pod.namespace}/{context.cluster.workload_of(pod.pod_template, pod.name)[1]}", pod.created) for pod in pods
    ]
    for burst in reversed(bursts_of(earlier)):
        workloads, start = {name for other in burst for name in other.report.workloads}, burst[0].at
        old = sum(name in workloads and (created or start) <= start for name, created in created_at)
        if old and 2 * old >= len(created_at):
            return replace(
                scale_up, report=replace(scale_up.report, burst=burst[0].report.burst), newer_pods=old < len(created_at)
            )
    return scale_up


def effective_scale_ups(burst: Sequence[TrackedScaleUp]) -> list[TrackedScaleUp]:
    """The burst without the requests that failed and were made again."""
    kept = [scale_up for index, scale_up in enumerate(burst) if not _is_superseded(scale_up, burst[index + 1 :])]
    return kept or list(burst[-1:])


def _is_superseded(scale_up: TrackedScaleUp, later: Sequence[TrackedScaleUp]) -> bool:
    starts = ((name, before) for other in later for name, before in other.report.before.items())
    has_fallen = any(before < (scale_up.target(name) or 0) for name, before in starts)
    return bool(later) and (scale_up.has_failed or has_fallen)


def burst_needed(
    context: AnalysisContext, scale_ups: Sequence[TrackedScaleUp], together: Callable[[], int | None]
) -> int | None:
    """The nodes that the effective scale-ups needed in all. `together` places all their pods at once."""
    first = scale_ups[0].report
    if first.needed is None or len(scale_ups) == 1:
        return first.needed
    if _have_one_size(context, scale_ups):
        if not any(one.newer_pods for one in scale_ups[1:]):
            return first.needed
        if (whole := together()) is not None:
            return max(whole, first.needed)
    # Each scale-up's need was counted with the nodes of those before it, so this is enough, if not tight.
    *earlier, last = (one.report for one in scale_ups)
    useful = sum(
        report.requested if report.needed is None else min(report.needed, report.requested) for report in earlier
    )
    return None if last.needed is None else useful + last.needed


def _have_one_size(context: AnalysisContext, scale_ups: Sequence[TrackedScaleUp]) -> bool:
    groups = (context.simulation.groups.get(name) for one in scale_ups for name in one.report.plan)
    templates = [group.template if group else None for group in groups]
    return all(one and other and same_size(one, other) for one, other in pairwise(templates))


def recent_bursts(context: AnalysisContext, scale_ups: Iterable[TrackedScaleUp]) -> list[list[TrackedScaleUp]]:
    """The bursts that are still worth a finding, oldest first."""
    return [burst for burst in bursts_of(scale_ups) if not context.is_older(burst[-1].at, _RECENT)]


def subject_of(burst: Sequence[TrackedScaleUp]) -> str:
    """The workload that began the burst, as `namespace/name`."""
    first = burst[0]
    return first.rule.workload if first.rule else next(iter(first.report.workloads), min(first.report.plan))


def rule_of(burst: Sequence[TrackedScaleUp]) -> PlacementRule | None:
    return next((one.rule for one in burst if one.rule), None)


def rerun_evidence(burst: Sequence[TrackedScaleUp], needed: int | None) -> tuple[Evidence, ...]:
    """The first scale-ups' own lines, and the re-run's counts."""
    counts = f"A placement that passes every filter takes {needed}."
    if burst[0].report.rerun is not None:
        counts = f"The estimator gives {burst[0].report.rerun} for the first loop. {counts}"
    lines = (line for one in burst[:_MOST_EVIDENCE] for line in one.report.evidence[:1])
    return (*lines, Evidence(source="re-run", text=counts))
