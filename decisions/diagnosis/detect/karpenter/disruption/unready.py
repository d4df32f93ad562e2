"""Nodes that Karpenter does not consider, because they or their node class are not ready."""

from msgspec.structs import replace

from decisions.diagnosis.causes.node_class_not_ready import NodeClassNotReady
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.detect.karpenter.conditions import late_to_initialize
from decisions.diagnosis.detect.node_stay import Transition
from decisions.diagnosis.detection import Detection
from decisions.karpenter.simulator.disruption import Candidate


def not_initialized(one: Candidate, context: KarpenterContext) -> Detection | Transition:
    found = late_to_initialize(one.claim, context)
    return replace(found, node=one.node.name, is_unready=not one.node.is_ready) if found else Transition.STARTING


def without_types(name: str, context: KarpenterContext) -> Detection | None:
    """Karpenter lists a NodePool's instance types from its class's subnets. Other faults do not matter here."""
    if (pool := context.pools.get(name)) is None:
        return None
    reference, node_class = pool.spec.template.spec.node_class_ref, context.class_of(pool)
    found = NodeClassNotReady(subject=name, kind=reference.kind, name=reference.name)
    if (ready := pool.status.condition("NodeClassReady")) and ready.reason == "NodeClassNotFound":
        return replace(found, is_missing=True)
    subnets = node_class.status.condition("SubnetsReady") if node_class and node_class.kind == "EC2NodeClass" else None
    if node_class and subnets and subnets.status == "False" and not node_class.status.subnets:
        return replace(found, condition=subnets.type, message=subnets.message)
    return None
