"""What the nodes that really come hold against a pod that fits their group's template."""

from decisions.cluster.quantity import describe_amount, format_amount
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.simulated.stale_template import is_passing, is_starting_up
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Trial, run_trial
from decisions.scheduler.filters.failure import Constraint, Failure


def on_real_nodes(trial: Trial, context: AnalysisContext) -> FailedTrial | None:
    """None when nothing is known against them."""
    real = trial.group.real
    return lasting(run_trial(context, trial.with_template(real))) if real else None


def in_words(failure: Failure) -> str:
    if failure.rule is Constraint.TAINT:
        return f"it does not tolerate the taint {failure.subject}"
    if failure.rule is Constraint.SELECTOR:
        return f"they do not match its selector, {failure.subject}"
    if failure.requested is None:
        return failure.detail
    if failure.key == "pods":
        return "no pod slot is left"
    free = format_amount(failure.key, max(failure.available or 0, 0))
    return f"it asks for {describe_amount(failure.key, failure.requested)}, and {free} is free"


def lasting(failed: FailedTrial) -> FailedTrial | None:
    """Those of size and taints that a node keeps. Of a predicted node, no other resource can be trusted."""
    template = failed.trial.template
    kept = [
        failure
        for failure in failed.of(Constraint.RESOURCE, Constraint.TAINT)
        if (template.origin != "cloud" or failure.key in ("cpu", "memory") or failure.rule is Constraint.TAINT)
        and not is_passing(failure.subject)
        and not is_starting_up(failure, template, failed.context)
    ]
    return FailedTrial(failed.context, failed.trial, kept) if kept else None
