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
from decisions.diagnosis.scale_ups.bursts import effective_steps, rerun_evidence, rule_of, subject_of

# Long enough for a node to start, for a rule that lets the next pod in only then.
_LONGEST_PAUSE = timedelta(minutes=5)


def slow_scale_up(context: AnalysisContext, burst: Sequence[TrackedScaleUp]) -> Detection | None:
    steps = _longest_run(context, burst)
    if len(steps) < FEWEST_SCALE_UPS or (needed := steps[0].report.needed) is None:
        return None
    sizes = [step.report.requested for step in steps]
    if sum(sizes[: FEWEST_SCALE_UPS - 1]) >= needed:
        return None
    first, last = steps[0], steps[-1]
    simulation, rule = context.simulation, rule_of(steps)
    if rule and rule.key == HOSTNAME:
        rule = None
    limit = simulation.flags.integer("max-nodes-per-scaleup")
    is_limited = sizes[0] == limit and Change.ESTIMATOR_CHECKS_NEW_NODE in simulation.behaviour
    is_reproduced = first.report.rerun is not None and 2 * first.report.rerun <= needed
    pace = (last.at - first.at) / (len(steps) - 1)
    missing = 0 if context.is_older(last.at, 3 * pace) else max((last.report.needed or 0) - last.report.requested, 0)
    until = last.at + pace * missing * len(steps) / sum(sizes)
    if until - first.at < SHORTEST_DELAY:
        return None
    groups = [group for group in simulation.groups.values() if any(group.name in step.report.plan for step in steps)]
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
        evidence=rerun_evidence(steps, needed),
    )


def _longest_run(context: AnalysisContext, burst: Sequence[TrackedScaleUp]) -> list[TrackedScaleUp]:
    """Steps in quick succession that could have been larger. One that ran into a limit could not."""
    runs: list[list[TrackedScaleUp]] = [[]]
    for step in effective_steps(burst):
        if all(step.target(name) == step.maxima.get(name, -1) for name in step.report.plan):
            continue
        if runs[-1] and step.at - runs[-1][-1].at > _LONGEST_PAUSE + context.simulation.flags.duration("scan-interval"):
            runs.append([])
        runs[-1].append(step)
    return max(runs, key=len)
