"""Each node that Karpenter removed, once, from its events, its log, its objects and the nodes that vanished."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from decisions.cluster.times import parse_duration
from decisions.karpenter.budgets import Reason
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.observed import ObservedKarpenter

if TYPE_CHECKING:
    # Every Memory needs this module, and only Karpenter's needs the simulator.
    from decisions.karpenter.simulator.disruption import Candidate, Disruptions

Interruption = Literal["spot", "health", "stopped", "reservation"]
INTERRUPTIONS: dict[str, Interruption] = {
    **dict.fromkeys(("SpotInterrupted", "spot_interrupted", "SpotInterruptionKind"), "spot"),
    **dict.fromkeys(("InstanceUnhealthy", "scheduled_change", "ScheduledChangeKind"), "health"),
    **dict.fromkeys(("InstanceStopping", "InstanceTerminating", "instance_stopped", "instance_terminated"), "stopped"),
    "CapacityReservationInstanceInterrupted": "reservation",
}
"""By an event's reason or the log's `messageKind`."""
INTERRUPTED = ("TerminatingOnInterruption", "SpotInterrupted", "initiating delete from interruption message")
_REASON_OF = {**dict.fromkeys(INTERRUPTED, Reason.INTERRUPTED), "deleting expired nodeclaim": Reason.EXPIRED}
_REMOVED = ("tainted node", "deleted node")
_CREATED = ("created nodeclaim", "launched nodeclaim", "registered nodeclaim", "Launched", "Registered")
_REASONS = {reason.lower(): reason for reason in Reason}
_OLD_COMMAND = re.compile(r"([\w.-]{1,253})/[\w.-]{1,64}/(?:spot|on-demand|reserved)")
# After this long, the name is that of another node with the same address.
_ONE_REMOVAL = timedelta(minutes=20)
_LONGEST_COMMAND = timedelta(hours=1)
_REMEMBERED_FOR = timedelta(hours=2)
_MOST_REMEMBERED = 500


class SeenNode(Struct, frozen=True, array_like=True):
    claim: str
    pool: str
    created: datetime | None
    expires: datetime | None


class Departure(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Memory stores it, so each field keeps its key."""

    node: str
    at: datetime
    last_seen: datetime
    claim: str = ""
    pool: str = ""
    reason: Reason | None = None
    created: datetime | None = None
    interruption: Interruption | None = None
    has_vanished: bool = False
    """Nothing shows the removal but that the node is gone, so `at` is only when that was seen."""
    protected: tuple[str, ...] = ()
    """Its pods that a grace period will delete in spite of do-not-disrupt or a PodDisruptionBudget."""
    deadline: datetime | None = None


class DepartureHistory(Struct, frozen=True, kw_only=True, omit_defaults=True):
    nodes: dict[str, SeenNode] = {}
    """Those of the last frame that were not leaving."""
    departures: tuple[Departure, ...] = ()
    forgotten_until: datetime | None = None


def find_departures(
    karpenter: ObservedKarpenter, disruptions: "Disruptions", history: DepartureHistory, *, sees_all_nodes: bool
) -> tuple[list[Departure], DepartureHistory]:
    """Oldest first, and the history for the next frame."""
    now, cluster = karpenter.now, disruptions.cluster
    if now is None:
        return [], history
    staying = {one.node.name: _seen(one) for one in disruptions.candidates if not one.deleted}
    draining = [one for one in disruptions.candidates if one.deleted]
    seen = history.nodes | {one.node.name: _seen(one) for one in draining}
    by_node: defaultdict[str, list[Departure]] = defaultdict(list)
    for known in history.departures:
        by_node[known.node].append(known)
    horizon = history.forgotten_until
    for sign in _said(karpenter, seen):
        is_new = not horizon or sign.at > horizon + (timedelta() if sign.reason else _ONE_REMOVAL)
        _note(by_node[sign.node], sign, is_new=is_new)
    for one in draining:
        _note(by_node[one.node.name], _draining(one, disruptions, now), is_new=True)
    for name, last in history.nodes.items() if sees_all_nodes else ():
        if name not in cluster.nodes or staying.get(name, last).claim != last.claim:
            _note(
                by_node[name],
                Departure(node=name, at=now, last_seen=now, claim=last.claim, has_vanished=True),
                is_new=True,
            )
    commands = _commands(karpenter)
    found = [_completed(one, karpenter, seen, commands) for own in by_node.values() for one in own]
    found.sort(key=lambda one: (one.at, one.node))
    recent = [one for one in found if now - one.last_seen <= _REMEMBERED_FOR]
    kept = [
        one for place, one in enumerate(recent) if one.node in cluster.nodes or len(recent) - place <= _MOST_REMEMBERED
    ]
    horizon = max(filter(None, (horizon, *(one.at for one in set(found) - set(kept)))), default=None)
    nodes = staying if sees_all_nodes else history.nodes
    return found, DepartureHistory(nodes=nodes, departures=tuple(kept), forgotten_until=horizon)


def _seen(one: "Candidate") -> SeenNode:
    created, life = one.claim.metadata.creation_timestamp, parse_duration(one.claim.spec.expire_after)
    return SeenNode(one.claim.name, one.claim.pool, created, created + life if created and life else None)


