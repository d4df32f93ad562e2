"""Far more nodes were requested than the pods needed."""

from collections.abc import Sequence

from decisions.cluster.names import HOSTNAME
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.findings.burst_words import domain, rule_fixes, rule_of, spelt, subject_of
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.scale_ups.bursts import in_force, is_far_too_many
from decisions.diagnosis.scale_ups.history import PlacementRule, TrackedScaleUp
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import counted, listed, span

_MOST_EVIDENCE = 4


def over_provisioning(context: AnalysisContext, burst: Sequence[TrackedScaleUp]) -> Detection | None:
    steps = in_force(burst)
    requested, needed = burst[-1].report.burst_requested, burst[-1].report.burst_needed
    # Steps that each asked for no more than they needed add up to too many only if pods are missing from our count.
    excessive = [
        step for step in steps if step.report.needed is not None and step.report.requested > step.report.needed
    ]
    if not excessive or not is_far_too_many(requested, needed):
        return None
    rule, first = rule_of(steps), steps[0]
    reason, remedy = _defect(context, rule) if rule else ("", None)
    is_repeated = any(step.lag for step in steps)
    is_reproduced = 1.5 * (excessive[0].report.rerun or 0) > excessive[0].report.requested
    if is_repeated:
        reason = "The first nodes were Ready before the pods could use them, so it ordered more."
    elif not reason and not is_reproduced:
        reason = "The re-run does not give that number. This assumes that no other pods were waiting."
    has_reason = bool(remedy) or is_repeated
    sizes = [str(step.report.requested) for step in steps]
    loops = f" in {len(steps)} scale-ups ({listed(sizes, 6)})" if len(steps) > 1 else ""
    pods = max(step.report.pods or 0 for step in steps)
    stuck = f" Another {counted(first.unplaced, 'pod')} can use no new node at all." if first.unplaced else ""
    return Unconverted(
        cause=Cause.OVER_PROVISIONING,
        certainty=(Certainty.POSSIBLE, Certainty.LIKELY, Certainty.CONFIRMED)[has_reason + is_reproduced],
        subject=subject_of(burst),
        at=first.at,
        summary=f"The autoscaler asked for {requested} nodes{loops} where {counted(pods - first.unplaced, 'pod')} of "
        f"{listed(list(first.report.workloads), 3)} needed {needed}.{stuck} {reason}".strip(),
        also=(Cause.STARTUP_NOT_DECLARED,) * is_repeated,
        evidence=(
            *(line for step in steps[:_MOST_EVIDENCE] for line in step.report.evidence[:1]),
            Evidence(source="re-run", text=_rerun_text(first, needed)),
        ),
        fixes=(*(rule_fixes(context, rule) if rule and not is_repeated else ()), remedy or _general_fix(is_repeated)),
        waiting=_waiting(context, is_spread=rule is not None),
    )


def _defect(context: AnalysisContext, rule: PlacementRule) -> tuple[str, Fix | None]:
    """The known defect that the rule sets off. An assumed version rules out none."""
    behaviour, is_assumed = context.simulation.behaviour, context.autoscaler.version is None
    has = f"{rule.workload} has {spelt(rule)}."
    checks = Change.ESTIMATOR_CHECKS_NEW_NODE in behaviour
    if rule.key != HOSTNAME and (is_assumed or not checks):
        return (
            f"{has} Up to 1.24.0 the estimator tries one {domain(rule)} alone, and counts a whole node for each pod "
            "that the rule keeps out of it.",
            Fix(
                summary="Upgrade the autoscaler to 1.24.1 or later, which does not overshoot. With this rule those "
                "versions crawl instead, adding as little as one node in each loop; only a change to the rule avoids "
                "both."
            ),
        )
    is_unfixed = Change.PACKS_EQUIVALENCE_GROUPS in behaviour and Change.HOSTNAME_SPREAD_RETRY not in behaviour
    if rule.key == HOSTNAME and (is_assumed or is_unfixed):
        return (
            f"{has} From 1.30 to 1.33.0 the estimator then adds a node where an earlier one would do.",
            Fix(summary="Upgrade the autoscaler to 1.33.1 or later, which tries every node first."),
        )
    return "", None


def _general_fix(is_repeated: bool) -> Fix:
    if is_repeated:
        return Fix(summary="Make the autoscaler wait for new nodes: see the startup-not-declared finding.")
    return Fix(summary="Limit the cost of one estimate with a lower group maximum, or with --max-nodes-per-scaleup.")


def _rerun_text(first: TrackedScaleUp, needed: int | None) -> str:
    gives = "" if first.report.rerun is None else f"The estimator gives {first.report.rerun} for the first loop. "
    return f"{gives}A placement that passes every filter takes {needed}."


def _waiting(context: AnalysisContext, *, is_spread: bool) -> Waiting:
    flags = context.simulation.flags
    if not flags.enabled("scale-down-enabled"):
        return Waiting(helps=False, summary="Scale-down is off, so the spare nodes stay.")
    wait = max(flags.duration("scale-down-delay-after-add"), flags.duration("scale-down-unneeded-time"))
    slower = " Pods that have spread over them must be evicted first." * is_spread
    return Waiting(helps=True, summary=f"Spare nodes can go after {span(wait)}, and are paid for until then.{slower}")
