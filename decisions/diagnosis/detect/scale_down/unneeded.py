"""A node that nothing holds: when it goes, or why it still has not."""

from datetime import datetime, timedelta

from decisions.cluster.names import DELETION_CANDIDATE_TAINT
from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.utilization import group_option
from decisions.cluster_autoscaler.times import from_epoch, newest, parse_duration
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.scale_down.stay import Stay
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import clock_time, span

_LEAST_OVERDUE = timedelta(minutes=30)


def marked_unneeded(node: Node, context: AnalysisContext) -> datetime | None:
    """When the autoscaler's own timer started, by its log or its taint."""
    said = context.autoscaler.about_node(node.name, Kind.UNNEEDED)
    if said and said[-1].at and said[-1].value is not None and not context.is_older(said[-1].at, timedelta(minutes=2)):
        return (said[-1].at - timedelta(seconds=said[-1].value)).replace(microsecond=0)
    value = next((taint.value for taint in node.spec.taints if taint.key == DELETION_CANDIDATE_TAINT), "")
    return from_epoch(float(value)) if value.isdecimal() else None


def waiting_to_go(
    node: Node, group: NodeGroup, since: datetime | None, health: Detection | None, context: AnalysisContext
) -> Stay:
    """`since` is the earliest that anyone found it unneeded."""
    if health:
        return Stay(health.cause, f"Nothing holds it, but the autoscaler cannot act: {health.cause.label.lower()}.")
    autoscaler = context.autoscaler
    flag = (
        "scale-down-unready-time"
        if context.simulation.readiness[node.name] is Readiness.UNREADY
        else "scale-down-unneeded-time"
    )
    timer = parse_duration(group_option(group, flag) or "") or autoscaler.flags.duration(flag)
    cooldown = autoscaler.flags.duration("scale-down-delay-after-add")
    is_local = autoscaler.flags.enabled("scale-down-delay-type-local")
    growths = (
        autoscaler.about_group(group.name, Kind.SETTING_SIZE) if is_local else autoscaler.of_kind(Kind.SETTING_SIZE)
    )
    grown = growths[-1].at if growths else None
    marked = marked_unneeded(node, context)
    grace = max(2 * (timer + cooldown), _LEAST_OVERDUE)
    if context.is_older(since, grace):
        return _overdue(context, grace, cooldown if grown and not context.is_older(grown, cooldown) else None, timer)
    if marked is None:
        assumes = (
            "" if group.min is not None else f" This assumes that {group.name} is autoscaled and above its minimum."
        )
        return Stay(
            Cause.SCALE_DOWN_PENDING,
            f"Its pods fit elsewhere, so it can go after {span(timer)} unneeded.{assumes}",
            certainty=Certainty.POSSIBLE if assumes else Certainty.LIKELY,
        )
    due = newest(marked + timer, grown + cooldown if grown else None) or marked
    why = "the cooldown after a scale-up" if due > marked + timer else "its timer"
    return Stay(
        Cause.SCALE_DOWN_PENDING,
        f"It is unneeded, and can go at {clock_time(due)}, when {why} ends.",
        certainty=Certainty.CONFIRMED,
    )


def _overdue(context: AnalysisContext, grace: timedelta, cooldown: timedelta | None, timer: timedelta) -> Stay:
    unneeded = f"It has been unneeded for over {span(grace)}"
    if cooldown:
        return Stay(
            Cause.SCALE_DOWN_STARVED,
            f"{unneeded}, but each scale-up starts the cooldown of {span(cooldown)} again.",
            "Set --scale-down-delay-type-local, or shorten --scale-down-delay-after-add.",
        )
    lease = context.autoscaler.installation.lease
    if lease and lease.spec.acquire_time and not context.is_older(lease.spec.acquire_time, timer):
        summary = f"{unneeded}, but the autoscaler has restarted, which starts its timers again."
        return Stay(
            Cause.SCALE_DOWN_STARVED, summary, "Find out why it restarts: look at its memory limit and its lease."
        )
    fix = "Read five minutes of the autoscaler's log at --v=4 for this node."
    return Stay(
        Cause.UNKNOWN, f"{unneeded} by the re-run, and nothing shows why it stays.", fix, certainty=Certainty.POSSIBLE
    )