def _note(known: list[Departure], sign: Departure, *, is_new: bool) -> None:
    """Adds the sign's facts to its departure. The first `at` stays, since the id is made from it."""
    for place, one in enumerate(known):
        is_near = one.at - _LONGEST_COMMAND <= sign.at <= one.last_seen + _ONE_REMOVAL
        if one.claim == sign.claim if one.claim and sign.claim else is_near:
            facts = {name: value for name, value in asdict(sign).items() if not getattr(one, name)}
            facts |= {
                "last_seen": max(one.last_seen, sign.last_seen),
                "has_vanished": one.has_vanished and sign.has_vanished,
            }
            known[place] = replace(one, **facts)
            return
    if is_new:
        known.append(sign)


def _said(karpenter: ObservedKarpenter, seen: Mapping[str, SeenNode]) -> Iterator[Departure]:
    """An event is sent to the node and to its NodeClaim at once, which links the two when both are gone."""
    messages = karpenter.with_reason("DisruptionTerminating", *_REASON_OF, *_REMOVED)
    node_of = {one.claim: name for name, one in seen.items()} | {
        m.claim: m.node for m in karpenter.messages if m.node and m.claim
    }
    claims_at = defaultdict(list)
    for said in messages:
        if said.claim and not said.node:
            claims_at[said.reason, said.at].append(said.claim)
    for said in messages:
        node = said.node or (node_of.get(said.claim) if said.source == "log" else None)
        if node and said.at:
            claims = [said.claim] if said.claim else claims_at[said.reason, said.at]
            pools = {claim.rpartition("-")[0] for claim in claims}
            yield Departure(
                node=node,
                at=said.at,
                last_seen=said.at,
                claim=said.claim,
                pool=pools.pop() if len(pools) == 1 and node not in seen else "",
                reason=_REASON_OF.get(said.reason) or _REASONS.get(said.text.rpartition(" ")[2].lower()),
                created=_created_at(karpenter, claims[0]) if len(claims) == 1 and node not in seen else None,
            )


def _draining(one: "Candidate", disruptions: "Disruptions", now: datetime) -> Departure:
    at, condition = one.deleted or now, one.claim.status.condition("DisruptionReason")
    grace, evictions = parse_duration(one.claim.spec.termination_grace_period), disruptions.evictions
    # During any drain a PodDisruptionBudget is at 0 for a while.
    holds = evictions.by_annotation(one.pods), evictions.by_pdb(one.pods) if now - at > _ONE_REMOVAL else None
    deadline = None if grace is None else at + grace
    lasting = (hold for hold in holds if hold and deadline and not (hold.until and hold.until <= deadline))
    return Departure(
        node=one.node.name,
        at=at,
        last_seen=now,
        claim=one.claim.name,
        reason=_REASONS.get(condition.reason.lower()) if condition else None,
        protected=tuple(pod for hold in lasting for pod in hold.pods)[:10],
        deadline=deadline,
    )


def _commands(karpenter: ObservedKarpenter) -> dict[str, KarpenterMessage]:
    """The last decision on each node. It gives a reason but is no removal, as Karpenter may still give it up."""
    found: dict[str, KarpenterMessage] = {}
    for said in karpenter.messages:
        if said.reason.startswith("disrupting node"):
            listed = said.details.get("disrupted-nodes")
            nodes = [one.get("Node") for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []
            names = [str(node.get("name")) for node in nodes if isinstance(node, dict)]
            found |= dict.fromkeys(names or _OLD_COMMAND.findall(said.reason[:100_000]), said)
    return found


def _completed(
    one: Departure, karpenter: ObservedKarpenter, seen: Mapping[str, SeenNode], commands: Mapping[str, KarpenterMessage]
) -> Departure:
    last, reason, command = seen.get(one.node), one.reason, commands.get(one.node)
    if not reason and command and command.at and abs(one.at - command.at) <= _LONGEST_COMMAND:
        reason = _REASONS.get(
            str(command.details.get("reason") or command.details.get("command")).partition("/")[0].lower()
        )
    if last and one.claim in ("", last.claim) and (last.created is None or last.created <= one.at):
        one = replace(one, claim=last.claim, pool=last.pool, created=last.created)
        # Karpenter deletes an expired NodeClaim at once, and at the default log level says nothing.
        reason = reason or (Reason.EXPIRED if last.expires and last.expires <= one.at else None)
    interruption = one.interruption
    if reason is Reason.INTERRUPTED and not interruption:
        near = [said for said in karpenter.about(one.node) if said.at and abs(said.at - one.at) <= _ONE_REMOVAL]
        # A condition's event has the reason InstanceTerminating too, but is about the NodeClaim.
        interruption = next(
            filter(None, (INTERRUPTIONS.get(str(m.details.get("messageKind", m.reason))) for m in near)), None
        )
    return replace(
        one, reason=reason, interruption=interruption, created=one.created or _created_at(karpenter, one.claim)
    )


def _created_at(karpenter: ObservedKarpenter, claim: str) -> datetime | None:
    return next((said.at for said in karpenter.about(claim, *_CREATED)), None)
