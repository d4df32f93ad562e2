"""Pending pods that the autoscaler does not consider at all."""

from collections.abc import Callable
from datetime import timedelta
from shlex import join

from decisions.cluster.names import TO_BE_DELETED_TAINT
from decisions.cluster.pods import Pod
from decisions.cluster.quantity import format_amount
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.candidates import PodRules
from decisions.cluster_autoscaler.simulator.eviction import EvictionRules
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.diagnosis.causes.too_new import TooNew
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.pending.verify import as_fix
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detect.simulated.real_nodes import on_real_nodes
from decisions.diagnosis.detect.simulated.trial import Proposal, Trial
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Fix, Waiting
from decisions.diagnosis.words import describe_failure, evidence_of, listed
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.fit import fit_of
from decisions.scheduler.node_info import NodeInfo

_TIME_TO_BE_SEEN = timedelta(seconds=30)
_TIME_TO_START = timedelta(minutes=5)


def is_worth_reporting(pod: Pod, context: AnalysisContext) -> bool:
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


def ineligibility(pod: Pod, rules: PodRules, context: AnalysisContext) -> Cause | None:
    """None for a candidate. A manifest that no cluster has seen counts as one."""
    is_manifest = not (pod.phase or pod.scheduled or pod.node_name or pod.pod_template.spec.scheduling_gates)
    if not (is_manifest or rules.is_seen_as_unschedulable(pod)):
        return Cause.NOT_UNSCHEDULABLE
    if pod.pod_template.is_daemon:
        return Cause.AWAITING_PREEMPTION if rules.awaits_preemption(pod) else Cause.DAEMONSET_POD
    if rules.is_expendable(pod.pod_template):
        return Cause.LOW_PRIORITY
    if rules.awaits_preemption(pod):
        return Cause.AWAITING_PREEMPTION
    delay = rules.delay(pod.pod_template)
    if delay and pod.created and not context.is_older(pod.created, delay):
        # In loose files the newest time is only a lower bound of the present.
        said = context.autoscaler.about_pod(pod.namespace, pod.name, Kind.TOO_NEW)
        return Cause.TOO_NEW if context.frame.timed or said else None
    return None


def pinned_node(pod: Pod) -> str | None:
    required = pod.pod_template.spec.affinity.node_affinity.required
    fields = (entry for term in (required.node_selector_terms if required else ()) for entry in term.match_fields)
    return next((entry.values[0] for entry in fields if entry.operator == "In" and entry.values), None)


def why_not_unschedulable(pod: Pod) -> tuple[str, str]:
    """The reason, and the fix."""
    spec = pod.pod_template.spec
    if pod.node_name:
        return "It has a node, and its containers have not started", "Read its events for image, volume or init errors."
    if spec.scheduling_gates:
        gates = listed([gate.name for gate in spec.scheduling_gates])
        return f"It is held by the scheduling gate {gates}", f"Ask whatever owns {gates} why it has not lifted it."
    if pod.deleted:
        return "It is being deleted", "See which finalizer holds it."
    if pod.is_unschedulable:
        return (
            f"Its scheduler, {spec.scheduler_name}, is not among --allowed-scheduler-names",
            f"Add {spec.scheduler_name} to that flag.",
        )
    if pod.scheduled and pod.scheduled.reason:
        return f"The scheduler left it with the reason {pod.scheduled.reason}", "Read the scheduler's message."
    return f"No scheduler has looked at it; it names {spec.scheduler_name}", f"Check that {spec.scheduler_name} runs."


def _not_unschedulable(pod_group: PodGroup, _: PodRules) -> Detection:
    pod = pod_group.pods[0]
    reason, fix = why_not_unschedulable(pod)
    return Unconverted(
        cause=Cause.NOT_UNSCHEDULABLE,
        certainty=Certainty.CONFIRMED,
        summary=f"{reason}, so the autoscaler does not consider it.",
        fixes=(
            Fix(summary=fix, when="check", command=join(["kubectl", "-n", pod.namespace, "describe", "pod", pod.name])),
        ),
        waiting=Waiting(summary="No new node will change this."),
    )


def _daemonset_pod(pod_group: PodGroup, _: PodRules) -> Detection:
    snapshot = pod_group.context.simulation.snapshot
    nodes = sorted(filter(None, map(pinned_node, pod_group.pods)))
    node_info = (
        snapshot.node_infos.get(pinned_node(pod_group.pods[0]) or "") if pod_group.context.sees_all_pods else None
    )
    failures = fit_of(pod_group.pod_template, snapshot).failures(node_info) if node_info else []
    summary = f"It belongs to a DaemonSet and can run only on {listed(nodes) or 'one node'}, so no new node can help."
    fixes = []
    if node_info and failures:
        summary += f" {'There' if len(nodes) == 1 else f'On {node_info.name}'}, {describe_failure(failures[0])}."
        if fillers := _fillers(pod_group.context, node_info, failures[0]):
            summary += f" The node is filled by {listed([text for text, _ in fillers])}."
            pod = fillers[0][1]
            is_safe = _is_safe_to_delete(pod, pod_group.context)
            command = join(["kubectl", "-n", pod.namespace, "delete", "pod", pod.name]) if is_safe else None
            fixes.append(
                Fix(summary=f"Move a pod such as {pod.key} off {node_info.name}.", when="now", command=command)
            )
    if not failures or failures[0].requested is not None:
        fixes.append(Fix(summary="Give the DaemonSet a priority class above the other pods, so that it preempts them."))
    else:
        fixes.append(Fix(summary=f"Change the DaemonSet, or the node, for this: {failures[0].detail}."))
    return Unconverted(
        cause=Cause.DAEMONSET_POD,
        certainty=Certainty.CONFIRMED,
        summary=summary,
        fixes=tuple(fixes),
        waiting=Waiting(helps=False, summary="Only a pod leaving that node makes room."),
    )


