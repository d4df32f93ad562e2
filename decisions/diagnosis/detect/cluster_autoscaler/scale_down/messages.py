"""Reads the autoscaler's messages about a node, and compares them with the re-run."""

from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster_autoscaler.flags import Flags
from decisions.cluster_autoscaler.messages.types import Block, Kind, Message
from decisions.cluster_autoscaler.simulator.gpus import gpu_resources
from decisions.cluster_autoscaler.versions import NEWEST, Behaviour
from decisions.diagnosis.causes.min_size_reached import MinSizeReached
from decisions.diagnosis.causes.no_room_elsewhere import NoRoomElsewhere
from decisions.diagnosis.causes.not_autoscaled import NotAutoscaled
from decisions.diagnosis.causes.scale_down_disabled import DisabledBy, ScaleDownDisabled
from decisions.diagnosis.causes.scale_down_failed import FAILURE_HOLDS, ScaleDownFailed
from decisions.diagnosis.causes.scale_down_pending import ScaleDownPending
from decisions.diagnosis.causes.shared.node import AutoscalerDiffers, RerunDiffers
from decisions.diagnosis.causes.unknown import UnknownForNode
from decisions.diagnosis.causes.utilization_high import UtilizationHigh
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.blocking_pods import BLOCKING_PODS
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of

NODE_MESSAGES = (
    *(Kind.NOT_AUTOSCALED, Kind.AT_MINIMUM, Kind.SCALE_DOWN_DISABLED, Kind.UTILIZATION_HIGH),
    *(Kind.BLOCKED_BY_POD, Kind.NO_ROOM, Kind.REMOVABLE, Kind.UNNEEDED),
)
_SIMULATED = (Kind.BLOCKED_BY_POD, Kind.NO_ROOM)
_UNBLOCKED = (Cause.SCALE_DOWN_PENDING, Cause.SCALE_DOWN_STARVED, Cause.UNKNOWN)
_GPUS = gpu_resources(Behaviour(NEWEST))
_LINE_HOLDS = timedelta(minutes=1)


def from_message(message: Message, flags: Flags) -> Detection:
    """The cause that one message about a node gives."""
    pod = "/".join(filter(None, (message.namespace, message.pod))) or None
    match message.kind:
        case Kind.NOT_AUTOSCALED:
            return NotAutoscaled()
        case Kind.AT_MINIMUM:
            return MinSizeReached()
        case Kind.SCALE_DOWN_DISABLED:
            return ScaleDownDisabled(by=DisabledBy.ANNOTATION)
        case Kind.UTILIZATION_HIGH | Kind.UTILIZATION:
            return UtilizationHigh(resource=message.resource, share=message.value, is_gpu=message.resource in _GPUS)
        case Kind.BLOCKED_BY_POD if message.code and message.code in BLOCKING_PODS:
            return BLOCKING_PODS[message.code](pod=pod, block=Block(message.code))
        case Kind.NO_ROOM:
            return NoRoomElsewhere(pod=pod)
        case Kind.SCALE_DOWN_FAILED:
            return ScaleDownFailed(error=message.detail or message.text, evidence=evidence_of(message))
        case Kind.REMOVABLE | Kind.UNNEEDED:
            return ScaleDownPending(timer=flags.duration("scale-down-unneeded-time"))
    return UnknownForNode(pod=pod, message=message.detail or message.text)


def last_message(node: str, context: AnalysisContext) -> Message | None:
    """A failed simulation is not repeated for some minutes; the rest is logged in every loop."""
    messages = context.autoscaler.about_node(node, *NODE_MESSAGES)
    if not messages:
        return None
    last = messages[-1]
    flag = "unremovable-node-recheck-timeout" if last.kind in _SIMULATED else "scan-interval"
    holds = _LINE_HOLDS + context.autoscaler.flags.duration(flag)
    return None if context.frame.timed and context.is_older(last.at, holds) else last


def reconciled(node: str, found: Detection, message: Message | None, context: AnalysisContext) -> Detection:
    """Chooses between the re-run's cause and the autoscaler's."""
    flags = context.autoscaler.flags
    failures = context.autoscaler.about_node(node, Kind.SCALE_DOWN_FAILED) if found.cause in _UNBLOCKED else []
    if failures and not context.is_older(failures[-1].at, FAILURE_HOLDS):
        return from_message(failures[-1], flags)
    if message is None:
        return found
    logged = from_message(message, flags)
    if logged.cause is found.cause:
        return replace(found, certainty=Certainty.CONFIRMED)
    if logged.cause is Cause.SCALE_DOWN_PENDING and found.cause in (*_UNBLOCKED, Cause.MIN_SIZE_REACHED):
        return found
    if _is_outdated(message, found, node, context):
        return found
    # The autoscaler knows better where the re-run finds no blocker or lacks the flags. Otherwise the re-run is newer.
    if found.cause in _UNBLOCKED or found.cause is Cause.NO_ROOM_ELSEWHERE or not flags.known:
        return replace(logged.qualified(RerunDiffers(found.cause)), certainty=Certainty.LIKELY)
    return found.qualified(AutoscalerDiffers(logged.cause), Certainty.LIKELY)


def _is_outdated(message: Message, found: Detection, node: str, context: AnalysisContext) -> bool:
    if message.kind is Kind.NOT_AUTOSCALED:
        # The autoscaler reads the cloud once a minute, and knows no new node until then.
        return not context.is_older(context.cluster.nodes[node].metadata.creation_timestamp, 2 * _LINE_HOLDS)
    if message.kind in _SIMULATED:
        return found.cause is Cause.UTILIZATION_HIGH and context.autoscaler.flags.known
    loop = context.autoscaler.latest(Kind.LOOP)
    return bool(loop and loop.at and message.at and message.at < loop.at)
