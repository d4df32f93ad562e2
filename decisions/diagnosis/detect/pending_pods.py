"""Which Pending pods get a verdict, and which of them may share one."""

from collections.abc import Hashable
from datetime import timedelta

from decisions.cluster.identities import selected_keys
from decisions.cluster.names import TO_BE_DELETED_TAINT
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.daemonset_pod import pinned_node

_TIME_TO_BE_SEEN = timedelta(seconds=30)
_TIME_TO_START = timedelta(minutes=5)


def pending_pods(context: AnalysisContext) -> list[Pod]:
    pods = (pod for pod in context.cluster.pods.values() if pod.phase == "Pending" or not (pod.node_name or pod.phase))
    return sorted((pod for pod in pods if _is_worth_reporting(pod, context)), key=lambda pod: pod.name)


def _is_worth_reporting(pod: Pod, context: AnalysisContext) -> bool:
    """Every healthy pod is Pending for a moment: until a scheduler sees it, and while its containers start."""
    if pod.node_name:
        bound = (pod.scheduled and pod.scheduled.last_transition_time) or pod.created
        return not pod.deleted and (context.is_older(bound, _TIME_TO_START) or context.frame.is_partial)
    if pod.deleted and not pod.is_unschedulable:
        return False
    if pod.pod_template.is_daemon and _is_node_in_transit(pinned_node(pod), context):
        return False
    is_new = context.frame.timed and pod.created is not None and not context.is_older(pod.created, _TIME_TO_BE_SEEN)
    return pod.scheduled is not None or bool(pod.pod_template.spec.scheduling_gates) or not is_new


def _is_node_in_transit(name: str | None, context: AnalysisContext) -> bool:
    """A DaemonSet makes pods for nodes that are still starting, and for those that are going or just gone."""
    if name is None or not context.cluster.nodes or not context.frame.timed or context.frame.is_partial:
        return False
    node = context.cluster.nodes.get(name)
    return (
        node is None
        or node.has_taint(TO_BE_DELETED_TAINT)
        or context.simulation.readiness[name] is Readiness.NOT_STARTED
    )


def identity_of(pod_template: PodTemplate) -> Hashable:
    """What keeps pods of one workload apart. A label that their own rules do not read, such as a run's id, does not."""
    spec, owner = pod_template.spec, pod_template.owner
    revision = owner.name if owner and owner.kind == "ReplicaSet" else None
    labels = tuple(pod_template.labels.get(key) for key in selected_keys(spec))
    return pod_template.namespace, revision, labels, spec.priority, spec.scheduler_name
