"""The pod fits the template that the autoscaler built from the cloud, and not the node that comes."""

from functools import partial

from decisions.cluster.cloud import Declaration
from decisions.cluster.names import ZONE_KEYS
from decisions.cluster.nodes import Taint
from decisions.cluster.quantity import format_amount
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.causes.template_too_generous import OnRealNode, TemplateTooGenerous
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.pending.verify import verify
from decisions.diagnosis.detect.cluster_autoscaler.simulated.labels import label_keys
from decisions.diagnosis.detect.cluster_autoscaler.simulated.node_affinity import no_matching_group
from decisions.diagnosis.detect.cluster_autoscaler.simulated.node_resources_fit import too_little_room
from decisions.diagnosis.detect.cluster_autoscaler.simulated.real_nodes import lasting, on_real_nodes
from decisions.diagnosis.detect.cluster_autoscaler.simulated.taint_toleration import untolerated_taint
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Trial
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.node_info import allocatable_of

_LATE_LABELS = ("feature.node.kubernetes.io/", "nvidia.com/")


def will_not_fit(pod_group: PodGroup, group: NodeGroup) -> Detection | None:
    """For a pod that fits the group's template."""
    failed = on_real_nodes(Trial(pod_group.pod_template, group, group.real), pod_group.context) if group.real else None
    if failed is None:
        return None
    is_seen = failed.trial.template.origin != "cloud"
    return _detection(
        pod_group, failed, Certainty.CONFIRMED if is_seen and pod_group.recent.triggers else Certainty.LIKELY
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
            if failed := lasting(met) or _absent_labels(met):
                return _detection(pod_group, failed, Certainty.CONFIRMED, len(group.nodes))
    return None


def _absent_labels(failed: FailedTrial) -> FailedTrial | None:
    """Labels that only the template has. The zone is the cloud's choice, and agents add some labels later."""
    failures = failed.of(Constraint.SELECTOR)
    is_open = any(key in ZONE_KEYS or key.startswith(_LATE_LABELS) for key in label_keys(failures))
    return FailedTrial(failed.context, failed.trial, failures) if failures and not is_open else None


def _detection(pod_group: PodGroup, failed: FailedTrial, certainty: Certainty, nodes_came: int = 0) -> Detection:
    group, allocatable = failed.trial.group.name, allocatable_of(failed.trial.template.node)
    obstacle = too_little_room(failed) or untolerated_taint(failed) or no_matching_group(failed)
    sizes = {one.key: format_amount(one.key, allocatable.get(one.key, 0)) for one in failed.of(Constraint.RESOURCE)}
    taints = tuple(one.subject for one in failed.failures if isinstance(one.subject, Taint))
    seen = OnRealNode(group, tuple(failure.detail for failure in failed.failures), source="re-run")
    return TemplateTooGenerous(
        certainty=certainty,
        subject=group,
        evidence=(seen, *evidence_of(*pod_group.recent.triggers[-1:])),
        rerun=partial(verify, failed.trial, pod_group),
        failure=failed.failures[0],
        nodes_came=nodes_came,
        on_real_node=obstacle.found if obstacle else None,
        real=Declaration(resources=sizes, taints=taints),
    )
