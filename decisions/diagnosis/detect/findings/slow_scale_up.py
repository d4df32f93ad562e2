"""One burst of pods was served in many small steps."""

from collections.abc import Sequence
from datetime import timedelta

from decisions.cluster.names import HOSTNAME
from decisions.cluster_autoscaler.simulator.balancing import split
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.findings.burst_words import domain, rule_fixes, rule_of, spelt, subject_of
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.group_commands import grow_command
from decisions.diagnosis.scale_ups.bursts import in_force
from decisions.diagnosis.scale_ups.history import TrackedScaleUp
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import counted, listed, span

_FEWEST_STEPS = 4
# Long enough for a node to start, for a rule that lets the next pod in only then.
_LONGEST_PAUSE = timedelta(minutes=5)


def slow_scale_up(context: AnalysisContext, burst: Sequence[TrackedScaleUp]) -> Detection | None:
    steps = _longest_run(context, burst)
    if len(steps) < _FEWEST_STEPS or (needed := steps[0].report.needed) is None:
        return None
    sizes = [step.report.requested for step in steps]
    if sum(sizes[: _FEWEST_STEPS - 1]) >= needed:
        return None
    first, last = steps[0], steps[-1]
    reason, fixes = _reason(context, steps)
    is_reproduced = first.report.rerun is not None and 2 * first.report.rerun <= needed
    missing = max((last.report.needed or 0) - last.report.requested, 0)
    pace = (last.at - first.at) / (len(steps) - 1)
    is_going = missing > 0 and not context.is_older(last.at, 3 * pace)
    rerun = f"The estimator gives {first.report.rerun} for the first loop. " * (first.report.rerun is not None)
    return Unconverted(
        cause=Cause.SLOW_SCALE_UP,
        certainty=Certainty.CONFIRMED if is_reproduced and reason else Certainty.LIKELY,
        subject=subject_of(burst),
        at=first.at,
        summary=f"{counted(first.report.pods or 0, 'pod')} of {listed(list(first.report.workloads), 3)} needed "
        f"{needed} nodes at once. The autoscaler added {sum(sizes)} in {len(steps)} scale-ups over "
        f"{span(last.at - first.at)}, at most {max(sizes)} at a time. {reason}".strip(),
        evidence=(
            *(line for step in steps[:_FEWEST_STEPS] for line in step.report.evidence[:1]),
            Evidence(source="re-run", text=f"{rerun}A placement that passes every filter takes {needed}."),
        ),
        fixes=(*(_by_hand(context, steps, missing) if is_going else ()), *fixes),
        waiting=Waiting(
            helps=True,
            until=last.at + pace * missing * len(steps) / sum(sizes) if is_going else None,
            summary="Each loop adds a little more."
            if is_going
            else "These steps are over. The next burst will be as slow.",
        ),
    )


def _longest_run(context: AnalysisContext, burst: Sequence[TrackedScaleUp]) -> list[TrackedScaleUp]:
    """Steps in quick succession that could have been larger. One that ran into a limit could not."""
    runs: list[list[TrackedScaleUp]] = [[]]
    for step in in_force(burst):
        if all(step.target(name) == step.maxima.get(name, -1) for name in step.report.plan):
            continue
        if runs[-1] and step.at - runs[-1][-1].at > _LONGEST_PAUSE + context.simulation.flags.duration("scan-interval"):
            runs.append([])
        runs[-1].append(step)
    return max(runs, key=len)


def _reason(context: AnalysisContext, steps: Sequence[TrackedScaleUp]) -> tuple[str, list[Fix]]:
    cap, rule = context.simulation.flags.integer("max-nodes-per-scaleup"), rule_of(steps)
    if steps[0].report.requested == cap and Change.ESTIMATOR_CHECKS_NEW_NODE in context.simulation.behaviour:
        fix = Fix(summary=f"Raise --max-nodes-per-scaleup to {steps[0].report.needed} or more.")
        return f"--max-nodes-per-scaleup allows {cap}.", [fix]
    if rule is None or rule.key == HOSTNAME:
        return "", [Fix(summary="Keep spare nodes for such bursts, with a higher minimum or with placeholder pods.")]
    reason = (
        f"{rule.workload} has {spelt(rule)}, and the estimator tries one {domain(rule)} at a time, so each loop "
        "adds only what the rule lets into that one."
    )
    larger = [Fix(summary="A larger maxSkew makes each step larger.")] * (rule.kind == "spread")
    return reason, [*rule_fixes(context, rule), *larger]


def _by_hand(context: AnalysisContext, steps: Sequence[TrackedScaleUp], missing: int) -> list[Fix]:
    groups = context.simulation.groups
    shares = split(
        [group for group in groups.values() if any(group.name in step.report.plan for step in steps)], missing
    )
    commands = [grow_command(groups[name], nodes, context) for name, nodes in shares.items()]
    fix = Fix(
        summary=f"Add the rest by hand: {listed([f'{nodes} to {name}' for name, nodes in shares.items()])}.",
        when="now",
        command=" && ".join(filter(None, commands)) if all(commands) else None,
    )
    return [fix] if shares else []
