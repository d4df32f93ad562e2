"""Pods for which the autoscaler would add no node, whatever its groups."""

import shlex

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.times import parse_duration
from decisions.diagnosis.causes.too_new import TooNew
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.inferred.other_components import NO_NODE_HELPS, start_failure
from decisions.diagnosis.detect.inferred.pod_groups import GENERATED_NAME
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.partial_cluster import PartialCluster
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import evidence_of, listed

_CONSIDERED = (Kind.UNSCHEDULABLE, Kind.REFUSED, Kind.TRIGGERED, Kind.NOT_TRIGGERED, Kind.FITS_UPCOMING)
_WELL_KNOWN_DAEMONS = ("node-exporter", "fluent-bit", "fluentd", "aws-node", "kube-proxy", "calico-node", "promtail")


def not_a_candidate(pod_group: PodGroup, partial: PartialCluster) -> Detection | None:
    finders = (_not_unschedulable, _daemonset_pod, _low_priority, _awaiting_preemption, _too_new)
    return next(filter(None, (find(pod_group, partial) for find in finders)), None)


def _shown(text: str) -> tuple[Evidence, ...]:
    return (Evidence(source="paste", text=text),)


def _not_unschedulable(pod_group: PodGroup, partial: PartialCluster) -> Detection | None:
    spec = pod_group.spec
    node = next((pod.node_name for pod in pod_group.pods if pod.node_name), None)
    reasons = [pod.scheduled.reason for pod in pod_group.pods if pod.scheduled]
    failure = start_failure(pod_group, partial) if node else None
    if failure:
        why, fix = f"It is already bound to {node}, but {failure[0]}", failure[1]
    elif node:
        why, fix = f"It is already bound to {node}", "See its events for what the node is waiting on, such as an image."
    elif pod_group.said:
        return None
    elif spec.scheduling_gates or "SchedulingGated" in reasons:
        gates = listed([gate.name for gate in spec.scheduling_gates])
        why, fix = (
            f"A scheduling gate holds it{f' ({gates})' if gates else ''}",
            "Find the controller that set the gate.",
        )
    elif spec.scheduler_name != "default-scheduler" and "Unschedulable" not in reasons:
        why, fix = f"Its scheduler, {spec.scheduler_name}, has not looked at it", "Check that this scheduler runs."
    elif "" in reasons or "Unprocessed" in reasons:
        why, fix = "No scheduler has refused it", "Check its scheduling gates, and that its scheduler runs."
    else:
        return None
    return Unconverted(
        cause=Cause.NOT_UNSCHEDULABLE,
        certainty=Certainty.CONFIRMED if node else Certainty.LIKELY,
        summary=f"{why}. That is not the autoscaler's doing: it acts only on pods that a scheduler has marked "
        "Unschedulable.",
        evidence=(failure[2],) if failure else _shown(why),
        fixes=(Fix(summary=fix, when="now"), pod_group.check("See its state.", "describe" if node else "get")),
        waiting=NO_NODE_HELPS,
    )


def _daemonset_pod(pod_group: PodGroup, partial: PartialCluster) -> Detection | None:
    refusal, affinity = pod_group.latest(Kind.FAILED_SCHEDULING), pod_group.spec.affinity.node_affinity.required
    is_pinned = any(term.match_fields for term in (affinity.node_selector_terms if affinity else ()))
    is_pinned |= any("[NodeAffinity]" in said.text or "filtered the Node out" in said.text for said in pod_group.said)
    filtered = [
        Evidence(source="log", text=record.message, at=record.at)
        for record in (partial.frame.log or ())[-200:] * bool(pod_group.latest(Kind.FITS_NOWHERE))
        if " daemon set pods, 0 " in record.message and " out 0 " not in record.message
    ]
    is_alike = (
        pod_group.pod_template.owner is None
        and pod_group.kind == "Pod"
        and all(map(GENERATED_NAME.fullmatch, pod_group.pod_names))
    )
    is_known = is_alike and any(name in pod_group.name for name in _WELL_KNOWN_DAEMONS)
    if not (pod_group.pod_template.is_daemon or is_known or (is_alike and (is_pinned or filtered))):
        return None
    lacks = [reason.text for reason in pod_group.scheduler_reasons if reason.plugin not in ("NodeAffinity", None)]
    return Unconverted(
        cause=Cause.DAEMONSET_POD,
        certainty=Certainty.CONFIRMED if pod_group.pod_template.is_daemon else Certainty.LIKELY,
        summary="It is a DaemonSet's pod, which can run on its own node alone, so no new node can help it."
        + (f" On that node the scheduler finds: {listed(lacks)}." if lacks else ""),
        evidence=(*evidence_of(refusal), *filtered[-1:]) or _shown(f"It belongs to the DaemonSet {pod_group.name}"),
        fixes=(
            Fix(summary="Move another pod off its node.", when="now"),
            Fix(summary="Give the DaemonSet a higher priority class than other pods, so that its pods preempt them."),
            pod_group.check("Its node is named under nodeAffinity; `kubectl describe node` shows what fills it."),
        ),
        waiting=Waiting(helps=False, summary="It waits until a pod leaves its node."),
    )


