"""Reads the state of Karpenter's objects, for live and pasted evidence alike."""

import re
from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster.karpenter import NodeClaim
from decisions.cluster.nodes import Node, Taint
from decisions.cluster.wire import Condition
from decisions.diagnosis.causes.node_class_not_ready import NodeClassNotReady
from decisions.diagnosis.causes.node_not_initialized import NodeNotInitialized
from decisions.diagnosis.causes.node_pool_invalid import NodePoolInvalid
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.karpenter.simulator.nodes import STARTING_TAINTS

TIME_TO_INITIALIZE = timedelta(minutes=5)
_TIME_FOR_DRIVERS = timedelta(minutes=10)
_AWAITED = re.compile(r'(Taint|Resource) "?([^\s"]{1,400})')
_EXPECTED_TAINTS = (*STARTING_TAINTS, "node.kubernetes.io/", "karpenter.sh/")


def not_initialized(condition: Condition) -> NodeNotInitialized:
    """What a NodeClaim's `Initialized` condition says that its node waits for."""
    awaited = dict(_AWAITED.findall(condition.message))
    return NodeNotInitialized(
        taint=awaited.get("Taint"), resource=awaited.get("Resource"), is_unready=condition.reason == "NodeNotReady"
    )


def late_to_initialize(claim: NodeClaim, context: KarpenterContext) -> NodeNotInitialized | None:
    """None while the node may still be starting. The wait counts from when the node joined."""
    shared, node = context.shared, context.cluster.nodes.get(claim.status.node_name)
    registered = claim.status.condition("Registered")
    since = (
        (registered and registered.last_transition_time)
        or (node and node.metadata.creation_timestamp)
        or claim.metadata.creation_timestamp
    )
    found = not_initialized(claim.status.condition("Initialized") or Condition())
    if not shared.is_older(since, _TIME_FOR_DRIVERS if found.resource else TIME_TO_INITIALIZE):
        return None
    return replace(
        found,
        subject=claim.pool,
        certainty=Certainty.CONFIRMED if shared.is_older(since, _TIME_FOR_DRIVERS) else Certainty.LIKELY,
        node=claim.status.node_name or None,
        claim=claim.name,
        waited=shared.age(since),
    )


def invalid_pool(condition: Condition | None) -> NodePoolInvalid | None:
    if condition and condition.type == "ValidationSucceeded" and condition.status == "False":
        return NodePoolInvalid(message=condition.message or condition.reason)
    return None


def class_not_ready(condition: Condition) -> NodeClassNotReady:
    """What a NodePool's `NodeClassReady` condition says of its class."""
    return NodeClassNotReady(
        is_missing=condition.reason == "NodeClassNotFound",
        is_deleting=condition.reason == "NodeClassTerminating",
        message=condition.message,
    )


def undeclared_on(node: Node, claim: NodeClaim) -> list[Taint]:
    """The node's taints that keep pods off, and that Karpenter did not expect."""
    declared = {taint.key for taint in (*claim.spec.taints, *claim.spec.startup_taints)}
    return [
        taint
        for taint in node.spec.taints
        if taint.repels and taint.key not in declared and not taint.key.startswith(_EXPECTED_TAINTS)
    ]
