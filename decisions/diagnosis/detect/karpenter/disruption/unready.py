"""Nodes that Karpenter does not consider, because they or their node class are not ready."""

import re
from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster.wire import Condition
from decisions.diagnosis.causes.node_class_not_ready import NodeClassNotReady
from decisions.diagnosis.causes.node_not_initialized import NodeNotInitialized
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.karpenter_context import KarpenterContext
from decisions.diagnosis.node_reports import Transition
from decisions.karpenter.simulator.disruption import Candidate

_STARTS_WITHIN = timedelta(minutes=10)
_QUOTED = re.compile(r'"([^"]{1,400})"')


def not_initialized(one: Candidate, context: KarpenterContext) -> Detection | Transition:
    waited = context.shared.age(one.node.metadata.creation_timestamp)
    if waited is None or waited <= _STARTS_WITHIN:
        return Transition.STARTING
    condition = one.claim.status.condition("Initialized") or Condition()
    named = next(iter(_QUOTED.findall(condition.message)), None)
    return NodeNotInitialized(
        certainty=Certainty.CONFIRMED,
        subject=one.claim.pool,
        node=one.node.name,
        claim=one.claim.name,
        waited=waited,
        taint=named if condition.reason.endswith("TaintsExist") else None,
        resource=named if condition.reason == "ResourceNotRegistered" else None,
        is_unready=not one.node.is_ready,
    )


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
