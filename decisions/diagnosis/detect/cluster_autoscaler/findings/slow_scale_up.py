"""One burst of pods was served in many small steps."""

from collections.abc import Sequence
from datetime import timedelta

from decisions.cluster.names import HOSTNAME
from decisions.cluster_autoscaler.simulator.balancing import split
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.causes.slow_scale_up import FEWEST_SCALE_UPS, SHORTEST_DELAY, SlowScaleUp
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.memory.scaling_history import TrackedScaleUp
from decisions.diagnosis.scale_ups.bursts import effective_scale_ups, rerun_evidence, rule_of, subject_of

# Long enough for a node to start, for a rule that lets the next pod in only then.
_LONGEST_PAUSE = timedelta(minutes=5)


def slow_scale_up(context: AnalysisContext, burst: Sequence[TrackedScaleUp]) -> Detection | None:
    scale_ups = _longest_run(context, burst)
    if len(scale_ups) < FEWEST_SCALE_UPS or (needed := scale_ups[0].report.needed) is None:
        return None
    sizes = [one.report.requested for one in scale_ups]
    if sum(sizes[: FEWEST_SCALE_UPS - 1]) >= needed:
        return None
    first, last = scale_ups[0], scale_ups[-1]
    simulation, rule = context.simulation, rule_of(scale_ups)
    if rule and rule.key == HOSTNAME:
        rule = None
    limit = simulation.flags.integer("max-nodes-per-scaleup")
    is_limited = sizes[0] == limit and Change.ESTIMATOR_CHECKS_NEW_NODE in simulation.behaviour
    is_reproduced = first.report.rerun is not None and 2 * first.report.rerun <= needed
    pace = (last.at - first.at) / (len(scale_ups) - 1)
    missing = 0 if context.is_older(last.at, 3 * pace) else max((last.report.needed or 0) - last.report.requested, 0)
    until = last.at + pace * missing * len(scale_ups) / sum(sizes)
    if until - first.at < SHORTEST_DELAY:
        return None
    groups = [group for group in simulation.groups.values() if any(group.name in one.report.plan for one in scale_ups)]
    return SlowScaleUp(
        certainty=Certainty.CONFIRMED if is_reproduced and (is_limited or rule) else Certainty.LIKELY,
        subject=subject_of(burst),
        at=first.at,
        sizes=tuple(sizes),
        duration=last.at - first.at,
        pods=first.report.pods or 0,
        workloads=first.report.workloads,
        needed=needed,
        rule=rule,
        limit=limit if is_limited else None,
        missing=split(groups, missing) if missing else {},
        until=until if missing else None,
        evidence=rerun_evidence(scale_ups, needed),
    )


def _longest_run(context: AnalysisContext, burst: Sequence[TrackedScaleUp]) -> list[TrackedScaleUp]:
    """Steps in quick succession that could have been larger. One that ran into a limit could not."""
    runs: list[list[TrackedScaleUp]] = [[]]
    interval = context.simulation.flags.duration("scan-interval")
    for scale_up in effective_scale_ups(burst):
        if all(scale_up.target(name) == scale_up.maxima.get(name, -1) for name in scale_up.report.plan):
            continue
        if runs[-1] and scale_up.at - runs[-1][-1].at > _LONGEST_PAUSE + interval:
            runs.append([])
        runs[-1].append(scale_up)
    return max(runs, key=len)
