"""For a node that nothing blocks: when the autoscaler removes it, or why it has not."""

from datetime import datetime, timedelta

from decisions.cluster.names import DELETION_CANDIDATE_TAINT
from decisions.cluster.nodes import Node
from decisions.cluster.times import duration_of, from_epoch, parse_duration
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.utilization import group_option
from decisions.diagnosis.causes.scale_down_pending import ScaleDownPending
from decisions.diagnosis.causes.scale_down_starved import ScaleDownStarved, StarvedBy, overdue_after
from decisions.diagnosis.causes.unknown import UnknownForNode
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detection import Detection


def marked_unneeded(node: Node, context: AnalysisContext) -> datetime | None:
    """When the autoscaler's own timer started, by its log or its taint."""
    logged = context.autoscaler.about_node(node.name, Kind.UNNEEDED)
    if (
        logged
        and logged[-1].at
        and logged[-1].value is not None
        and not context.is_older(logged[-1].at, timedelta(minutes=2))
    ):
        return (logged[-1].at - duration_of(logged[-1].value)).replace(microsecond=0)
    value = next((taint.value for taint in node.spec.taints if taint.key == DELETION_CANDIDATE_TAINT), "")
    return from_epoch(float(value)) if value.isdecimal() else None


def unneeded(node: Node, group: NodeGroup, since: datetime | None, context: AnalysisContext) -> Detection:
    """`since` is the earliest time that the autoscaler or a re-run found the node unneeded."""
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
    limit = overdue_after(timer, cooldown, is_logged=False)
    if context.is_older(since, limit):
        if cooldown and grown and not context.is_older(grown, cooldown):
            return ScaleDownStarved(by=StarvedBy.COOLDOWN, waited=limit)
        lease = autoscaler.installation.lease
        if lease and lease.spec.acquire_time and not context.is_older(lease.spec.acquire_time, timer):
            return ScaleDownStarved(by=StarvedBy.RESTART, waited=limit)
        return UnknownForNode(unneeded_for=limit)
    if marked := marked_unneeded(node, context):
        until = max(marked + timer, grown + cooldown) if grown else marked + timer
        return ScaleDownPending(
            certainty=Certainty.CONFIRMED, timer=timer, until=until, in_cooldown=until > marked + timer
        )
    if group.min is None:
        return ScaleDownPending(certainty=Certainty.POSSIBLE, timer=timer, is_marked=False, assumed_group=group.name)
    return ScaleDownPending(timer=timer, is_marked=False)
