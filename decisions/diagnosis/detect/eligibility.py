"""Pending pods that the autoscaler does not consider at all."""

from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.cluster_autoscaler.simulator.candidates import PodRules
from decisions.diagnosis.causes.awaiting_preemption import AwaitingPreemption
from decisions.diagnosis.causes.low_priority import LowPriority
from decisions.diagnosis.causes.not_unschedulable import Blocker, NotUnschedulable
from decisions.diagnosis.causes.provisioning_request_unmet import ProvisioningRequestUnmet
from decisions.diagnosis.causes.too_new import TooNew
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.daemonset_pod import daemonset_pod, shows_daemonset_signs
from decisions.diagnosis.detect.other_components import start_failure
from decisions.diagnosis.detect.unlisted_pods import may_have_unseen_owner
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of

_CONSIDERED = (Kind.UNSCHEDULABLE, Kind.REFUSED, Kind.TRIGGERED, Kind.NOT_TRIGGERED, Kind.FITS_UPCOMING)
_FIELDS = {Blocker.NOT_STARTED: "nodeName", Blocker.GATE: "schedulingGates", Blocker.NO_SCHEDULER: "schedulerName"}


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


def ineligible(cause: Cause | None, pod_group: PodGroup, rules: PodRules) -> Detection:
    """The facts of the cause that `ineligibility` gave to these pods."""
    latest = pod_group.recent.latest
    match cause:
        case Cause.DAEMONSET_POD:
            return daemonset_pod(pod_group)
        case Cause.LOW_PRIORITY:
            return _low_priority(pod_group, rules, latest(Kind.EXPENDABLE))
        case Cause.AWAITING_PREEMPTION:
            return _awaiting_preemption(pod_group, latest(Kind.AWAITS_PREEMPTION))
        case Cause.TOO_NEW:
            return _too_new(pod_group, rules, latest(Kind.TOO_NEW))
    return _not_unschedulable(pod_group, pod_group.pods[0])


def ineligible_by_messages(pod_group: PodGroup) -> Detection | None:
    """For pods that are known only from messages and pasted rows. The autoscaler's last message decides."""
    partial, template = pod_group.context.partial, pod_group.pod_template
    rules = PodRules(partial.frame.cluster, partial.autoscaler.flags, partial.autoscaler.behaviour)
    if bound := next((pod for pod in pod_group.pods if pod.node_name), None):
        return _not_unschedulable(pod_group, bound)
    if not pod_group.said and (unseen := _not_marked_unschedulable(pod_group)):
        return replace(_not_unschedulable(pod_group, unseen), certainty=Certainty.LIKELY)
    if template.is_daemon or (may_have_unseen_owner(pod_group) and shows_daemonset_signs(pod_group)):
        return daemonset_pod(pod_group)
    expendable, is_considered = pod_group.latest(Kind.EXPENDABLE), pod_group.latest(*_CONSIDERED)
    if expendable or (rules.is_expendable(template) and not is_considered):
        return _low_priority(pod_group, rules, expendable)
    preempting = _if_latest(pod_group, Kind.AWAITS_PREEMPTION)
    if (preempting and preempting.node) or any(pod.nominated_node for pod in pod_group.pods):
        return _awaiting_preemption(pod_group, preempting)
    consuming = _if_latest(pod_group, Kind.CONSUMES_REQUEST)
    if pod_group.provisioning_request and (consuming or not is_considered):
        certainty = Certainty.CONFIRMED if consuming else Certainty.LIKELY
        request = pod_group.provisioning_request
        return ProvisioningRequestUnmet(certainty=certainty, evidence=evidence_of(consuming), request=request)
    too_new = _if_latest(pod_group, Kind.TOO_NEW, Kind.FITS_EXISTING)
    last = partial.autoscaler.latest(Kind.PLAN, Kind.SETTING_SIZE, Kind.TOO_NEW)
    return _too_new(pod_group, rules, too_new) if too_new and (last is None or last.kind is Kind.TOO_NEW) else None


