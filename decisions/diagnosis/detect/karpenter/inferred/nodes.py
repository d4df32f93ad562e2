"""Why a node stays, from pasted events that name only its NodeClaim or its NodePool, or nothing."""

import re
from collections.abc import Iterator

from decisions.cluster.events import Event
from decisions.cluster.karpenter import DisruptionBudget
from decisions.diagnosis.causes.node_disruption_budget import NodeDisruptionBudget
from decisions.diagnosis.causes.node_not_initialized import NodeNotInitialized
from decisions.diagnosis.causes.nodes_not_joining import ClaimsNotRegistering
from decisions.diagnosis.causes.scale_down_failed import ScaleDownFailed
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.causes.unknown import UnknownForNode
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.detect.karpenter.disruption.holds import cause_of
from decisions.diagnosis.detect.node_stay import NodeStay, Transition
from decisions.diagnosis.detection import Detection
from decisions.karpenter.budgets import Allowance, Reason
from decisions.karpenter.disruption_checks import BLOCKED, UNCONSOLIDATABLE, Check, hold_in
from decisions.karpenter.messages import KarpenterMessage, from_events

_BUDGET = re.compile(r"No allowed disruptions(?: for disruption reason (Empty|Underutilized|Drifted))?")
_POOL = re.compile(r'NodePool "([\w.-]+)"')
# A start or a drain that goes well is reported once or twice.
_REPEATS_TO_LAST = 4


def pasted_stays(context: KarpenterContext) -> list[NodeStay]:
    """The last event on each. Events that name nothing may be about different nodes, so each cause is kept."""
    stays: dict[object, NodeStay] = {}
    for event, said in _events(context, BLOCKED, UNCONSOLIDATABLE, "FailedDraining"):
        if found := _stay(event, said, context):
            name, pool = said.node or said.claim or None, said.pool or None
            stay = NodeStay(name, found, pool, is_every_node=bool(pool and not name))
            stays[name, None if name else pool, None if name or pool else stay.cause] = stay
    return list(stays.values())


def lasting_starts(context: KarpenterContext) -> Iterator[Detection]:
    """NodeClaims that Karpenter goes on reporting as having no node, or none that is initialised."""
    for event, said in _events(context, BLOCKED):
        hold = hold_in(said)
        if hold and hold.check is Check.INITIALIZED and _lasts(event):
            kind = NodeNotInitialized if "initialized" in said.text else ClaimsNotRegistering
            certainty = Certainty.LIKELY if event.type else Certainty.POSSIBLE
            yield kind(
                certainty=certainty,
                subject=context.pool_of(said.claim),
                claim=said.claim or None,
                evidence=quoted([said]),
            )


def _events(context: KarpenterContext, *reasons: str) -> Iterator[tuple[Event, KarpenterMessage]]:
    return (
        (event, said) for event in context.cluster.events if event.reason in reasons for said in from_events([event])
    )


def _lasts(event: Event) -> bool:
    """A message quoted alone has no count, and its author chose to show it."""
    return event.repeats >= _REPEATS_TO_LAST or not event.type


def _stay(event: Event, said: KarpenterMessage, context: KarpenterContext) -> Detection | Transition | None:
    if said.reason == "FailedDraining":
        return (
            ScaleDownFailed(certainty=Certainty.LIKELY, error=said.text) if _lasts(event) else Transition.BEING_REMOVED
        )
    if budget := _BUDGET.search(said.text):
        reason = Reason(budget[1] or Reason.UNDERUTILIZED)
        return NodeDisruptionBudget(pool=said.pool, reason=reason, allowance=Allowance(DisruptionBudget(), 0))
    hold = hold_in(said)
    if hold is None:
        return UnknownForNode(message=said.text)
    if hold.check in (Check.INITIALIZED, Check.DELETING):
        return Transition.BEING_REMOVED if hold.check is Check.DELETING else None
    named = _POOL.search(said.text)
    pool = named[1] if named else context.pool_of(said.claim)
    return cause_of(hold, said.node, "" if pool == UNNAMED else pool, context, is_said=True)
