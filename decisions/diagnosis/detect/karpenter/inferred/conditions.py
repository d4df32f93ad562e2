"""Faults that the conditions and limits of pasted NodeClaims, NodePools and node classes show."""

import re
from collections.abc import Iterator
from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster.karpenter import NODE_CLASS_KINDS, kind_with_conditions
from decisions.cluster.quantity import parse_amount
from decisions.cluster.wire import Condition
from decisions.diagnosis.causes.max_size_reached import PoolLimitReached
from decisions.diagnosis.causes.node_class_not_ready import NodeClassNotReady
from decisions.diagnosis.causes.nodes_not_joining import ClaimsNotRegistering
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.detect.karpenter.conditions import (
    class_not_ready,
    first_failing,
    invalid_pool,
    is_awaited,
    not_initialized,
    not_launched,
    not_registered,
)
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.fragments import ShownCondition
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import shortened

TRANSITION = re.compile(r"Type: (\w+), Status: \w+ -> (\w+), Reason: (\w+)(?:, Message: (.*))?")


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
        failing = first_failing(one.condition for one in conditions.values())
        if kind in ("", "Node") or failing is None:
            continue
        shown = conditions[failing.type]
        if kind == "NodeClaim":
            # A table gives the age. An object's counts only to the paste's last time, so it may be older.
            found = _of_claim(shown, shown.age) or (None if shown.row else _of_claim(shown, None))
            subject = context.pool_of(name)
        elif kind in NODE_CLASS_KINDS:
            found, subject = class_not_ready(failing, kind, name), UNNAMED
        else:
            found, subject = _of_pool(failing), name if kind == "NodePool" else UNNAMED
        if found:
            certainty = found.certainty.at_most(Certainty.LIKELY)
            yield replace(found, subject=subject or UNNAMED, certainty=certainty, evidence=_evidence(shown))


def _evidence(shown: ShownCondition) -> tuple[Evidence, ...]:
    one = shown.condition
    text = shown.row or ": ".join(filter(None, (f"{one.type}={one.status}", one.reason, one.message)))
    return (Evidence(source="paste", text=shortened(text)),)


def _of_claim(shown: ShownCondition, age: timedelta | None) -> Detection | None:
    condition, claim = shown.condition, shown.name or None
    if is_awaited(condition):
        return None
    if condition.type == "Launched":
        return not_launched(condition, claim, age)
    if condition.type == "Registered":
        return not_registered(claim, age)
    return not_initialized(condition, claim, age) if condition.type == "Initialized" else None


def _of_pool(condition: Condition) -> Detection | None:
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
