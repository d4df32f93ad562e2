"""Faults of NodePools, node classes and NodeClaims, from the messages and conditions in a paste."""

import re
from collections.abc import Iterator
from datetime import timedelta

from msgspec.structs import replace

from decisions.diagnosis.causes.autoscaler_not_synced import AutoscalerNotSynced
from decisions.diagnosis.causes.no_node_groups import NoNodePools
from decisions.diagnosis.causes.node_class_not_ready import NodeClassNotReady
from decisions.diagnosis.causes.node_pool_invalid import NodePoolInvalid
from decisions.diagnosis.causes.nodes_not_joining import ClaimsNotRegistering
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.detect.karpenter.inferred.conditions import TRANSITION, full_pools, of_conditions
from decisions.diagnosis.detect.karpenter.launch_errors import launch_failure
from decisions.diagnosis.detection import Detection
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.versions import REGISTRATION_TIMEOUT
from decisions.providers import classify_error

_LAUNCH = re.compile(
    r"launching (?:nodeclaim|machine|node)|creating (?:instance|machine)|insufficient capacity|with fleet error"
    r"|NodeClaim \S+ event: |Failed to register: |BeginCreateOrUpdate"
)
_CLASS_FAULT = re.compile(
    r"ignoring nodepool, not ready|Failed resolving NodeClass|resolving node ?class|[Nn]ode[Cc]lass \S+ not found"
    r"|no (?:subnets|security groups|amis) (?:found|matched|exist)|nodeclass not ready"
    r"|no resolved instance types"
)
_OF_A_SIDE_TASK = re.compile(r"sqs|pricing|SpotPrice|is forbidden", re.IGNORECASE)
_TIMED_OUT = re.compile(r"terminating due to (?:timeout|registration ttl)")
LAUNCHED = ("launched nodeclaim", "launched machine")
_RUNS_TO_SYNC = 3


def pasted_faults(context: KarpenterContext, *others: Detection) -> list[Detection]:
    """The most telling first. One that only follows from another is left out."""
    found = [*of_conditions(context), *_of_messages(context), *_never_registered(context), *full_pools(context)]
    found += others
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


def _never_registered(context: KarpenterContext) -> Iterator[Detection]:
    """At the default log level, a time-out shows only as a NodeClaim that is deleted without having had a node."""
    for gone in context.karpenter.with_reason("deleted nodeclaim"):
        own = context.karpenter.about(gone.claim)
        launch = next((said for said in own if said.reason in LAUNCHED), None)
        lived = gone.at - launch.at if launch and launch.at and gone.at else timedelta()
        if launch and abs(lived - REGISTRATION_TIMEOUT) < timedelta(minutes=3) and not any(said.node for said in own):
            yield ClaimsNotRegistering(
                subject=context.pool_of(gone.claim), has_timed_out=True, evidence=quoted([launch, gone])
            )


def _of_messages(context: KarpenterContext) -> Iterator[Detection]:
    launched: set[str] = set()
    for said in reversed(context.karpenter.messages):
        pool = said.pool or context.pool_of(said.claim)
        if said.reason in LAUNCHED:
            launched |= {pool, UNNAMED}
        found = None if said.pod else _of_message(said, context)
        if found and (pool not in launched or found.cause is Cause.NODES_NOT_JOINING):
            yield replace(found, subject=found.subject or pool, evidence=quoted([said]))


def _of_message(said: KarpenterMessage, context: KarpenterContext) -> Detection | None:
    words = f"{said.reason} {said.text}"
    if TRANSITION.search(said.text) or said.reason in ("DisruptionBlocked", "Unconsolidatable"):
        return None
    if _CLASS_FAULT.search(words):
        is_detailed = said.source == "log" and "ignoring nodepool" not in words
        certainty = Certainty.LIKELY if is_detailed else Certainty.POSSIBLE
        return NodeClassNotReady(certainty=certainty, message=(said.text or said.reason) if is_detailed else "")
    is_denied = said.is_error and classify_error(words).is_denied and not _OF_A_SIDE_TASK.search(words)
    if is_denied or (_LAUNCH.search(words) and (said.is_error or said.source == "event")):
        return launch_failure(said.text or said.reason, said.claim or None)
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