def _is_safe_to_delete(pod: Pod, context: AnalysisContext) -> bool:
    """Deleting asks no budget, so it is offered only for a replica that the autoscaler itself would evict."""
    is_replica = pod.pod_template.owner is not None and pod.pod_template.owner.kind == "ReplicaSet"
    return is_replica and not EvictionRules(context.simulation, context.autoscaler.now).blockages([pod])


def _fillers(context: AnalysisContext, node_info: NodeInfo, failure: Failure) -> list[tuple[str, Pod]]:
    if failure.requested is None:
        return []
    resource, pod_info = failure.key, context.simulation.snapshot.pod_info
    pods = [
        pod
        for pod in context.cluster.pods_by_node[node_info.name]
        if not (pod.pod_template.is_daemon or pod.pod_template.is_mirror)
    ]
    sized = sorted(
        ((pod_info(pod.pod_template).requests.get(resource, 0), pod) for pod in pods), key=lambda pair: -pair[0]
    )
    if resource == "pods":
        return [(f"{sum(node_info.residents.values())} pods", pod) for _, pod in sized[:1]]
    return [(f"{pod.key} ({format_amount(resource, size)})", pod) for size, pod in sized[:3] if size]


def _low_priority(pod_group: PodGroup, rules: PodRules) -> Detection:
    priority, flags = rules.priority(pod_group.pod_template), pod_group.context.autoscaler.flags
    said = pod_group.recent.latest(Kind.EXPENDABLE)
    growable = [group for group in pod_group.fitting if pod_group.blocked[group.name] is None]
    trials = (Trial(pod_group.pod_template, group, group.template) for group in growable if group.template)
    trial = next((trial for trial in trials if not on_real_nodes(trial, pod_group.context)), None)
    raise_it = f"If it should get nodes of its own, give it a priority class of {rules.cutoff} or more."
    return Unconverted(
        cause=Cause.LOW_PRIORITY,
        certainty=Certainty.CONFIRMED if flags.known or said else Certainty.LIKELY,
        summary=f"Its priority, {priority}, is below the autoscaler's cutoff of {rules.cutoff}"
        f"{'' if flags.known else ' (the default)'}, so it never causes a scale-up.",
        evidence=evidence_of(said),
        fixes=(
            as_fix(Proposal(raise_it, trial), pod_group),
            Fix(summary=f"Or start the autoscaler with --expendable-pods-priority-cutoff={priority}."),
        ),
        waiting=Waiting(summary="It runs when other pods leave room."),
    )


def _too_new(pod_group: PodGroup, rules: PodRules) -> Detection:
    delay = rules.delay(pod_group.pod_template)
    until = min(pod.created + delay for pod in pod_group.pods if pod.created)
    evidence = evidence_of(pod_group.recent.latest(Kind.TOO_NEW))
    return TooNew(certainty=Certainty.CONFIRMED, evidence=evidence, delay=delay, until=until)


def _awaiting_preemption(pod_group: PodGroup, _: PodRules) -> Detection:
    nodes = sorted({pod.nominated_node for pod in pod_group.pods})
    command = join(["kubectl", "get", "pods", "-A", "--field-selector", f"spec.nodeName={nodes[0]}"])
    return Unconverted(
        cause=Cause.AWAITING_PREEMPTION,
        certainty=Certainty.CONFIRMED,
        summary=f"The scheduler is clearing {listed(nodes)} for it, so the autoscaler adds no node.",
        evidence=evidence_of(pod_group.recent.latest(Kind.AWAITS_PREEMPTION)),
        fixes=(
            Fix(
                summary="If this lasts, look for a pod that is stuck terminating there.", when="check", command=command
            ),
        ),
        waiting=Waiting(helps=True, summary="It starts once the preempted pods have ended."),
    )


VERDICTS: dict[Cause, Callable[[PodGroup, PodRules], Detection]] = {
    Cause.NOT_UNSCHEDULABLE: _not_unschedulable,
    Cause.DAEMONSET_POD: _daemonset_pod,
    Cause.LOW_PRIORITY: _low_priority,
    Cause.TOO_NEW: _too_new,
    Cause.AWAITING_PREEMPTION: _awaiting_preemption,
}
