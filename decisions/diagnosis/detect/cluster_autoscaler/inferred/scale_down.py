"""Why nodes stay, when they are known only by name."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from decisions.cluster.names import SCALE_DOWN_DISABLED
from decisions.cluster.times import duration_of
from decisions.cluster_autoscaler.messages.types import Block, Kind, Message
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.causes.min_size_reached import MinSizeReached
from decisions.diagnosis.causes.pod_not_safe_to_evict import PodNotSafeToEvict
from decisions.diagnosis.causes.scale_down_disabled import DisabledBy, ScaleDownDisabled
from decisions.diagnosis.causes.scale_down_pending import ScaleDownPending
from decisions.diagnosis.causes.scale_down_starved import ScaleDownStarved, StarvedBy, overdue_after
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.partial_cluster import PartialCluster
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.messages import NODE_MESSAGES, from_message
from decisions.diagnosis.detect.node_stay import NodeStay
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.fragments import node_name

_LEAVING = (Kind.REMOVING, Kind.REMOVED, Kind.BEING_DELETED)


def named_nodes(partial: PartialCluster) -> list[NodeStay]:
    autoscaler = partial.autoscaler
    last = {message.node or "": message for message in autoscaler.of_kind(Kind.UTILIZATION)}
    for message in _node_messages(partial):
        before = last.get(message.node or "")
        # A node whose removal failed is unneeded again in the next loop, and chosen again in a later one.
        if not (
            before and before.kind is Kind.SCALE_DOWN_FAILED and message.kind not in (Kind.BLOCKED_BY_POD, Kind.REMOVED)
        ):
            last[message.node or ""] = message
    restarted = _timers_restarted(partial)
    stays = [
        NodeStay(name or None, found, message.group)
        for name, message in last.items()
        if (name or len(last) == 1) and (found := _detect(message, name in restarted, partial))
    ]
    return [*stays, *{stay.name: stay for stay in _annotated(partial) if (stay.name or "") not in last}.values()]


def _node_messages(partial: PartialCluster) -> Iterator[Message]:
    named = {message.node for message in partial.autoscaler.messages if message.node}
    for message in partial.autoscaler.of_kind(*NODE_MESSAGES, *_LEAVING, Kind.SCALE_DOWN_FAILED, Kind.ERROR):
        # The errors of a failed removal are worded in many ways, and name the node somewhere inside.
        if not message.node and (
            message.kind is Kind.SCALE_DOWN_FAILED or message.text.startswith("Scale-down: couldn't")
        ):
            node = next((word for word in re.findall(r"[\w.-]+", message.text) if word in named), None)
            yield replace(message, kind=Kind.SCALE_DOWN_FAILED, node=node)
        elif message.kind is not Kind.ERROR:
            yield message


def _detect(message: Message, restarted: bool, partial: PartialCluster) -> Detection | None:
    flags = partial.autoscaler.flags
    if message.kind in _LEAVING:
        return None
    if message.kind in (Kind.UNNEEDED, Kind.REMOVABLE):
        return _unneeded(message, restarted, partial)
    if message.kind is Kind.UTILIZATION:
        is_high = (message.value or 0) > flags.number("scale-down-utilization-threshold")
        return from_message(message, flags) if is_high else None
    return replace(from_message(message, flags), certainty=Certainty.CONFIRMED)


def _unneeded(message: Message, restarted: bool, partial: PartialCluster) -> Detection:
    flags = partial.autoscaler.flags
    if not flags.enabled("scale-down-enabled"):
        return ScaleDownDisabled(by=DisabledBy.FLAG)
    waited, timer = duration_of(message.value or 0), flags.duration("scale-down-unneeded-time")
    cooldown = partial.autoscaler.latest(Kind.COOLDOWN, Kind.NO_COOLDOWN)
    in_cooldown = cooldown is not None and cooldown.kind is Kind.COOLDOWN
    if in_cooldown and waited > overdue_after(timer, flags.duration("scale-down-delay-after-add"), is_logged=True):
        return ScaleDownStarved(by=StarvedBy.COOLDOWN, waited=waited)
    if restarted:
        return ScaleDownStarved(by=StarvedBy.TIMER_RESET)
    return ScaleDownPending(
        certainty=Certainty.CONFIRMED, timer=timer, waited=waited, in_cooldown=in_cooldown and waited >= timer
    )


def _timers_restarted(partial: PartialCluster) -> set[str]:
    starts: dict[str, list[float]] = {}
    for message in partial.autoscaler.fresh:
        if message.kind is Kind.UNNEEDED and message.node and message.value is not None:
            starts.setdefault(message.node, []).append(message.value)
    restarts = max(
        (
            pod.process.status.restart_count
            for pod in partial.autoscaler.installation.pods
            if pod.process and pod.process.status
        ),
        default=0,
    )
    least = 1 if restarts > 2 or len(partial.autoscaler.of_kind(Kind.VERSION, Kind.FATAL)) else 2
    return {
        node for node, waits in starts.items() if sum(later < earlier for earlier, later in pairwise(waits)) >= least
    }


def _annotated(partial: PartialCluster) -> Iterator[NodeStay]:
    """From descriptions alone, which show a blocker but not that it is the only one."""
    for pod in partial.frame.fragments.pods:
        if pod.node_name and pod.pod_template.annotations.safe_to_evict == "false":
            yield NodeStay(
                node_name(pod.node_name), PodNotSafeToEvict(pod=pod.key, block=Block.NOT_SAFE_TO_EVICT, detail="false")
            )
    for node in partial.nodes:
        if node.metadata.annotations.get(SCALE_DOWN_DISABLED) == "true":
            yield NodeStay(node_name(node.name), ScaleDownDisabled(by=DisabledBy.ANNOTATION))


def whole_groups(partial: PartialCluster) -> list[NodeStay]:
    """For text that names no node."""
    autoscaler = partial.autoscaler
    if not autoscaler.flags.enabled("scale-down-enabled"):
        return [NodeStay(None, ScaleDownDisabled(by=DisabledBy.FLAG), is_every_node=True)]
    may_keep_empty = autoscaler.version is None or Change.THRESHOLD_IS_INCLUSIVE not in autoscaler.behaviour
    if may_keep_empty and autoscaler.flags.number("scale-down-utilization-threshold") == 0:
        certainty = Certainty.CONFIRMED if autoscaler.version else Certainty.POSSIBLE
        return [
            NodeStay(None, ScaleDownDisabled(certainty=certainty, by=DisabledBy.ZERO_THRESHOLD), is_every_node=True)
        ]
    return [
        NodeStay(
            None, MinSizeReached(certainty=Certainty.CONFIRMED, group=name, minimum=group.min), name, is_every_node=True
        )
        for name, group in (autoscaler.status.groups if autoscaler.status else {}).items()
        if group.min and group.target == group.min
    ]
