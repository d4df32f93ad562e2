"""What the nodes that really come hold against a pod that fits their group's template."""

from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.cluster_autoscaler.simulated.stale_template import has_transient_taint, is_starting_up
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Trial, run_trial
from decisions.scheduler.filters.failure import Constraint


def on_real_nodes(trial: Trial, context: AnalysisContext) -> FailedTrial | None:
    """None when nothing is known against them."""
    real = trial.group.real
    return lasting(run_trial(context, trial.with_template(real))) if real else None


def lasting(failed: FailedTrial) -> FailedTrial | None:
    """Those of size and taints that a node keeps. Of a predicted node, no other resource can be trusted."""
    template = failed.trial.template
    kept = [
        failure
        for failure in failed.of(Constraint.RESOURCE, Constraint.TAINT)
        if (template.origin != "cloud" or failure.key in ("cpu", "memory") or failure.rule is Constraint.TAINT)
        and not has_transient_taint(failure)
        and not is_starting_up(failure, template, failed.context)
    ]
    return FailedTrial(failed.context, failed.trial, kept) if kept else None
