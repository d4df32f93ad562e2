"""Detects causes for pods that fit an existing node, an upcoming node, or a group that can grow."""

from collections.abc import Sequence
from datetime import timedelta

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import ready_since
from decisions.diagnosis.causes.scale_up_in_progress import ScaleUpInProgress, Stage
from decisions.diagnosis.causes.scheduler_disagrees import SchedulerDisagrees
from decisions.diagnosis.causes.unknown import FitsWithoutScaleUp
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext, known_nodes
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.group_faults import missing_nodes
from decisions.diagnosis.detect.cluster_autoscaler.pending.oversized_template import will_not_fit
from decisions.diagnosis.detect.cluster_autoscaler.pending.state_timers import StateTimers
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of
from decisions.scheduler.node_info import NodeInfo

# The scheduler retries a pod at least every five minutes, and within seconds of a change.
_NODE_SETTLES = timedelta(minutes=3)
GRACE_PERIOD = timedelta(minutes=2)
LONG_SILENCE = timedelta(minutes=6)


def is_settled(node_info: NodeInfo, context: AnalysisContext) -> bool:
    if not node_info.is_real:
        return False
    times = filter(None, (ready_since(node_info.node), node_info.node.metadata.creation_timestamp))
    newest = max(times, default=None)
    return newest is None or context.is_older(newest, _NODE_SETTLES)


def on_upcoming_node(pod_group: PodGroup, group: NodeGroup) -> Detection:
    context = pod_group.context
    fault = (
        context.faults.get(group.name)
        or missing_nodes(group.name, known_nodes(group, context.frame), context.frame, context.autoscaler)
        or will_not_fit(pod_group, group)
    )
    if fault:
        return fault
    said = pod_group.recent.latest(Kind.FITS_UPCOMING, Kind.TRIGGERED)
    request = next(reversed(context.autoscaler.about_group(group.name, Kind.SETTING_SIZE, Kind.TRIGGERED)), None)
    requested_at = request.at if request else None
    return ScaleUpInProgress(
        certainty=Certainty.CONFIRMED if said and pod_group.node_info else Certainty.LIKELY,
        evidence=evidence_of(said),
        stage=Stage.REQUESTED,
        groups=(group.name,),
        upcoming=max(group.upcoming, 1),
        requested_at=requested_at,
        deadline=requested_at + context.autoscaler.flags.duration("max-node-provision-time") if requested_at else None,
    )


def on_real_node(pod_group: PodGroup, node: str, settled: bool, timers: StateTimers) -> Detection:
    context, said = pod_group.context, pod_group.recent.latest(Kind.FITS_EXISTING)
    # In a busy queue some pod always has room for a moment. Only the same pod and the same room point to a fault.
    state = f"room:{pod_group.pods[0].name}:{node}"
    lasted = timers.lasted(pod_group, state, said.first_said if said else None) if settled else timedelta()
    is_old = settled and timers.is_first_sight(pod_group) and context.is_older(pod_group.since, LONG_SILENCE)
    certainty = Certainty.CONFIRMED if said and pod_group.node_info else Certainty.LIKELY
    if lasted < GRACE_PERIOD:
        if not is_old:
            return ScaleUpInProgress(evidence=evidence_of(said), stage=Stage.HAS_ROOM, nodes=(node,))
        timers.lasted(pod_group, state, pod_group.since)
        certainty = Certainty.POSSIBLE
    return SchedulerDisagrees(
        certainty=certainty,
        evidence=evidence_of(said),
        node=node,
        is_logged=said is not None,
        not_modelled=pod_group.not_modelled,
    )


def about_to_grow(pod_group: PodGroup, groups: Sequence[NodeGroup], timers: StateTimers) -> Detection:
    """The pods fit groups that can grow, and the autoscaler has not declined them."""
    context, names = pod_group.context, tuple(group.name for group in groups)
    request = context.autoscaler.latest(Kind.SETTING_SIZE, Kind.PLAN, Kind.TRIGGERED)
    # The autoscaler grows one group in each loop, so pods may queue behind other scale-ups.
    is_busy = request is not None and not context.is_older(request.at, GRACE_PERIOD)
    lasted = timedelta() if is_busy else timers.lasted(pod_group, "can grow", pod_group.since)
    is_managed = any(group.managed for group in groups)
    if (is_managed or is_busy) and lasted < LONG_SILENCE:
        return ScaleUpInProgress(stage=Stage.NEXT_LOOP, groups=names)
    if lasted < GRACE_PERIOD:
        return ScaleUpInProgress(certainty=Certainty.POSSIBLE, stage=Stage.AUTOSCALER_UNSEEN, groups=names)
    unseen = (Cause.AUTOSCALER_DOWN, Cause.GROUP_NOT_DISCOVERED, Cause.MAX_SIZE_REACHED)
    suspects = (Cause.AUTOSCALER_DISAGREES, Cause.AUTOSCALER_ERROR) if is_managed else unseen
    return FitsWithoutScaleUp(suspects=suspects, groups=names, is_managed=is_managed, unanswered_for=lasted)
