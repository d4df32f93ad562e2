"""What Karpenter's events say of a node now. It drops a repeated event even when the words differ, so most are old."""

import re
from datetime import timedelta
from typing import NamedTuple

from decisions.cluster.times import BEGINNING
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.karpenter.disruption_checks import BLOCKED, UNCONSOLIDATABLE, Check, DisruptionBlock, hold_in
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.simulator.disruption import Candidate

CHOSEN, REJECTED = "ConsolidationCandidate", "ConsolidationRejected"
# While it holds, each is sent again after 2 or 15 minutes. A fruitless consolidation may then rest for 5.
_FRESH = {
    BLOCKED: timedelta(minutes=5),
    UNCONSOLIDATABLE: timedelta(minutes=21),
    CHOSEN: timedelta(minutes=2),
    REJECTED: timedelta(minutes=5),
}
_NOMINATED_TO = re.compile(r"\bnode/([\w.-]+)")


class NodeEvent(NamedTuple):
    hold: DisruptionBlock | None
    """None when Karpenter chose the node."""
    message: KarpenterMessage


def last_said(name: str, one: Candidate | None, context: KarpenterContext) -> NodeEvent | None:
    """The newest event that may still be true. In a paste any event counts: its author chose to show it."""
    karpenter, shared = context.karpenter, context.shared
    messages = karpenter.about(name, *_FRESH) + (karpenter.about(one.claim.name, *_FRESH) if one else [])
    changed = (one.claim.status.last_pod_event_time or one.claim.metadata.creation_timestamp) if one else None
    for message in sorted(messages, key=lambda said: (said.at or BEGINNING, said.reason == REJECTED), reverse=True):
        is_old = not shared.frame.is_partial and shared.is_older(message.at, _FRESH[message.reason])
        if is_old or (changed and message.at and message.at < changed):
            continue
        if message.reason in (CHOSEN, REJECTED):
            return NodeEvent(None, message)
        hold = hold_in(message)
        if hold and not (one and _has_passed(hold, context)):
            return NodeEvent(hold, message)
    return None


def _has_passed(hold: DisruptionBlock, context: KarpenterContext) -> bool:
    if hold.check is Check.UNINITIALIZED_PLACE:
        claims = (context.cluster.node_claims.get(name) for name in hold.names)
        return not any(claim and not claim.status.is_true("Initialized") for claim in claims)
    is_gone = context.shared.sees_all_pods and any(context.cluster.pod(key) is None for key in hold.pods)
    return is_gone or hold.check in (Check.NOMINATED, Check.INITIALIZED, Check.DELETING)


def nominated_nodes(context: KarpenterContext) -> set[str]:
    """A nomination lasts for twice the longest batch, and is renewed while the pod waits."""
    window = max(2 * context.karpenter.settings.longest_batch, timedelta(seconds=10))
    found = set()
    for said in context.karpenter.with_reason(BLOCKED, "Nominated"):
        if said.at is None or context.shared.is_older(said.at, _FRESH[BLOCKED] if said.pod else window):
            continue
        if (pod := context.cluster.pod(said.pod)) and not pod.node_name:
            found.update(_NOMINATED_TO.findall(said.text))
        elif said.node and (hold := hold_in(said)) and hold.check is Check.NOMINATED:
            found.add(said.node)
    return found
