"""Detects a DaemonSet's pod, and what fills the one node that it can run on."""

from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.cluster_autoscaler.simulator.eviction import EvictionRules
from decisions.diagnosis.causes.daemonset_pod import DaemonSetPod, Occupant
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of
from decisions.scheduler.fit import fit_of

_RECENT_LINES = 200


def pinned_node(pod: Pod) -> str | None:
    required = pod.pod_template.spec.affinity.node_affinity.required
    fields = (entry for term in (required.node_selector_terms if required else ()) for entry in term.match_fields)
    return next((entry.values[0] for entry in fields if entry.operator == "In" and entry.values), None)


def daemonset_pod(pod_group: PodGroup) -> DaemonSetPod:
    context, template = pod_group.context, pod_group.pod_template
    snapshot = context.simulation.snapshot
    nodes = tuple(filter(None, map(pinned_node, pod_group.pods)))
    node_info = snapshot.node_infos.get(nodes[0]) if nodes and context.sees_all_pods else None
    failure = next(iter(fit_of(template, snapshot).failures(node_info)), None) if node_info else None
    largest = _largest_pods(context, nodes[0], failure.key) if failure and failure.requested is not None else []
    reasons = (reason.text for reason in pod_group.scheduler_reasons if reason.plugin not in ("NodeAffinity", None))
    return DaemonSetPod(
        certainty=Certainty.CONFIRMED if template.is_daemon else Certainty.LIKELY,
        evidence=(*evidence_of(pod_group.latest(Kind.FAILED_SCHEDULING)), *_filtered_out(pod_group)),
        nodes=nodes,
        failure=failure,
        scheduler_reasons=tuple(reasons),
        occupants=tuple(Occupant(pod.namespace, pod.name, amount) for pod, amount in largest),
        can_delete_first=bool(largest) and _is_safe_to_delete(largest[0][0], context),
    )


def shows_daemonset_signs(pod_group: PodGroup) -> bool:
    """Whether the pod is tied to one node, or the autoscaler's log leaves it out as a DaemonSet's pod."""
    required = pod_group.spec.affinity.node_affinity.required
    return (
        any(term.match_fields for term in (required.node_selector_terms if required else ()))
        or any("[NodeAffinity]" in said.text or "filtered the Node out" in said.text for said in pod_group.said)
        or bool(_filtered_out(pod_group))
    )


def _filtered_out(pod_group: PodGroup) -> list[Evidence]:
    """The last log line that says that every pod left was a DaemonSet's."""
    if pod_group.latest(Kind.FITS_NOWHERE) is None:
        return []
    return [
        Evidence(source="log", text=record.message, at=record.at)
        for record in (pod_group.context.partial.frame.log or ())[-_RECENT_LINES:]
        if " daemon set pods, 0 " in record.message and " out 0 " not in record.message
    ][-1:]


def _largest_pods(context: AnalysisContext, node: str, resource: str) -> list[tuple[Pod, int]]:
    pod_info = context.simulation.snapshot.pod_info
    sized = [
        (pod, pod_info(pod.pod_template).requests.get(resource, 0))
        for pod in context.cluster.pods_by_node[node]
        if not (pod.pod_template.is_daemon or pod.pod_template.is_mirror)
    ]
    return [(pod, size) for pod, size in sorted(sized, key=lambda pair: -pair[1])[:3] if size or resource == "pods"]


def _is_safe_to_delete(pod: Pod, context: AnalysisContext) -> bool:
    """Deleting ignores PodDisruptionBudgets, so it is offered only for a replica that the autoscaler would evict."""
    is_replica = pod.pod_template.owner is not None and pod.pod_template.owner.kind == "ReplicaSet"
    return is_replica and not EvictionRules(context.simulation, context.autoscaler.now).blockages([pod])


def daemonset_name(pod: PodTemplate) -> str:
    return "/".join(daemon_key(pod))
