"""A group's target size is under its minimum."""

from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.causes.below_minimum import FLAG, BelowMinimum
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detection import Detection


def below_minimum(context: AnalysisContext, group: NodeGroup) -> Detection | None:
    if group.managed is False or group.target is None or group.min is None or group.target >= group.min:
        return None
    flags = context.autoscaler.flags
    is_enforced = flags.enabled(FLAG)
    if is_enforced and not group.paused:
        return None
    return BelowMinimum(
        certainty=Certainty.CONFIRMED if flags.known else Certainty.LIKELY,
        subject=group.name,
        target=group.target,
        minimum=group.min,
        has_flag=Change.ENFORCES_MINIMUM in context.simulation.behaviour,
        is_enforced=is_enforced,
    )