def _low_priority(pod_group: PodGroup, partial: PartialCluster) -> Detection | None:
    said, flags = pod_group.latest(Kind.EXPENDABLE), partial.autoscaler.flags
    classes = partial.frame.cluster.priority_classes
    named = classes.get(pod_group.spec.priority_class_name)
    priority = said.count if said else named.value if named else pod_group.spec.priority
    cutoff = said.limit if said and said.limit is not None else flags.integer("expendable-pods-priority-cutoff")
    if priority is None or priority >= cutoff or (not said and pod_group.latest(*_CONSIDERED)):
        return None
    is_assumed = not said and not flags.known
    return Unconverted(
        cause=Cause.LOW_PRIORITY,
        certainty=Certainty.CONFIRMED if said else Certainty.LIKELY,
        summary=f"Its priority, {priority}, is below the autoscaler's {'default ' * is_assumed}cutoff of {cutoff}, "
        "so it never causes a scale-up.",
        evidence=evidence_of(said) or _shown(f"Priority: {priority}"),
        fixes=(Fix(summary=f"Give it a priority of {cutoff} or more, or lower --expendable-pods-priority-cutoff."),),
        waiting=Waiting(helps=False, summary="It runs only when room is left over by other pods."),
    )


def _awaiting_preemption(pod_group: PodGroup, partial: PartialCluster) -> Detection | None:
    said = pod_group.latest(Kind.AWAITS_PREEMPTION, *_CONSIDERED)
    said = said if said and said.kind is Kind.AWAITS_PREEMPTION else None
    node = said.node if said else next((pod.nominated_node for pod in pod_group.pods if pod.nominated_node), None)
    if not node:
        return None
    command = shlex.join(("kubectl", "get", "pods", "-A", "--field-selector", f"spec.nodeName={node}"))
    return Unconverted(
        cause=Cause.AWAITING_PREEMPTION,
        certainty=Certainty.CONFIRMED,
        summary=f"The scheduler is clearing {node} for it, so the autoscaler adds no node.",
        evidence=evidence_of(said) or _shown(f"Nominated node: {node}"),
        fixes=(Fix(summary="If this lasts, look for a pod that is stuck terminating.", when="check", command=command),),
        waiting=Waiting(helps=True, summary="It starts once the preempted pods have ended."),
    )


def _too_new(pod_group: PodGroup, partial: PartialCluster) -> Detection | None:
    said = pod_group.latest(Kind.TOO_NEW, Kind.FITS_EXISTING, *_CONSIDERED)
    if said is None or said.kind is not Kind.TOO_NEW:
        return None
    plan = partial.autoscaler.latest(Kind.PLAN, Kind.SETTING_SIZE, Kind.TOO_NEW)
    if plan and plan.kind is not Kind.TOO_NEW:
        return None
    delay = pod_group.pod_template.annotations.scale_up_delay or partial.autoscaler.flags.text("new-pod-scale-up-delay")
    return TooNew(certainty=Certainty.CONFIRMED, evidence=evidence_of(said), delay=parse_duration(delay))
