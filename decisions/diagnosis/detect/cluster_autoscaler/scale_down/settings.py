"""Reasons to stay that need no simulation."""

from decisions.cluster.names import KARPENTER_KEYS, SCALE_DOWN_DISABLED, TO_BE_DELETED_TAINT
from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.simulator.membership import special_kind
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.diagnosis.causes.min_size_reached import MinSizeReached
from decisions.diagnosis.causes.not_autoscaled import NotAutoscaled
from decisions.diagnosis.causes.scale_down_disabled import DisabledBy, ScaleDownDisabled
from decisions.diagnosis.causes.unknown import UnknownForNode
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.node_stay import Transition
from decisions.diagnosis.detection import Detection


def transition(node: Node, context: AnalysisContext) -> Transition | None:
    if node.has_taint(TO_BE_DELETED_TAINT) or node.metadata.deletion_timestamp:
        return Transition.BEING_REMOVED
    return Transition.STARTING if context.simulation.readiness[node.name] is Readiness.NOT_STARTED else None


def unmanaged(node: Node, context: AnalysisContext) -> Detection:
    """For a node in no managed group."""
    if node.is_karpenter:
        pool = next(node.labels[key] for key in KARPENTER_KEYS if key in node.labels)
        return NotAutoscaled(certainty=Certainty.CONFIRMED, karpenter_pool=pool)
    if kind := special_kind(node):
        return NotAutoscaled(kind=kind)
    groups = context.simulation.groups.values()
    are_matched = all(len(group.nodes) >= group.ready for group in groups)
    if (context.autoscaler.managed_groups is not None and are_matched) or any(group.cloud for group in groups):
        return NotAutoscaled()
    return UnknownForNode(has_group=False)


def by_setting(node: Node, group: NodeGroup, context: AnalysisContext) -> Detection | None:
    flags = context.autoscaler.flags
    if not flags.enabled("scale-down-enabled"):
        return ScaleDownDisabled(by=DisabledBy.FLAG)
    if group.min is not None and group.size <= group.min:
        return MinSizeReached(group=group.name, minimum=group.min)
    if node.metadata.annotations.get(SCALE_DOWN_DISABLED) == "true":
        return ScaleDownDisabled(by=DisabledBy.ANNOTATION)
    if context.simulation.readiness[node.name] is Readiness.UNREADY and not flags.enabled("scale-down-unready-enabled"):
        return ScaleDownDisabled(by=DisabledBy.UNREADY_FLAG)
    return None
