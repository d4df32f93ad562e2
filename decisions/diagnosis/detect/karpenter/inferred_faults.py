"""Faults of NodePools, node classes and NodeClaims, from the messages and conditions in a paste."""

import re
from collections.abc import Iterator
from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster.karpenter import NODE_CLASS_KINDS, kind_with_conditions
from decisions.cluster.quantity import parse_amount
from decisions.cluster.wire import Condition
from decisions.diagnosis.causes.autoscaler_not_synced import AutoscalerNotSynced
from decisions.diagnosis.causes.cloud_access_denied import LaunchDenied
from decisions.diagnosis.causes.cloud_capacity import OfferingsSoldOut
from decisions.diagnosis.causes.cloud_error import LaunchFailed
from decisions.diagnosis.causes.cloud_quota import LaunchOverQuota
from decisions.diagnosis.causes.max_size_reached import PoolLimitReached
from decisions.diagnosis.causes.no_node_groups import NoNodePools
from decisions.diagnosis.causes.node_class_not_ready import NodeClassNotReady
from decisions.diagnosis.causes.node_not_initialized import NodeNotInitialized
from decisions.diagnosis.causes.node_pool_invalid import NodePoolInvalid
from decisions.diagnosis.causes.nodes_not_joining import ClaimsNotRegistering
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.inferred.pod_groups import GENERATED_NAME
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.fragments import ShownCondition
from decisions.diagnosis.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import shortened
from decisions.karpenter.messages import KarpenterMessage
from decisions.providers import classify_error
from decisions.providers.base import ErrorClass

_TRANSITION = re.compile(r"Type: (\w+), Status: \w+ -> (\w+), Reason: (\w+)(?:, Message: (.*))?")
_LAUNCH = re.compile(
    r"launching (?:nodeclaim|machine|node)|creating (?:instance|machine)|insufficient capacity|with fleet error"
    r"|NodeClaim \S+ event: |Failed to register: |BeginCreateOrUpdate"
)
_WRAPPING = re.compile(r"^(?:NodeClaim \S+ event: |(?:launching|creating) \w+, )+")
_CLASS_FAULT = re.compile(
    r"ignoring nodepool, not ready|Failed resolving NodeClass|resolving node ?class|[Nn]ode[Cc]lass \S+ not found"
    r"|no (?:subnets|security groups|amis) (?:found|matched|exist)|nodeclass not ready"
    r"|no resolved instance types"
)
_OF_A_SIDE_TASK = re.compile(r"sqs|pricing|SpotPrice|is forbidden", re.IGNORECASE)
_TIMED_OUT = re.compile(r"terminating due to (?:timeout|registration ttl)")
_HELD_BY = re.compile(r'(Taint|Resource) "?([^\s"]+)')
_DENIED = (ErrorClass.FORBIDDEN, ErrorClass.CREDENTIALS)
LAUNCHED = ("launched nodeclaim", "launched machine")
_STAGES = {"Launched": 0, "Registered": 1, "Ready": 3, "NodeRegistrationHealthy": 4}
_TIME_TO_START = timedelta(minutes=5)
_RUNS_TO_SYNC = 3


def pool_of(claim: str) -> str:
    generated = GENERATED_NAME.fullmatch(claim)
    return generated[1] if generated else UNNAMED


def pasted_faults(context: KarpenterContext) -> list[Detection]:
    """The most telling first. One that only follows from another is left out."""
    found = [*_of_conditions(context), *_of_messages(context), *_full_pools(context)]
    found.sort(
        key=lambda one: (one.certainty is Certainty.POSSIBLE, not getattr(one, "message", getattr(one, "error", "")))
    )
    causes = {one.cause for one in found}
    kept: dict[tuple[Cause, str], Detection] = {}
    for one in found:
        is_vague = one.subject == UNNAMED or one.cause is Cause.NODE_CLASS_NOT_READY
        same = next(
            (key for key in kept if key[0] is one.cause and (is_vague or key[1] in (one.subject, UNNAMED))), None
        )
        if same:
            subject = one.subject if kept[same].subject == UNNAMED else kept[same].subject
            kept[same] = replace(kept[same], subject=subject).with_evidence(
                *one.evidence[: 3 - len(kept[same].evidence)]
            )
        elif not _follows(one, causes):
            kept[one.cause, one.subject] = one
    return list(kept.values())


def _follows(found: Detection, causes: set[Cause]) -> bool:
    refused = {Cause.CLOUD_CAPACITY, Cause.CLOUD_QUOTA, Cause.CLOUD_ERROR, Cause.CLOUD_ACCESS_DENIED}
    roots = {
        Cause.NO_NODE_GROUPS: {Cause.NODE_CLASS_NOT_READY, Cause.NODE_POOL_INVALID, Cause.CLOUD_ACCESS_DENIED},
        Cause.AUTOSCALER_NOT_SYNCED: refused,
        Cause.NODE_CLASS_NOT_READY: {Cause.CLOUD_ACCESS_DENIED},
        Cause.CLOUD_CAPACITY: {Cause.CLOUD_QUOTA, Cause.CLOUD_ACCESS_DENIED},
    }
    is_weak = found.certainty is Certainty.POSSIBLE or found.cause is Cause.AUTOSCALER_NOT_SYNCED
    return is_weak and bool(causes & roots.get(found.cause, refused) - {found.cause})


