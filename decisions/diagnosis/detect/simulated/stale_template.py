"""The template copied something from one node that a new node would not have."""

from datetime import timedelta
from shlex import join

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.nodes import Taint
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.simulated.labels import format_labels, label_keys
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal, Trial
from decisions.diagnosis.group_commands import grow_command
from decisions.scheduler.filters.failure import Constraint, Failure
from decisions.scheduler.node_info import allocatable_of

# Set by repair, termination, reboot and start-up agents, and taken off again.
_PASSING_TAINTS = (
    *("remediator.kubernetes.azure.com/", "remediator.aks.microsoft.com/", "aws-node-termination-handler/"),
    *("weave.works/kured", "kured.dev/", "node.kubernetes.io/out-of-service", "node.cluster.x-k8s.io/"),
)
_STARTUP_SUFFIXES = ("agent-not-ready", "not-ready")
_TIME_TO_START = timedelta(minutes=5)


def passing_taint(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    if trial.template.origin == "cloud":
        return None
    others = [template for template in (trial.group.template, *trial.group.variants) if template]
    taints = [
        taint
        for failure in failed.of(Constraint.TAINT)
        if isinstance(taint := failure.subject, Taint)
        and (is_passing(taint) or any(taint not in other.node.spec.taints for other in others))
    ]
    if not taints and not failed.of(Constraint.CORDON):
        return None
    template = trial.template.with_taints(taint for taint in trial.template.node.spec.taints if taint not in taints)
    node = template.node
    clean = trial.with_template(replace(template, node=replace(node, spec=replace(node.spec, unschedulable=False))))
    what = f"the taint {', '.join(map(str, taints))}" if taints else "a cordon"
    summary = f"The template of {trial.group.name} copied {what} from {node.name}. A new node would not keep it."
    return Obstacle(Cause.STALE_TEMPLATE, summary, clean, _taint_proposals(failed, clean, taints), in_group=True)


def odd_label(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    keys = label_keys(failed.of(Constraint.SELECTOR)) - {*names.ZONE_KEYS, names.HOSTNAME}
    for other in (trial.group.template, *trial.group.variants) if keys else ():
        labels = {key: other.labels[key] for key in keys & other.labels.keys()} if other else {}
        changed = trial.with_template(trial.template.with_labels(labels))
        if other and not labels.items() <= trial.template.labels.items() and failed.eased_by(changed):
            summary = (
                f"The nodes of {trial.group.name} differ: {other.node.name} has {format_labels(labels)} and "
                f"{trial.template.node.name} does not. The autoscaler copies any one of them as its template."
            )
            fix = f"Give every node of {trial.group.name} that label in the group's own settings, or split the group."
            return Obstacle(Cause.STALE_TEMPLATE, summary, changed, (Proposal(fix, changed),), in_group=True)
    return None


def is_passing(taint: object) -> bool:
    return isinstance(taint, Taint) and (taint.key.startswith(_PASSING_TAINTS) or taint.key.endswith(_STARTUP_SUFFIXES))


def is_starting_up(failure: Failure, template: NodeTemplate, context: AnalysisContext) -> bool:
    """Whether the failure is one that the template's sample node, being new, may soon grow out of."""
    if isinstance(failure.subject, Taint):
        may_pass = failure.subject.key.endswith(_STARTUP_SUFFIXES)
    else:
        may_pass = failure.rule is Constraint.RESOURCE and "/" in failure.key and not failure.available
    node = context.cluster.nodes.get(template.node.name) if may_pass and template.origin == "node" else None
    if node is None or not context.frame.timed or allocatable_of(node).get(failure.key):
        return False
    age = context.age(node.metadata.creation_timestamp)
    return context.simulation.readiness[node.name] is Readiness.NOT_STARTED or (
        age is not None and age < _TIME_TO_START
    )


def _taint_proposals(failed: FailedTrial, clean: Trial, taints: list[Taint]) -> tuple[Proposal, ...]:
    group, sample = clean.group, clean.template.node.name
    if clean.template.origin == "node":
        words = ["taint", "node", sample, *(f"{taint.key}:{taint.effect}-" for taint in taints)]
        now = Proposal(
            f"Take it off {sample}, once whatever put it there is done.",
            clean,
            "now",
            join(["kubectl", *(words if taints else ["uncordon", sample])]),
        )
    else:
        fix = f"Start one node in {group.name} by hand, so that the autoscaler copies a clean one."
        now = Proposal(fix, clean, "now", grow_command(group, 1, failed.context))
    flags = " ".join(f"--ignore-taint={taint.key}" for taint in taints)
    is_ours = bool(taints) and not failed.context.autoscaler.installation.hidden
    return (
        (now, Proposal(f"Start the autoscaler with {flags}, so that no template keeps it.", clean))
        if is_ours
        else (now,)
    )
