"""The pod fits the template that the autoscaler built from the cloud, and not the node that comes."""

from decisions.cluster.names import ZONE_KEYS
from decisions.cluster.quantity import format_amount
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.pending.verify import as_fix
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detect.simulated.labels import format_labels, label_keys
from decisions.diagnosis.detect.simulated.node_affinity import no_matching_group
from decisions.diagnosis.detect.simulated.node_resources_fit import too_little_room
from decisions.diagnosis.detect.simulated.real_nodes import lasting, on_real_nodes
from decisions.diagnosis.detect.simulated.taint_toleration import untolerated_taint
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Trial
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.group_commands import tag_command, template_tags
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import counted, describe_failure, evidence_of
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.node_info import allocatable_of

_LATE_LABELS = ("feature.node.kubernetes.io/", "nvidia.com/")


def will_not_fit(pod_group: PodGroup, group: NodeGroup) -> Detection | None:
    """For a pod that fits the group's template."""
    failed = on_real_nodes(Trial(pod_group.pod_template, group, group.real), pod_group.context) if group.real else None
    if failed is None:
        return None
    is_seen = failed.trial.template.origin != "cloud"
    summary = (
        f"It fits the template that the autoscaler built for {group.name}, but not that group's real nodes: "
        f"{describe_failure(failed.failures[0])}. Nodes come for it and stay unused."
    )
    return _verdict(
        pod_group, failed, summary, Certainty.CONFIRMED if is_seen and pod_group.recent.triggers else Certainty.LIKELY
    )


def did_not_fit(pod_group: PodGroup) -> Detection | None:
    """For a pod that fits no template now, although it caused a scale-up from zero whose nodes have come."""
    groups = pod_group.context.simulation.groups
    for trigger in pod_group.recent.triggers:
        for step in trigger.plan:
            group = groups.get(step.group)
            if step.before != 0 or group is None or group.template is None or not group.nodes:
                continue
            trial = Trial(pod_group.pod_template, group, group.template)
            met = FailedTrial(pod_group.context, trial, pod_group.grid[group.name])
            if failed := lasting(met) or _unkept_labels(met):
                summary = (
                    f"It fitted the template that the autoscaler built for {group.name} at zero, and "
                    f"{counted(len(group.nodes), 'node')} came. It does not fit the real ones: "
                    f"{describe_failure(failed.failures[0])}."
                )
                return _verdict(pod_group, failed, summary, Certainty.CONFIRMED)
    return None


def _unkept_labels(failed: FailedTrial) -> FailedTrial | None:
    """Labels that a tag promised. The zone is the cloud's choice, and some labels come only once an agent has run."""
    failures = failed.of(Constraint.SELECTOR)
    is_open = any(key in ZONE_KEYS or key.startswith(_LATE_LABELS) for key in label_keys(failures))
    return FailedTrial(failed.context, failed.trial, failures) if failures and not is_open else None


def _verdict(pod_group: PodGroup, failed: FailedTrial, summary: str, certainty: Certainty) -> Detection:
    group, real = failed.trial.group, failed.trial.template
    step = too_little_room(failed) or untolerated_taint(failed) or no_matching_group(failed)
    allocatable = allocatable_of(real.node)
    sizes = {f.key: format_amount(f.key, allocatable.get(f.key, 0)) for f in failed.of(Constraint.RESOURCE)}
    taints = {
        t.key: f"{t.value}:{t.effect}" for t in real.node.spec.taints if any(f.subject == t for f in failed.failures)
    }
    tags = template_tags("resources", sizes) | template_tags("taint", taints)
    honest = Fix(
        summary=f"Stop the useless scale-ups: tag {group.name} with {format_labels(tags)}. The pod still "
        "needs a change.",
        command=tag_command(group, tags, pod_group.context),
    )
    if not tags:
        honest = Fix(summary=f"Have the kubelets of {group.name} set the labels that its node-template tags promise.")
    seen = Evidence(
        source="re-run", text=f"On a real node of {group.name}: " + "; ".join(f.detail for f in failed.failures)
    )
    return Unconverted(
        cause=Cause.TEMPLATE_TOO_GENEROUS,
        certainty=certainty,
        subject=group.name,
        summary=summary,
        also=(step.cause,) if step else (),
        evidence=(seen, *evidence_of(*pod_group.recent.triggers[-1:])),
        fixes=(*(as_fix(proposal, pod_group) for proposal in (step.proposals if step else ())), honest),
        waiting=Waiting(helps=False, summary="No node of that group can hold it."),
    )
