"""Tries the detectors in order, for pods that the autoscaler considers."""

from collections.abc import Sequence
from datetime import timedelta

from decisions.cluster_autoscaler.messages.types import Kind, short_name
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.inferred.workloads import judge_listed
from decisions.diagnosis.detect.cluster_autoscaler.pending import oversized_template, transient, upcoming
from decisions.diagnosis.detect.cluster_autoscaler.pending.limits import all_blocked, at_cluster_limit
from decisions.diagnosis.detect.cluster_autoscaler.pending.no_fit import no_template_fits
from decisions.diagnosis.detect.cluster_autoscaler.pending.no_scale_up import declined
from decisions.diagnosis.detect.cluster_autoscaler.pending.not_modelled import by_autoscalers_answer
from decisions.diagnosis.detect.cluster_autoscaler.pending.provisioning_request import request_unmet
from decisions.diagnosis.detect.cluster_autoscaler.pending.state_timers import StateTimers
from decisions.diagnosis.detection import Detection, behind

_LINE_HOLDS = timedelta(minutes=1)


def judge(
    pod_group: PodGroup, health: Detection | None, competing_pods: Sequence[PodGroup], timers: StateTimers
) -> tuple[Detection, str | None]:
    """Returns the cause and the nearest group. A fault of the autoscaler itself comes first."""
    found, nearest = _as_if_healthy(pod_group, competing_pods, timers)
    # Pods that fit a real or an upcoming node are set aside before the autoscaler looks at their request.
    if pod_group.provisioning_request and pod_group.node_info is None:
        found = request_unmet(pod_group, found)
    else:
        found = by_autoscalers_answer(pod_group, found)
    context = pod_group.context
    has_no_rerun = not context.was_rerun and pod_group.pods[0].is_unschedulable
    if context.frame.is_partial and (has_no_rerun or found.cause is Cause.UNKNOWN):
        return judge_listed(pod_group, health) or found, nearest
    is_arriving = pod_group.node_info is not None and found.cause is Cause.SCALE_UP_IN_PROGRESS
    if health is None or (is_arriving and pod_group.node_info and pod_group.node_info.is_real):
        return found, nearest
    return behind(health, found), nearest


def _as_if_healthy(
    pod_group: PodGroup, competing_pods: Sequence[PodGroup], timers: StateTimers
) -> tuple[Detection, str | None]:
    context, node_info, recent = pod_group.context, pod_group.node_info, pod_group.recent
    if node_info and node_info.is_real:
        return upcoming.on_real_node(
            pod_group, node_info.name, upcoming.is_settled(node_info, context), timers
        ), node_info.group
    if recent.outcome and recent.outcome.kind is Kind.FITS_EXISTING and recent.outcome.repeats > 1:
        node = context.simulation.snapshot.node_infos.get(recent.outcome.node or "")
        if node and upcoming.is_settled(node, context) and not context.is_older(recent.outcome.at, _LINE_HOLDS):
            return upcoming.on_real_node(pod_group, node.name, True, timers), node.group
    upcoming_group = node_info.group if node_info else None
    if awaited := context.simulation.groups[upcoming_group] if upcoming_group else _awaited_group(pod_group):
        return upcoming.on_upcoming_node(pod_group, awaited), awaited.name
    fitting = [group for group in pod_group.fitting if group.managed is not False]
    if growable := [group for group in fitting if pod_group.blocked[group.name] is None]:
        return _can_grow(pod_group, growable, timers), growable[0].name
    if found := (
        transient.behind_ending_pod(pod_group)
        or transient.on_starting_node(pod_group)
        or transient.on_uncertain_template(pod_group)
    ):
        return found, None
    if fitting:
        return all_blocked(pod_group, fitting, competing_pods), fitting[0].name
    if found := oversized_template.did_not_fit(pod_group):
        return found, found.subject
    return _failed_group(pod_group) or no_template_fits(pod_group)


def _can_grow(pod_group: PodGroup, groups: list[NodeGroup], timers: StateTimers) -> Detection:
    context = pod_group.context
    doomed = [oversized_template.will_not_fit(pod_group, group) for group in groups]
    if all(doomed) and doomed[0]:
        return doomed[0]
    halt = context.autoscaler.latest(Kind.MAX_NODES_TOTAL)
    if halt and not context.autoscaler.flags.known and not context.is_older(halt.at, upcoming.LONG_SILENCE):
        return at_cluster_limit(pod_group, groups, ())
    if decline := pod_group.recent.decline:
        return declined(pod_group, groups, decline, timers)
    return upcoming.about_to_grow(pod_group, groups, timers)


def _awaited_group(pod_group: PodGroup) -> NodeGroup | None:
    """The group whose upcoming node the autoscaler counts on, where the re-run may have copied another or none."""
    said = pod_group.recent.outcome
    if said is None or said.kind not in (Kind.FITS_UPCOMING, Kind.TRIGGERED):
        return None
    names = {short_name(name) for name in (said.group or "", *(step.group for step in said.plan))}
    for group in pod_group.context.simulation.groups.values():
        is_uncertain = group.template is None or bool(group.variants) or len(group.zones) > 1
        is_uncertain |= bool(pod_group.not_modelled or pod_group.spec.resource_claims)
        is_coming = group.upcoming or (
            group.target is None and not pod_group.context.is_older(said.at, upcoming.LONG_SILENCE)
        )
        if short_name(group.name) in names and is_coming and (is_uncertain or group.target is None):
            return group
    return None


def _failed_group(pod_group: PodGroup) -> tuple[Detection, str] | None:
    """A group with no known template that the pods are known to fit, since they made it grow, and that then failed."""
    context = pod_group.context
    tried = {short_name(step.group) for trigger in pod_group.recent.triggers for step in trigger.plan}
    for name, fault in context.faults.items():
        if short_name(name) in tried and context.simulation.groups[name].template is None:
            return fault, name
    return None
