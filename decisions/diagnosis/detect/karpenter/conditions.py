"""Reads the conditions of Karpenter's objects, live or pasted. An age is None where a paste does not give it."""

import re
from collections.abc import Iterable
from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster.karpenter import NodeClaim
from decisions.cluster.nodes import Node, Taint
from decisions.cluster.wire import Condition
from decisions.diagnosis.causes.autoscaler_not_synced import AutoscalerNotSynced
from decisions.diagnosis.causes.node_class_not_ready import NodeClassNotReady
from decisions.diagnosis.causes.node_not_initialized import NodeNotInitialized
from decisions.diagnosis.causes.node_pool_invalid import NodePoolInvalid
from decisions.diagnosis.causes.nodes_not_joining import ClaimsNotRegistering
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.detect.karpenter.launch_errors import launch_failure
from decisions.diagnosis.detection import Detection
from decisions.karpenter.simulator.nodes import STARTING_TAINTS
from decisions.karpenter.versions import REGISTRATION_TIMEOUT
from decisions.providers.base import ErrorClass

TIME_TO_LAUNCH = timedelta(minutes=2)
NEARLY_TIMED_OUT = REGISTRATION_TIMEOUT - timedelta(seconds=30)
_TIME_TO_REGISTER = timedelta(minutes=8)
_TIME_TO_INITIALIZE = timedelta(minutes=5)
_TIME_FOR_DRIVERS = timedelta(minutes=10)
_STAGES = {"Launched": 0, "Registered": 1, "Ready": 3, "NodeRegistrationHealthy": 4}
_AWAITED = re.compile(r'(Taint|Resource) "?([^\s"]{1,400})')
_EXPECTED_TAINTS = (*STARTING_TAINTS, "node.kubernetes.io/", "karpenter.sh/")


def is_awaited(condition: Condition) -> bool:
    """Whether it only waits for Karpenter or for another condition, and so has no reason of its own."""
    return condition.reason in ("AwaitingReconciliation", "DependenciesNotReady") or condition.type == "Ready"


def first_failing(conditions: Iterable[Condition]) -> Condition | None:
    failing = (one for one in conditions if one.status != "True")
    return min(
        failing, key=lambda one: (is_awaited(one), _STAGES.get(one.type, 2), one.status != "False"), default=None
    )


def not_launched(condition: Condition, claim: str | None, age: timedelta | None, logged: str = "") -> Detection | None:
    """`logged` is the error in the log, which says more than the `Launched` condition."""
    is_young = age is not None and age <= TIME_TO_LAUNCH
    error = condition.reason_and_message
    if condition.status == "True" or is_awaited(condition) or not error:
        return None if age is None or is_young else AutoscalerNotSynced(claim=claim)
    found = launch_failure(logged or error, claim)
    return None if found.error_class is ErrorClass.THROTTLED and is_young else found


def not_registered(
    claim: str | None, age: timedelta | None, has_timed_out: bool = False
) -> ClaimsNotRegistering | None:
    """`has_timed_out` is of the NodePool's earlier NodeClaims."""
    is_slow = age is not None and age > _TIME_TO_REGISTER
    if age is not None and not (is_slow or has_timed_out):
        return None
    certainty = Certainty.LIKELY if has_timed_out else Certainty.POSSIBLE
    if (has_timed_out and is_slow) or (age and age > NEARLY_TIMED_OUT):
        certainty = Certainty.CONFIRMED
    return ClaimsNotRegistering(certainty=certainty, claim=claim, waited=age, has_timed_out=has_timed_out)


def not_initialized(condition: Condition, claim: str | None, age: timedelta | None) -> NodeNotInitialized | None:
    """What the `Initialized` condition says that the node waits for. None while it may still be starting."""
    awaited, certainty = dict(_AWAITED.findall(condition.message)), Certainty.POSSIBLE
    if age is not None:
        if age <= (_TIME_FOR_DRIVERS if "Resource" in awaited else _TIME_TO_INITIALIZE):
            return None
        certainty = Certainty.CONFIRMED if age > _TIME_FOR_DRIVERS else Certainty.LIKELY
    return NodeNotInitialized(
        certainty=certainty,
        claim=claim,
        taint=awaited.get("Taint"),
        resource=awaited.get("Resource"),
        is_unready=condition.reason == "NodeNotReady",
    )


def late_to_initialize(claim: NodeClaim, context: KarpenterContext) -> NodeNotInitialized | None:
    """The wait counts from when the node joined."""
    node = context.cluster.nodes.get(claim.status.node_name)
    registered = claim.status.condition("Registered")
    since = (
        (registered and registered.last_transition_time)
        or (node and node.metadata.creation_timestamp)
        or claim.metadata.creation_timestamp
    )
    age = context.shared.age(since) or timedelta()
    found = not_initialized(claim.status.condition("Initialized") or Condition(), claim.name, age)
    return found and replace(found, subject=claim.pool, node=claim.status.node_name or None, waited=age)


def invalid_pool(condition: Condition | None) -> NodePoolInvalid | None:
    if condition and condition.type == "ValidationSucceeded" and condition.status == "False":
        return NodePoolInvalid(message=condition.message or condition.reason)
    return None


def class_not_ready(condition: Condition, kind: str = "", name: str = "") -> Detection:
    """From the node class's first failing condition, or from a NodePool's `NodeClassReady`."""
    if condition.reason.endswith("AuthCheckFailed"):
        return launch_failure(f"{condition.reason}: {condition.message}")
    return NodeClassNotReady(
        certainty=Certainty.POSSIBLE if is_awaited(condition) and condition.status != "False" else Certainty.LIKELY,
        kind=kind,
        name=name,
        is_missing=condition.reason == "NodeClassNotFound",
        is_deleting=condition.reason == "NodeClassTerminating",
        condition="" if is_awaited(condition) or condition.type == "NodeClassReady" else condition.type,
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
