"""Why nodes stay, when they are known only by name."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise

from msgspec.structs import replace

from decisions.cluster.names import SCALE_DOWN_DISABLED
from decisions.cluster_autoscaler.messages.types import Block, Kind, Message
from decisions.diagnosis.analysis import NodeReport
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.partial_cluster import PartialCluster
from decisions.diagnosis.words import gist, span

_SAFE = "annotate the pod with cluster-autoscaler.kubernetes.io/safe-to-evict=true"
_BLOCKS: dict[str | None, tuple[Cause, str, str]] = {
    Block.NOT_REPLICATED: (
        Cause.POD_NOT_REPLICATED,
        "has no controller that would replace it",
        f"Give it one, or {_SAFE}.",
    ),
    Block.CONTROLLER_MISSING: (Cause.POD_NOT_REPLICATED, "has a controller that cannot be found", "Delete the pod."),
    Block.MIN_REPLICAS: (
        Cause.POD_NOT_REPLICATED,
        "has too few replicas",
        "Add replicas, or lower --min-replica-count.",
    ),
    Block.LOCAL_STORAGE: (Cause.POD_LOCAL_STORAGE, "uses emptyDir or hostPath", f"If that data can be lost, {_SAFE}."),
    Block.NOT_SAFE_TO_EVICT: (
        Cause.POD_NOT_SAFE_TO_EVICT,
        "is annotated as not safe to evict",
        "Remove the annotation, or wait for the pod to end.",
    ),
    Block.KUBE_SYSTEM: (
        Cause.POD_KUBE_SYSTEM,
        "is a system pod with no disruption budget",
        "Give it a PodDisruptionBudget.",
    ),
    Block.DISRUPTION_BUDGET: (
        Cause.POD_DISRUPTION_BUDGET,
        "has a budget that allows no disruption",
        "Add a replica, or loosen the budget.",
    ),
}
_PLAIN: dict[Kind, tuple[Cause, str, str]] = {
    Kind.NOT_AUTOSCALED: (
        Cause.NOT_AUTOSCALED,
        "It is in no group that the autoscaler manages.",
        "If it should be, check its group's discovery tags and its provider id.",
    ),
    Kind.AT_MINIMUM: (Cause.MIN_SIZE_REACHED, "Its group, or the cluster, is at its minimum.", "Lower that minimum."),
    Kind.SCALE_DOWN_DISABLED: (
        Cause.SCALE_DOWN_DISABLED,
        "Scale-down is disabled for it.",
        f"Remove its annotation {SCALE_DOWN_DISABLED}.",
    ),
    Kind.NO_ROOM: (
        Cause.NO_ROOM_ELSEWHERE,
        "Its pods fit on no other node.",
        "Look at their requests, selectors, affinity and volumes.",
    ),
}
_LEAVING = (Kind.REMOVING, Kind.REMOVED, Kind.BEING_DELETED)
_TELLING = (
    *_PLAIN,
    *_LEAVING,
    Kind.BLOCKED_BY_POD,
    Kind.UTILIZATION_HIGH,
    Kind.UNNEEDED,
    Kind.REMOVABLE,
    Kind.SCALE_DOWN_FAILED,
)
_Reason = tuple[Cause, str, str | None]


def node_reports(partial: PartialCluster) -> list[NodeReport]:
    autoscaler = partial.autoscaler
    last = {said.node or "": said for said in autoscaler.of_kind(Kind.UTILIZATION)}
    for said in _telling(partial):
        before = last.get(said.node or "")
        # A node whose removal failed is unneeded again in the next loop, and chosen again in a later one.
        if not (
            before and before.kind is Kind.SCALE_DOWN_FAILED and said.kind not in (Kind.BLOCKED_BY_POD, Kind.REMOVED)
        ):
            last[said.node or ""] = said
    restarted = _timers_restarted(partial)
    reports = [_report(name, said, name in restarted, partial) for name, said in last.items() if name or len(last) == 1]
    found = {report.name: report for report in reports if report}
    return [*found.values(), *{report.name: report for report in _shown(partial) if report.name not in last}.values()]


def _telling(partial: PartialCluster) -> Iterator[Message]:
    named = {said.node for said in partial.autoscaler.messages if said.node}
    for said in partial.autoscaler.of_kind(*_TELLING, Kind.ERROR):
        # The errors of a failed removal are worded in many ways, and name the node somewhere inside.
        if not said.node and (said.kind is Kind.SCALE_DOWN_FAILED or said.text.startswith("Scale-down: couldn't")):
            node = next((word for word in re.findall(r"[\w.-]+", said.text) if word in named), None)
            yield replace(said, kind=Kind.SCALE_DOWN_FAILED, node=node)
        elif said.kind is not Kind.ERROR:
            yield said


def _report(name: str, said: Message, restarted: bool, partial: PartialCluster) -> NodeReport | None:
    reason = _reason(said, restarted, partial)
    if reason is None:
        return None
    cause, summary, fix = reason
    pod = "/".join(filter(None, (said.namespace, said.pod))) or None
    is_inferred = cause is Cause.SCALE_DOWN_STARVED or said.kind is Kind.UTILIZATION
    certainty = Certainty.LIKELY if is_inferred else Certainty.CONFIRMED
    return NodeReport(
        name=name or "(unnamed)", group=said.group, stays=cause, summary=summary, certainty=certainty, pod=pod, fix=fix
    )


def _reason(said: Message, restarted: bool, partial: PartialCluster) -> _Reason | None:
    flags = partial.autoscaler.flags
    if said.kind in _PLAIN:
        return _PLAIN[said.kind]
    if said.kind is Kind.BLOCKED_BY_POD:
        unknown = (Cause.UNKNOWN, f"keeps it: {gist(said.detail or said.text).rstrip('.')}", None)
        cause, why, fix = _BLOCKS.get(said.code, unknown)
        return cause, f"{'/'.join(filter(None, (said.namespace, said.pod))) or 'A pod'} {why}.", fix
    if said.kind is Kind.SCALE_DOWN_FAILED:
        return (
            Cause.SCALE_DOWN_FAILED,
            f"It was chosen, but its removal failed: {gist(said.text)}",
            "Correct what the error names.",
        )
    if said.kind in (Kind.UNNEEDED, Kind.REMOVABLE):
        return _unneeded(said, restarted, partial)
    threshold = flags.number("scale-down-utilization-threshold")
    if said.kind is Kind.UTILIZATION_HIGH or (said.kind is Kind.UTILIZATION and (said.value or 0) > threshold):
        share = f"{said.value or 0:.0%} of its {said.resource or 'CPU or memory'} is requested"
        fix = "Lower the pods' requests to what they use, or raise --scale-down-utilization-threshold."
        return Cause.UTILIZATION_HIGH, f"{share}, which is above the threshold. Requests count, not use.", fix
    return None


def _unneeded(said: Message, restarted: bool, partial: PartialCluster) -> _Reason:
    autoscaler, flags = partial.autoscaler, partial.autoscaler.flags
    waited, timer = timedelta(seconds=min(said.value or 0, 1e9)), flags.duration("scale-down-unneeded-time")
    cooldown = autoscaler.latest(Kind.COOLDOWN, Kind.NO_COOLDOWN)
    cooling = cooldown is not None and cooldown.kind is Kind.COOLDOWN
    if not flags.enabled("scale-down-enabled"):
        return Cause.SCALE_DOWN_DISABLED, "It is unneeded, but --scale-down-enabled is false.", "Remove that flag."
    if cooling and waited > timer + flags.duration("scale-down-delay-after-add"):
        why = "new scale-ups or pending pods keep the whole cluster in cooldown"
        fix = "Shorten --scale-down-delay-after-add, or set --scale-down-delay-type-local."
        return Cause.SCALE_DOWN_STARVED, f"It has been unneeded for {span(waited)}, but {why}.", fix
    if restarted:
        fix = "Stop the restarts or short-lived pods that reset it, or shorten --scale-down-unneeded-time."
        return Cause.SCALE_DOWN_STARVED, "It is unneeded, but its timer starts again before it runs out.", fix
    so_far = f" for {span(waited)}" if waited else ""
    until = (
        "the cooldown after a scale-up"
        if cooling and waited >= timer
        else f"its timer ({span(timer)}{'' if flags.known else ' by default'})"
    )
    return Cause.SCALE_DOWN_PENDING, f"It has been unneeded{so_far}, and waits for {until}.", None


def _timers_restarted(partial: PartialCluster) -> set[str]:
    starts: dict[str, list[float]] = {}
    for said in partial.autoscaler.fresh:
        if said.kind is Kind.UNNEEDED and said.node and said.value is not None:
            starts.setdefault(said.node, []).append(said.value)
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


def _shown(partial: PartialCluster) -> Iterator[NodeReport]:
    """From descriptions alone, which show a blocker but not that it is the only one."""
    for pod in partial.frame.fragments.pods:
        if pod.node_name and pod.pod_template.annotations.safe_to_evict == "false":
            cause, why, fix = _BLOCKS[Block.NOT_SAFE_TO_EVICT]
            summary = f"{pod.key} {why}."
            yield NodeReport(
                name=pod.node_name, stays=cause, summary=summary, certainty=Certainty.LIKELY, pod=pod.key, fix=fix
            )
    for node in partial.nodes:
        cause, summary, fix = _PLAIN[Kind.SCALE_DOWN_DISABLED]
        if node.metadata.annotations.get(SCALE_DOWN_DISABLED) == "true":
            yield NodeReport(name=node.name, stays=cause, summary=summary, certainty=Certainty.CONFIRMED, fix=fix)


def whole_group_reports(partial: PartialCluster) -> list[NodeReport]:
    """For text that names no node."""
    autoscaler = partial.autoscaler
    if not autoscaler.flags.enabled("scale-down-enabled"):
        summary, fix = "--scale-down-enabled is false.", "Remove that flag."
        return [
            NodeReport(
                name="(every node)",
                stays=Cause.SCALE_DOWN_DISABLED,
                summary=summary,
                certainty=Certainty.CONFIRMED,
                fix=fix,
            )
        ]
    cause, _, fix = _PLAIN[Kind.AT_MINIMUM]
    return [
        NodeReport(
            name=f"(nodes of {name})",
            group=name,
            stays=cause,
            certainty=Certainty.CONFIRMED,
            fix=fix,
            summary=f"The group is at its minimum of {group.min}.",
        )
        for name, group in (autoscaler.status.groups if autoscaler.status else {}).items()
        if group.min and group.target == group.min
    ]
