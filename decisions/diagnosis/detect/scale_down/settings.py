"""Reasons to stay that need no simulation."""

from decisions.cluster.names import KARPENTER_KEYS, SCALE_DOWN_DISABLED, TO_BE_DELETED_TAINT
from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.simulator.membership import special_kind
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.utilization import Utilization
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.scale_down.stay import Stay


def in_transit(node: Node, context: AnalysisContext) -> Stay | None:
    if node.has_taint(TO_BE_DELETED_TAINT) or node.metadata.deletion_timestamp:
        return Stay(None, "It is being removed.", certainty=Certainty.CONFIRMED)
    return Stay(None, "It is starting.") if context.simulation.readiness[node.name] is Readiness.NOT_STARTED else None


def outside(node: Node, context: AnalysisContext) -> Stay:
    """For a node in no managed group."""
    if node.is_karpenter:
        pool = next(node.labels[key] for key in KARPENTER_KEYS if key in node.labels)
        return Stay(
            Cause.NOT_AUTOSCALED,
            f"Karpenter manages it ({pool}), not the Cluster Autoscaler.",
            certainty=Certainty.CONFIRMED,
        )
    if kind := special_kind(node):
        return Stay(Cause.NOT_AUTOSCALED, f"It is {kind}, which the autoscaler leaves alone.")
    groups = context.simulation.groups.values()
    is_told = context.autoscaler.managed_groups is not None and all(len(group.nodes) >= group.ready for group in groups)
    if is_told or any(group.cloud for group in groups):
        fix = "Put its group under the autoscaler, or remove it by hand."
        return Stay(Cause.NOT_AUTOSCALED, "It is in no group that the autoscaler manages.", fix)
    summary = "Nothing shows which group it is in."
    return Stay(Cause.UNKNOWN, summary, "Name its group's label with --group-label.", certainty=Certainty.POSSIBLE)


def by_setting(node: Node, group: NodeGroup, context: AnalysisContext) -> Stay | None:
    flags = context.autoscaler.flags
    if not flags.enabled("scale-down-enabled"):
        return _disabled("The autoscaler runs with --scale-down-enabled=false.", "Remove that flag.")
    if group.min is not None and group.size <= group.min:
        return at_minimum(group)
    if node.metadata.annotations.get(SCALE_DOWN_DISABLED) == "true":
        return _disabled(f"It is annotated {SCALE_DOWN_DISABLED}.", "Remove that annotation from the node.")
    if context.simulation.readiness[node.name] is Readiness.UNREADY and not flags.enabled("scale-down-unready-enabled"):
        return _disabled(
            "It is unready, and --scale-down-unready-enabled is false.", "Repair it, or remove it by hand."
        )
    return None


def at_minimum(group: NodeGroup, after_others: bool = False) -> Stay:
    when = "Once its other unneeded nodes go, " if after_others else ""
    return Stay(
        Cause.MIN_SIZE_REACHED,
        f"{when}{group.name} is at its minimum of {group.min}.",
        f"Lower the minimum of {group.name}.",
    )


def in_use(utilization: Utilization) -> Stay:
    resource = "CPU" if utilization.resource == "cpu" else utilization.resource
    return Stay(
        Cause.UTILIZATION_HIGH,
        f"Pods request {utilization.share:.0%} of its {resource}, and a node must be under "
        f"{utilization.threshold:.0%} to go.",
        "Requests count, not use: lower the requests, or raise --scale-down-utilization-threshold.",
    )


def _disabled(summary: str, fix: str) -> Stay:
    return Stay(Cause.SCALE_DOWN_DISABLED, summary, fix, certainty=Certainty.CONFIRMED)