def _launch_failure(error: str, claim: str | None) -> Detection:
    error, error_class = _WRAPPING.sub("", error), classify_error(error)
    if error_class in _DENIED:
        return LaunchDenied(error=error, error_class=error_class, claim=claim)
    if error_class in (ErrorClass.QUOTA, ErrorClass.ADDRESSES):
        return LaunchOverQuota(error=error, error_class=error_class)
    if error_class is ErrorClass.CAPACITY:
        return OfferingsSoldOut(error=error, error_class=error_class)
    if "insufficient capacity" in error:
        # Karpenter says this of quotas too, and of types that an earlier failure marked as unavailable.
        return OfferingsSoldOut(error=error, certainty=Certainty.POSSIBLE, suspects=(Cause.CLOUD_QUOTA,))
    return LaunchFailed(error=error, error_class=error_class, claim=claim)


def _of_messages(context: KarpenterContext) -> Iterator[Detection]:
    launched: set[str] = set()
    for said in reversed(context.karpenter.messages):
        pool = said.pool or pool_of(said.claim)
        if said.reason in LAUNCHED:
            launched |= {pool, UNNAMED}
        found = None if said.pod else _of_message(said, context)
        if found and (pool not in launched or found.cause is Cause.NODES_NOT_JOINING):
            yield replace(found, subject=found.subject or pool, evidence=quoted([said]))


def _of_message(said: KarpenterMessage, context: KarpenterContext) -> Detection | None:
    words = f"{said.reason} {said.text}"
    if _TRANSITION.search(said.text) or said.reason in ("DisruptionBlocked", "Unconsolidatable"):
        return None
    if _CLASS_FAULT.search(words):
        is_detailed = said.source == "log" and "ignoring nodepool" not in words
        certainty = Certainty.LIKELY if is_detailed else Certainty.POSSIBLE
        return NodeClassNotReady(certainty=certainty, message=(said.text or said.reason) if is_detailed else "")
    is_denied = said.is_error and classify_error(words) in _DENIED and not _OF_A_SIDE_TASK.search(words)
    if is_denied or (_LAUNCH.search(words) and (said.is_error or said.source == "event")):
        return _launch_failure(said.text or said.reason, said.claim or None)
    if _TIMED_OUT.search(words) and "aunch" not in str(said.details):
        return ClaimsNotRegistering(has_timed_out=True)
    if "requirements filtered out all" in words:
        return NodePoolInvalid(certainty=Certainty.POSSIBLE, suspects=(Cause.CLOUD_CAPACITY,))
    if re.search(r"no (?:dynamic )?(?:nodepools|provisioners) found", words):
        return NoNodePools(certainty=Certainty.POSSIBLE, suspects=(Cause.NODE_CLASS_NOT_READY,))
    if re.search(r"waiting on (?:cluster )?sync", words):
        runs = sum(one.reason == said.reason for one in context.karpenter.log or ())
        return AutoscalerNotSynced() if said.is_error or runs >= _RUNS_TO_SYNC else None
    return None


def _conditions(context: KarpenterContext) -> Iterator[ShownCondition]:
    """Oldest first: an object shows its present state, and its events the past."""
    for event in context.cluster.events:
        if change := _TRANSITION.search(event.message):
            about, condition = event.involved_object, Condition(*change.groups(""))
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
            age = age if age and age > _TIME_TO_START else None
            yield from (
                ShownCondition(getattr(item, "kind", kind), item.name, one, age) for one in item.status.conditions
            )
    yield from context.shared.frame.fragments.conditions


def _of_conditions(context: KarpenterContext) -> Iterator[Detection]:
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
    if _is_awaited(condition) or (shown.age is not None and shown.age < _TIME_TO_START):
        return None
    certainty = Certainty.LIKELY if shown.age else Certainty.POSSIBLE
    if condition.type == "Launched":
        return AutoscalerNotSynced(claim=claim) if shown.row else _launch_failure(condition.message, claim)
    if condition.type == "Registered":
        return ClaimsNotRegistering(certainty=certainty, claim=claim, waited=shown.age)
    if condition.type != "Initialized":
        return None
    held = dict(_HELD_BY.findall(condition.message))
    return NodeNotInitialized(
        certainty=certainty,
        claim=claim,
        taint=held.get("Taint"),
        resource=held.get("Resource"),
        is_unready=condition.reason == "NodeNotReady",
    )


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
    if condition.type == "ValidationSucceeded" and condition.status == "False":
        return NodePoolInvalid(message=condition.message or condition.reason)
    if condition.type != "NodeClassReady":
        return NodeClassNotReady(certainty=Certainty.POSSIBLE, suspects=(Cause.NODE_POOL_INVALID,))
    return NodeClassNotReady(
        is_missing=condition.reason == "NodeClassNotFound",
        is_deleting=condition.reason == "NodeClassTerminating",
        message=condition.message,
    )


def _full_pools(context: KarpenterContext) -> Iterator[Detection]:
    for pool in (*context.pools.values(), *context.shared.frame.fragments.pools):
        used, limits = pool.status.resources, pool.spec.limits
        amounts = {
            name: (parse_amount(name, used[name]), parse_amount(name, limits[name])) for name in limits if name in used
        }
        if full := {name: (use, limit) for name, (use, limit) in amounts.items() if use >= limit > 0}:
            yield PoolLimitReached(certainty=Certainty.POSSIBLE, subject=pool.name or UNNAMED, limits=full)
