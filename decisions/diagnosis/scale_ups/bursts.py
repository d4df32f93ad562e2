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


def bursts_of(steps: Iterable[TrackedScaleUp]) -> list[list[TrackedScaleUp]]:
    return list(grouped(steps, lambda step: step.report.burst).values())


def with_burst(
    context: AnalysisContext, step: TrackedScaleUp, pods: Sequence[Pod], earlier: Sequence[TrackedScaleUp]
) -> TrackedScaleUp:
    """Puts the step in the burst at whose start most of its pods were pending. A steady stream makes no burst."""
    created_at = [
        (f"{pod.namespace}/{context.cluster.workload_of(pod.pod_template, pod.name)[1]}", pod.created) for pod in pods
    ]
    for burst in reversed(bursts_of(earlier)):
        workloads, start = {name for other in burst for name in other.report.workloads}, burst[0].at
        old = sum(name in workloads and (created or start) <= start for name, created in created_at)
        if old and 2 * old >= len(created_at):
            return replace(
                step, report=replace(step.report, burst=burst[0].report.burst), newer_pods=old < len(created_at)
            )
    return step


def effective_steps(burst: Sequence[TrackedScaleUp]) -> list[TrackedScaleUp]:
    """The burst without the requests that failed and were made again."""
    kept = [step for index, step in enumerate(burst) if not _is_superseded(step, burst[index + 1 :])]
    return kept or list(burst[-1:])


def _is_superseded(step: TrackedScaleUp, later: Sequence[TrackedScaleUp]) -> bool:
    starts = ((name, before) for other in later for name, before in other.report.before.items())
    has_fallen = any(before < (step.target(name) or 0) for name, before in starts)
    return bool(later) and (step.has_failed or has_fallen)


def burst_needed(
    context: AnalysisContext, steps: Sequence[TrackedScaleUp], together: Callable[[], int | None]
) -> int | None:
    """The nodes that the effective steps needed in all. `together` places all their pods at once."""
    first = steps[0].report
    if first.needed is None or len(steps) == 1:
        return first.needed
    if _have_one_size(context, steps):
        if not any(step.newer_pods for step in steps[1:]):
            return first.needed
        if (whole := together()) is not None:
            return max(whole, first.needed)
    # Each step's need was counted with the nodes of those before it, so this is enough, if not tight.
    *earlier, last = (step.report for step in steps)
    useful = sum(
        report.requested if report.needed is None else min(report.needed, report.requested) for report in earlier
    )
    return None if last.needed is None else useful + last.needed


def _have_one_size(context: AnalysisContext, steps: Sequence[TrackedScaleUp]) -> bool:
    groups = (context.simulation.groups.get(name) for step in steps for name in step.report.plan)
    templates = [group.template if group else None for group in groups]
    return all(one and other and same_size(one, other) for one, other in pairwise(templates))


def recent_bursts(context: AnalysisContext, steps: Iterable[TrackedScaleUp]) -> list[list[TrackedScaleUp]]:
    """The bursts that are still worth a finding, oldest first."""
    return [burst for burst in bursts_of(steps) if not context.is_older(burst[-1].at, _RECENT)]


def subject_of(burst: Sequence[TrackedScaleUp]) -> str:
    """The workload that began the burst, as `namespace/name`."""
    first = burst[0]
    return first.rule.workload if first.rule else next(iter(first.report.workloads), min(first.report.plan))


def rule_of(burst: Sequence[TrackedScaleUp]) -> PlacementRule | None:
    return next((step.rule for step in burst if step.rule), None)


def rerun_evidence(burst: Sequence[TrackedScaleUp], needed: int | None) -> tuple[Evidence, ...]:
    """The first scale-ups' own lines, and the re-run's counts."""
    counts = f"A placement that passes every filter takes {needed}."
    if burst[0].report.rerun is not None:
        counts = f"The estimator gives {burst[0].report.rerun} for the first loop. {counts}"
    lines = (line for step in burst[:_MOST_EVIDENCE] for line in step.report.evidence[:1])
    return (*lines, Evidence(source="re-run", text=counts))
