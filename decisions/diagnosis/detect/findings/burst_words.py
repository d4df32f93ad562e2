"""What the findings on a burst of scale-ups share."""

from collections.abc import Sequence

from decisions.cluster.names import ZONE_KEYS
from decisions.diagnosis.causes.shared.no_fit import domain_noun
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.scale_ups.history import PlacementRule, TrackedScaleUp
from decisions.diagnosis.verdict import Fix


def subject_of(steps: Sequence[TrackedScaleUp]) -> str:
    """The workload that began the burst, as `namespace/name`."""
    first = steps[0]
    return first.rule.workload if first.rule else next(iter(first.report.workloads), min(first.report.plan))


def rule_of(steps: Sequence[TrackedScaleUp]) -> PlacementRule | None:
    return next((step.rule for step in steps if step.rule), None)


def domain(rule: PlacementRule) -> str:
    return domain_noun(rule.key)


def spelt(rule: PlacementRule) -> str:
    if rule.kind == "spread":
        return f"a hard spread over {rule.key} (maxSkew {rule.max_skew})"
    return f"a required anti-affinity on {rule.key}"


def rule_fixes(context: AnalysisContext, rule: PlacementRule) -> list[Fix]:
    """What keeps the estimator from both overshooting and crawling."""
    fixes = [rule.relaxed] if rule.relaxed else []
    if rule.key not in ZONE_KEYS:
        return fixes
    flags = context.simulation.flags
    if flags.known and not flags.enabled("balance-similar-node-groups"):
        fixes.append(Fix(summary="With that, set --balance-similar-node-groups, so that new nodes come in every zone."))
    per_zone = f"To keep the spread strict, run {rule.workload} as one workload for each zone, each selecting its zone."
    return [*fixes, Fix(summary=per_zone)]
