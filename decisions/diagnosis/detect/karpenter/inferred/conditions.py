"""Faults that the conditions and limits of pasted NodeClaims, NodePools and node classes show."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from decisions.cluster.karpenter import NODE_CLASS_KINDS, kind_with_conditions
from decisions.cluster.names import GENERATED_NAME
from decisions.cluster.quantity import parse_amount
from decisions.cluster.wire import Condition
from decisions.diagnosis.causes.autoscaler_not_synced import AutoscalerNotSynced
from decisions.diagnosis.causes.cloud_access_denied import LaunchDenied
from decisions.diagnosis.causes.max_size_reached import PoolLimitReached
from decisions.diagnosis.causes.node_class_not_ready import NodeClassNotReady
from decisions.diagnosis.causes.nodes_not_joining import ClaimsNotRegistering
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.detect.karpenter.conditions import (
    TIME_TO_INITIALIZE,
    class_not_ready,
    invalid_pool,
    not_initialized,
)
from decisions.diagnosis.detect.karpenter.launch_errors import launch_failure
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.fragments import ShownCondition
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import shortened
from decisions.providers.base import ErrorClass

TRANSITION = re.compile(r"Type: (\w+), Status: \w+ -> (\w+), Reason: (\w+)(?:, Message: (.*))?")
_STAGES = {"Launched": 0, "Registered": 1, "Ready": 3, "NodeRegistrationHealthy": 4}


def pool_of(claim: str) -> str:
    generated = GENERATED_NAME.fullmatch(claim)
    return generated[1] if generated else UNNAMED


def _conditions(context: KarpenterContext) -> Iterator[ShownCondition]:
    """Oldest first: an object shows its present state, and its events the past."""
    for event in context.cluster.events:
        if change := TRANSITION.search(event.message):
            about, condition = event.involved_object, Condition(change[1], change[2], change[3], change[4] or "")
            kind = about.kind or kind_with_conditions([condition.type])
            yield ShownCondition(
                kind or ("NodeClaim" if condition.type == "Initialized" else ""), about.name, condition
            )
    cluster = context.cluster
    for kind, items in (
        ("NodeClaim", cluster.node_claims),
        ("NodePool", cluster.node_pools),
        ("", cluster.node_classes),
    ):
        for item in items.values():
            age = context.shared.age(item.metadata.creation_timestamp)
            age = age if age and age > TIME_TO_INITIALIZE else None
            yield from (
                ShownCondition(getattr(item, "kind", kind), item.name, one, age) for one in item.status.conditions
            )
    yield from context.shared.frame.fragments.conditions


def of_conditions(context: KarpenterContext) -> Iterator[Detection]:
    objects: dict[tuple[str, str], dict[str, ShownCondition]] = {}
    for shown in _conditions(context):
        objects.setdefault((shown.kind, shown.name), {})[shown.condition.type] = shown
    for (kind, name), conditions in objects.items():
        health = conditions.get("NodeRegistrationHealthy")
        if health and health.condition.reason == "RegistrationFailed":
            yield ClaimsNotRegistering(subject=name or UNNAMED, has_timed_out=True, evidence=_evidence(health))
        if "Ready" in conditions and conditions["Ready"].condition.status == "True":
            continue
        failing = [one for one in conditions.values() if one.condition.status != "True"]
        failing.sort(key=lambda one: (_is_awaited(one.condition), _STAGES.get(one.condition.type, 2)))
        read = _of_claim if kind == "NodeClaim" else _of_class if kind in NODE_CLASS_KINDS else _of_pool
        if kind not in ("", "Node") and failing and (found := read(failing[0])):
            subject = pool_of(name) if kind == "NodeClaim" else name if kind == "NodePool" else ""
            yield replace(found, subject=subject or UNNAMED, evidence=_evidence(failing[0]))


def _evidence(shown: ShownCondition) -> tuple[Evidence, ...]:
    one = shown.condition
    text = shown.row or ": ".join(filter(None, (f"{one.type}={one.status}", one.reason, one.message)))
    return (Evidence(source="paste", text=shortened(text)),)


def _is_awaited(condition: Condition) -> bool:
    return condition.reason in ("AwaitingReconciliation", "DependenciesNotReady") or condition.type == "Ready"


def _of_claim(shown: ShownCondition) -> Detection | None:
    condition, claim = shown.condition, shown.name or None
    if _is_awaited(condition) or (shown.age is not None and shown.age < TIME_TO_INITIALIZE):
        return None
    certainty = Certainty.LIKELY if shown.age else Certainty.POSSIBLE
    if condition.type == "Launched":
        return AutoscalerNotSynced(claim=claim) if shown.row else launch_failure(condition.message, claim)
    if condition.type == "Registered":
        return ClaimsNotRegistering(certainty=certainty, claim=claim, waited=shown.age)
    if condition.type != "Initialized":
        return None
    return replace(not_initialized(condition), certainty=certainty, claim=claim)


def _of_class(shown: ShownCondition) -> Detection:
    condition = shown.condition
    if condition.reason.endswith("AuthCheckFailed"):
        return LaunchDenied(error=condition.message, error_class=ErrorClass.FORBIDDEN)
    return NodeClassNotReady(
        certainty=Certainty.POSSIBLE if _is_awaited(condition) and condition.status != "False" else Certainty.LIKELY,
        kind=shown.kind,
        name=shown.name,
        condition="" if _is_awaited(condition) else condition.type,
        message=condition.message,
    )


def _of_pool(shown: ShownCondition) -> Detection | None:
    condition = shown.condition
    if condition.type == "NodeRegistrationHealthy":
        return None
    if invalid := invalid_pool(condition):
        return invalid
    if condition.type != "NodeClassReady":
        return NodeClassNotReady(certainty=Certainty.POSSIBLE, suspects=(Cause.NODE_POOL_INVALID,))
    return class_not_ready(condition)


def full_pools(context: KarpenterContext) -> Iterator[Detection]:
    for pool in (*context.pools.values(), *context.shared.frame.fragments.pools):
        used, limits = pool.status.resources, pool.spec.limits
        amounts = {
            name: (parse_amount(name, used[name]), parse_amount(name, limits[name])) for name in limits if name in used
        }
        if full := {name: (use, limit) for name, (use, limit) in amounts.items() if use >= limit > 0}:
            yield PoolLimitReached(
                certainty=Certainty.POSSIBLE, subject=pool.name or UNNAMED, limits=full, has_pod=False
            )
