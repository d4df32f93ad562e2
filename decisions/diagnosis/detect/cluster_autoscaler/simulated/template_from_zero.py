"""A template from zero lacks a label or a resource that the group's real nodes have."""

from decisions.cluster import names
from decisions.diagnosis.causes.shared.room import Shortage
from decisions.diagnosis.causes.template_missing_label import TemplateMissingLabel
from decisions.diagnosis.causes.template_missing_resource import TemplateMissingResource
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.cluster_autoscaler.simulated.labels import label_keys, singles_out, templates_of
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle, Trial
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.node_info import allocatable_of

_DISK = "ephemeral-storage"


def missing_label(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    real, name = trial.group.real, trial.group.name
    if real is None:
        return None
    own = trial.template.labels
    # A tag with the wrong value is as good as none. Where the nodes are is not the tags' to say.
    wanted = label_keys(failed.failures) - (own.keys() & {names.HOSTNAME, *names.ZONE_KEYS})
    labels = {key: value for key, value in real.labels.items() if key in wanted and own.get(key) != value}
    tagged = trial.with_template(trial.template.with_labels(labels))
    if not labels:
        return _assumed_label(failed)
    if not failed.eased_by(tagged):
        return None
    wrong = {key: own[key] for key in labels if key in own}
    return Obstacle(TemplateMissingLabel(on=failed.on, subject=name, labels=labels, wrong=wrong), tagged)


def _assumed_label(failed: FailedTrial) -> Obstacle | None:
    """Cluster API keeps the kubelet's labels in a bootstrap template, which is not read."""
    trial, selector = failed.trial, selector_of(failed.trial.spec)
    group = trial.group
    if not (selector and group.cloud and group.cloud.scalable and group.real and group.real.origin == "cloud"):
        return None
    labels = {
        entry.key: entry.values[0]
        for term in selector.node_selector_terms[:1]
        for entry in term.match_expressions
        if entry.operator == "In" and entry.values and entry.key not in (*trial.template.labels, *names.ZONE_KEYS)
    }
    others = templates_of(failed.context.simulation.groups.values())
    tagged = trial.with_template(trial.template.with_labels(labels))
    if not labels or any(labels.items() <= other.labels.items() for other in others) or not failed.eased_by(tagged):
        return None
    found = TemplateMissingLabel(
        on=failed.on,
        certainty=Certainty.POSSIBLE,
        subject=group.name,
        suspects=(Cause.NO_MATCHING_GROUP,),
        labels=labels,
    )
    # Of several groups at zero, the nearest is one that is named after the label.
    return Obstacle(found, tagged, shortfall=0 if any(value in group.name for value in labels.values()) else 1)


def missing_resource(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    if trial.template.origin not in ("cloud", "snapshot"):
        return None
    offered = allocatable_of(trial.template.node)
    for failure in failed.of(Constraint.RESOURCE):
        resource, asked = failure.key, failure.requested or 0
        needed = asked - (failure.available or 0)
        amount = _real_amount(failed, resource)
        assumed = amount is None and resource != _DISK
        if offered.get(resource) or (amount or needed) < needed or (assumed and not _may_have(trial, resource)):
            continue
        found = TemplateMissingResource(
            on=failed.on,
            certainty=Certainty.POSSIBLE if assumed else Certainty.LIKELY,
            subject=trial.group.name,
            suspects=(Cause.POD_TOO_LARGE,) if assumed else (),
            shortage=Shortage(resource, asked, amount),
            least=needed,
        )
        return Obstacle(found, trial.with_template(trial.template.with_resources({resource: amount or needed})))
    return None


def _may_have(trial: Trial, resource: str) -> bool:
    """The instance type tells its CPU, memory and GPUs. Of any other resource, only a real node does."""
    real = trial.group.real
    is_told = resource in ("cpu", "memory", "pods", names.GPU) or (real is not None and real.origin != "cloud")
    return not is_told and singles_out(trial)


def _real_amount(failed: FailedTrial, resource: str) -> int | None:
    group = failed.trial.group
    if amount := allocatable_of(group.real.node).get(resource) if group.real else None:
        return amount
    return group.cloud.usable_disk_bytes if group.cloud and resource == _DISK else None
