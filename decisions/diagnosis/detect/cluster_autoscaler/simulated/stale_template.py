"""The template copied something from one node that a new node would not have."""

from datetime import timedelta

from decisions.cluster import names
from decisions.cluster.nodes import Taint
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.causes.stale_template import StaleTemplate, is_startup, is_transient
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.cluster_autoscaler.simulated.labels import label_keys
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle
from decisions.scheduler.filters.failure import Constraint, Failure
from decisions.scheduler.node_info import allocatable_of

_TIME_TO_START = timedelta(minutes=5)


def transient_taint(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    if trial.template.origin == "cloud":
        return None
    others = [template for template in (trial.group.template, *trial.group.variants) if template]
    taints = [
        taint
        for failure in failed.of(Constraint.TAINT)
        if isinstance(taint := failure.subject, Taint)
        and (is_transient(taint.key) or any(taint not in other.node.spec.taints for other in others))
    ]
    if not taints and not failed.of(Constraint.CORDON):
        return None
    found = StaleTemplate(
        on=failed.on,
        subject=trial.group.name,
        node=trial.template.node.name,
        node_exists=trial.template.origin == "node",
        taints=tuple(taints),
    )
    return Obstacle(found, trial.after(found.cleaned))


def odd_label(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    keys = label_keys(failed.of(Constraint.SELECTOR)) - {*names.ZONE_KEYS, names.HOSTNAME}
    for other in (trial.group.template, *trial.group.variants) if keys else ():
        labels = {key: other.labels[key] for key in keys & other.labels.keys()} if other else {}
        if labels.items() <= trial.template.labels.items():
            continue
        changed = trial.with_template(trial.template.with_labels(labels))
        if failed.eased_by(changed):
            found = StaleTemplate(on=failed.on, subject=trial.group.name, node=trial.template.node.name, labels=labels)
            return Obstacle(found, changed)
    return None


def has_transient_taint(failure: Failure) -> bool:
    return isinstance(failure.subject, Taint) and is_transient(failure.subject.key)


def is_starting_up(failure: Failure, template: NodeTemplate, context: AnalysisContext) -> bool:
    """Whether the failure may end once the template's sample node has finished starting."""
    if isinstance(failure.subject, Taint):
        may_pass = is_startup(failure.subject.key)
    else:
        may_pass = failure.rule is Constraint.RESOURCE and "/" in failure.key and not failure.available
    node = context.cluster.nodes.get(template.node.name) if may_pass and template.origin == "node" else None
    if node is None or not context.frame.timed or allocatable_of(node).get(failure.key):
        return False
    age = context.age(node.metadata.creation_timestamp)
    return context.simulation.readiness[node.name] is Readiness.NOT_STARTED or (
        age is not None and age < _TIME_TO_START
    )
