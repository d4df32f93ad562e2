"""The pods fit a node that exists, is coming, or can be asked for. Is it really on its way?"""

from collections.abc import Sequence
from datetime import timedelta
from shlex import join

from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import ready_since
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext, known_nodes
from decisions.diagnosis.detect.group_faults import missing_nodes
from decisions.diagnosis.detect.group_faults.commands import Commands
from decisions.diagnosis.detect.pending.oversized_template import will_not_fit
from decisions.diagnosis.detect.pending.state_timers import StateTimers
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Fix, Waiting
from decisions.diagnosis.words import clock_time, counted, evidence_of, listed, span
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
    deadline = (
        request.at + context.autoscaler.flags.duration("max-node-provision-time") if request and request.at else None
    )
    asked = f", asked for at {clock_time(request.at)}" if request and request.at else ""
    count = max(group.upcoming, 1)
    return in_progress(
        f"{counted(count, 'node')} of {group.name} {'is' if count == 1 else 'are'} on the way{asked}.",
        Certainty.CONFIRMED if said and pod_group.node_info else Certainty.LIKELY,
        said,
        Waiting(
            helps=True,
            until=deadline,
            summary="Nodes usually take a few minutes. The autoscaler gives up at its provision time.",
        ),
    )


def on_real_node(pod_group: PodGroup, node: str, settled: bool, timers: StateTimers) -> Detection:
    context, said = pod_group.context, pod_group.recent.latest(Kind.FITS_EXISTING)
    # In a busy queue some pod always has room for a moment. Only the same pod and the same room are a doubt.
    state = f"room:{pod_group.pods[0].name}:{node}"
    lasted = timers.lasted(pod_group, state, said.first_said if said else None) if settled else timedelta()
    is_old = settled and timers.is_first_sight(pod_group) and context.is_older(pod_group.since, LONG_SILENCE)
    if lasted < GRACE_PERIOD and not is_old:
        summary = (
            f"It fits {node}, {'which has room' if settled else 'which has just joined'}. The scheduler has "
            "yet to place it."
        )
        return in_progress(summary, Certainty.LIKELY, said)
    pod = pod_group.pods[0]
    summary = (
        f"{'The autoscaler sees' if said else 'The re-run finds'} room for it on {node}, so no node is added, yet "
        "the scheduler refuses it."
    )
    if lasted < GRACE_PERIOD:
        timers.lasted(pod_group, state, pod_group.since)
        summary += " This assumes that the room did not open a moment ago."
    summary += f" It uses {listed(list(pod_group.not_modelled))}, which may be why." if pod_group.not_modelled else ""
    return Unconverted(
        cause=Cause.SCHEDULER_DISAGREES,
        certainty=Certainty.POSSIBLE
        if lasted < GRACE_PERIOD
        else Certainty.CONFIRMED
        if said and pod_group.node_info
        else Certainty.LIKELY,
        summary=summary,
        evidence=evidence_of(said),
        fixes=(
            Fix(
                summary="Read the scheduler's reason. Look for volume attach limits, a custom scheduler or "
                "a version gap.",
                when="check",
                command=join(["kubectl", "-n", pod.namespace, "describe", "pod", pod.name]),
            ),
            Fix(
                summary=f"Cordon {node}, so that the autoscaler stops counting on it.",
                when="now",
                command=join(["kubectl", "cordon", node]),
            ),
        ),
        waiting=Waiting(helps=False, summary="Each side waits for the other."),
    )


def about_to_grow(pod_group: PodGroup, groups: Sequence[NodeGroup], timers: StateTimers) -> Detection:
    """The pods fit groups that can grow, and the autoscaler has not declined them."""
    context, names = pod_group.context, listed([group.name for group in groups])
    request = context.autoscaler.latest(Kind.SETTING_SIZE, Kind.PLAN, Kind.TRIGGERED)
    # It takes one group in each loop, so pods may queue behind other scale-ups.
    is_busy = request is not None and not context.is_older(request.at, GRACE_PERIOD)
    lasted = timedelta() if is_busy else timers.lasted(pod_group, "can grow", pod_group.since)
    is_managed = any(group.managed for group in groups)
    if (is_managed or is_busy) and lasted < LONG_SILENCE:
        summary = f"It fits {names}, which can grow. The autoscaler should ask for a node in one of its next loops."
        return in_progress(summary, Certainty.LIKELY, None)
    if lasted < GRACE_PERIOD:
        summary = f"It fits {names}. Nothing shows that a node was asked for; this assumes that an autoscaler will."
        return in_progress(summary, Certainty.POSSIBLE, None)
    commands = Commands(context.frame, context.autoscaler)
    unseen = (Cause.AUTOSCALER_DOWN, Cause.GROUP_NOT_DISCOVERED, Cause.MAX_SIZE_REACHED)
    return Unconverted(
        cause=Cause.UNKNOWN,
        certainty=Certainty.POSSIBLE,
        summary=f"It fits {names}, yet it has waited {span(lasted)} and nothing shows what the autoscaler made of it.",
        suspects=(Cause.AUTOSCALER_DISAGREES, Cause.AUTOSCALER_ERROR) if is_managed else unseen,
        fixes=(
            Fix(summary="Read the autoscaler's log.", when="check", command=commands.log())
            if is_managed
            else Fix(summary="Add the autoscaler's status to the evidence.", when="check", command=commands.status()),
        ),
    )


def in_progress(summary: str, certainty: Certainty, said: Message | None, waiting: Waiting | None = None) -> Detection:
    return Unconverted(
        cause=Cause.SCALE_UP_IN_PROGRESS,
        certainty=certainty,
        summary=summary,
        evidence=evidence_of(said),
        waiting=waiting or Waiting(helps=True, summary="Nothing needs doing."),
    )