def blocker_of(pod: Pod) -> tuple[Blocker, str]:
    """Why the autoscaler does not see the pod as unschedulable, and the name that goes with it."""
    spec, reason = pod.pod_template.spec, pod.scheduled.reason if pod.scheduled else ""
    if pod.node_name:
        return Blocker.NOT_STARTED, pod.node_name
    if spec.scheduling_gates or reason == "SchedulingGated":
        return Blocker.GATE, ", ".join(gate.name for gate in spec.scheduling_gates) or reason
    if pod.deleted:
        return Blocker.DELETION, ""
    if pod.is_unschedulable:
        return Blocker.SCHEDULER_NOT_ALLOWED, spec.scheduler_name
    if reason not in ("", "Unprocessed"):
        return Blocker.SCHEDULER_REASON, reason
    return Blocker.NO_SCHEDULER, spec.scheduler_name


def _if_latest(pod_group: PodGroup, kind: Kind, *superseding: Kind) -> Message | None:
    said = pod_group.latest(kind, *superseding, *_CONSIDERED)
    return said if said and said.kind is kind else None


def _not_marked_unschedulable(pod_group: PodGroup) -> Pod | None:
    """A pasted pod that no scheduler has rejected, with all that the paste shows of its spec."""
    spec, conditions = pod_group.spec, {pod.scheduled.reason: pod.scheduled for pod in pod_group.pods if pod.scheduled}
    waiting = next((conditions[key] for key in ("SchedulingGated", "", "Unprocessed") if key in conditions), None)
    is_elsewhere = spec.scheduler_name != "default-scheduler" and "Unschedulable" not in conditions
    if waiting or spec.scheduling_gates or is_elsewhere:
        return Pod("", pod_group.pod_template, scheduled=waiting)
    return None


def _not_unschedulable(pod_group: PodGroup, pod: Pod) -> Detection:
    blocker, name = blocker_of(pod)
    if pod.node_name and pod_group.context.frame.is_partial and (failure := start_failure(pod_group)):
        blocker, evidence = failure
    else:
        evidence = _field(pod_group, _FIELDS[blocker], name) if blocker in _FIELDS else ()
    return NotUnschedulable(certainty=Certainty.CONFIRMED, evidence=evidence, blocker=blocker, name=name)


def _low_priority(pod_group: PodGroup, rules: PodRules, said: Message | None) -> Detection:
    priority = said.count if said and said.count is not None else rules.priority(pod_group.pod_template)
    is_known = pod_group.context.partial.autoscaler.flags.known or said is not None
    return LowPriority(
        certainty=Certainty.CONFIRMED if is_known else Certainty.LIKELY,
        evidence=evidence_of(said) or _field(pod_group, "priority", priority),
        priority=priority or 0,
        cutoff=said.limit if said and said.limit is not None else rules.cutoff,
        is_cutoff_known=is_known,
    )


def _awaiting_preemption(pod_group: PodGroup, said: Message | None) -> Detection:
    nominated = {pod.nominated_node for pod in pod_group.pods if pod.nominated_node}
    nodes = tuple(sorted(nominated or filter(None, [said.node if said else None])))
    evidence = evidence_of(said) or _field(pod_group, "nominatedNodeName", nodes[0])
    return AwaitingPreemption(certainty=Certainty.CONFIRMED, evidence=evidence, nodes=nodes)


def _too_new(pod_group: PodGroup, rules: PodRules, said: Message | None) -> Detection:
    delay = rules.delay(pod_group.pod_template)
    until = min((pod.created + delay for pod in pod_group.pods if pod.created and delay), default=None)
    return TooNew(certainty=Certainty.CONFIRMED, evidence=evidence_of(said), delay=delay, until=until)


def _field(pod_group: PodGroup, name: str, value: object) -> tuple[Evidence, ...]:
    return (Evidence(source="paste" if pod_group.context.frame.is_partial else "cluster", text=f"{name}: {value}"),)
