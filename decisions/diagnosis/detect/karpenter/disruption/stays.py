"""Why each of Karpenter's nodes stays, from the re-run of its checks and from its events."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from decisions.cluster.karpenter import NODE_POOL
from decisions.cluster.nodes import Node
from decisions.cluster.times import parse_duration
from decisions.diagnosis.causes.not_autoscaled import WithoutNodeClaim
from decisions.diagnosis.causes.scale_down_failed import DrainStuck
from decisions.diagnosis.causes.scale_down_starved import ConsolidationStarved
from decisions.diagnosis.causes.shared.node import Drifted, FromKarpenterEvent, PartialRerun
from decisions.diagnosis.causes.unknown import UnknownDisruption
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.detect.karpenter.disruption.events import REJECTED, NodeEvent, last_said
from decisions.diagnosis.detect.karpenter.disruption.holds import cause_of, consolidate_after
from decisions.diagnosis.detect.karpenter.disruption.savings import WAITS
from decisions.diagnosis.detect.karpenter.disruption.unready import not_initialized, without_types
from decisions.diagnosis.detect.node_stay import NodeStay, Transition
from decisions.diagnosis.detection import Detection
from decisions.karpenter.budgets import Reason
from decisions.karpenter.disruption_checks import Check, Disruptable, DisruptionBlock
from decisions.karpenter.simulator.disruption import Candidate, Disruptions

_LONG_DRAIN = timedelta(minutes=15)
_OVERDUE = timedelta(minutes=30)
_READ_FROM_OBJECTS = (
    *(Check.NODE_ANNOTATION, Check.POD_ANNOTATION, Check.PDB, Check.SEVERAL_PDBS, Check.STATIC, Check.NEVER),
    *(Check.WHEN_EMPTY, Check.CONSOLIDATE_AFTER, Check.BUDGET),
)
_UNJUDGED = (Check.UNPRICED, Check.NOT_RERUN, Check.PODS_UNREAD)
_MAY_BE_PREFERENCE = (Cause.NO_ROOM_ELSEWHERE, Cause.NO_CHEAPER_NODE, Cause.SPOT_TO_SPOT_BLOCKED)


class NodeStays:
    def __init__(self, context: KarpenterContext, disruptions: Disruptions, health: Detection | None) -> None:
        self._context, self._disruptions, self._health = context, disruptions, health
        self.removable_since: dict[str, datetime] = {}

    def review(self) -> list[NodeStay]:
        """A node that is left out keeps Cluster Autoscaler's report."""
        context, shared = self._context, self._context.shared
        candidates = self._disruptions.candidates
        outcomes = [self._disruptions.outcome(one) for one in candidates]
        found = {one.node.name: self._stay(one, outcome) for one, outcome in zip(candidates, outcomes, strict=True)}
        pools = {one.node.name: one.claim.pool for one in candidates}
        named = [said.node for said in context.karpenter.messages if said.node and shared.frame.is_partial]
        for name in dict.fromkeys((*context.cluster.nodes, *named)):
            if name not in found and (other := self._without_claim(name, context.cluster.nodes.get(name))):
                found[name] = other
        nodes, node_infos = context.cluster.nodes, shared.simulation.snapshot.node_infos if shared.sees_all_pods else {}
        pools = {name: node.labels.get(NODE_POOL, "") for name, node in nodes.items()} | pools
        return [
            NodeStay(name, one, pools.get(name) or None, nodes.get(name), node_infos.get(name))
            for name, one in found.items()
        ]

    def _without_claim(self, name: str, node: Node | None) -> Detection | Transition | None:
        context, pool = self._context, node.labels.get(NODE_POOL) if node else None
        if node and node.metadata.deletion_timestamp:
            return Transition.BEING_REMOVED if pool else None
        if node and not pool:
            return None if context.shared.has_cluster_autoscaler or node.is_karpenter else WithoutNodeClaim()
        if (
            node
            and node.spec.provider_id
            and "NodeClaim" in context.cluster.listed
            and not context.shared.frame.is_partial
        ):
            return WithoutNodeClaim(karpenter_pool=pool)
        said = last_said(name, None, context)
        if said and said.hold and said.hold.check is Check.DELETING:
            return Transition.BEING_REMOVED
        if said and said.hold and said.hold.check not in (Check.INITIALIZED, Check.NOMINATED):
            return self._from_event(said.hold, said, name, pool or "")
        return UnknownDisruption(hold=DisruptionBlock(Check.PODS_UNREAD), node=name) if node else None

    def _stay(self, one: Candidate, outcome: DisruptionBlock | Disruptable) -> Detection | Transition:
        check = outcome.check if isinstance(outcome, DisruptionBlock) else None
        if check is Check.DELETING:
            return self._leaving(one)
        if check is Check.INITIALIZED:
            return not_initialized(one, self._context)
        if check is Check.POOL and (fault := without_types(one.claim.pool, self._context)):
            return fault
        said = last_said(one.node.name, one, self._context)
        found = self._reconciled(one, outcome, said)
        if found.cause is Cause.SCALE_DOWN_PENDING:
            return self._waiting(one, outcome, said) or found
        is_drift = isinstance(outcome, DisruptionBlock) and outcome.reason is Reason.DRIFTED
        return found.qualified(Drifted()) if is_drift and check not in _UNJUDGED and not found.caveats else found

    def _reconciled(self, one: Candidate, outcome: DisruptionBlock | Disruptable, said: NodeEvent | None) -> Detection:
        """The objects outrank an event, which may be old. An event outranks a scheduling run of ours."""
        context, name, pool = self._context, one.node.name, one.claim.pool
        check, is_sure = (outcome.check, outcome.is_sure) if isinstance(outcome, DisruptionBlock) else (None, True)
        hold = said.hold if said and said.hold and not self._is_refuted(said.hold, one) else None
        agrees = hold is not None and hold.check is check
        found = cause_of(
            outcome._replace(is_sure=True) if agrees and isinstance(outcome, DisruptionBlock) else outcome,
            name,
            pool,
            context,
            is_said=agrees,
        )
        if found.cause is not Cause.UNKNOWN and (agrees or (is_sure and check in _READ_FROM_OBJECTS)):
            return replace(found, certainty=Certainty.CONFIRMED)
        if said and hold and check not in WAITS:
            told = cause_of(hold, name, pool, context, is_said=True)
            if check is Check.PREFERENCE and is_sure and told.cause in _MAY_BE_PREFERENCE:
                return found
            differs = is_sure and check not in _UNJUDGED and found.cause not in (told.cause, Cause.UNKNOWN)
            return self._from_event(hold, said, name, pool, found.cause if differs else None)
        if said and not said.hold and check not in WAITS and not isinstance(outcome, Disruptable):
            # Karpenter has chosen the node, perhaps together with others.
            replacements = 1 if "replace" in said.message.text else 0
            chosen = cause_of(Disruptable(Reason.UNDERUTILIZED, replacements), name, pool, context)
            return chosen.qualified(FromKarpenterEvent(said.message.at))
        if check is Check.SPOT_GATE and not context.karpenter.settings.is_known:
            return replace(found, certainty=Certainty.POSSIBLE)
        if is_sure or found.cause is Cause.UNKNOWN:
            return found
        is_stated = check in (Check.UNPRICED, Check.PDB)
        return replace(found, certainty=Certainty.POSSIBLE, caveats=() if is_stated else (PartialRerun(),))

    def _is_refuted(self, hold: DisruptionBlock, one: Candidate) -> bool:
        """Whether the objects were read that such an event is about, and no longer show it."""
        context, evictions = self._context, self._disruptions.evictions
        if hold.check in (Check.PDB, Check.SEVERAL_PDBS):
            was_read = context.shared.sees_all_pods and "PodDisruptionBudget" in context.cluster.listed
            return was_read and evictions.by_pdb(one.pods) is None
        if hold.check is Check.POD_ANNOTATION:
            return context.shared.sees_all_pods and evictions.by_annotation(one.pods) is None
        if hold.check is Check.WHEN_EMPTY and not context.shared.sees_all_pods:
            return False
        is_empty = context.shared.sees_all_pods and not one.moving and hold.check is not Check.POOL
        is_setting = hold.check in (Check.NEVER, Check.WHEN_EMPTY) and one.claim.pool in context.pools
        return is_empty or is_setting or hold.check is Check.NODE_ANNOTATION

    def _from_event(
        self, hold: DisruptionBlock, said: NodeEvent, node: str, pool: str, rerun: Cause | None = None
    ) -> Detection:
        found = cause_of(hold, node, pool, self._context, is_said=True)
        return found.qualified(FromKarpenterEvent(said.message.at, rerun), Certainty.LIKELY)

    def _waiting(
        self, one: Candidate, outcome: DisruptionBlock | Disruptable, said: NodeEvent | None
    ) -> Detection | None:
        """What is wrong with a wait that does not end."""
        shared, now = self._context.shared, self._context.karpenter.now
        is_timed = isinstance(outcome, DisruptionBlock) and outcome.check in WAITS
        if not is_timed and self._health:
            return self._health
        if not is_timed and said and said.message.reason == REJECTED and "reason: budget" not in said.message.text:
            return ConsolidationStarved()
        move = self._disruptions.outcome(one, WAITS) if is_timed else outcome
        if not (now and isinstance(move, Disruptable)) or move.reason is Reason.DRIFTED:
            return None
        since = self.removable_since[one.claim.name] = shared.memory.karpenter.removable_since.get(one.claim.name, now)
        wait = consolidate_after(one.claim.pool, self._context) or timedelta()
        if now - since <= 2 * wait + _OVERDUE:
            return None
        if is_timed:
            return ConsolidationStarved(wait=wait or None, waited=now - since) if wait else None
        # Karpenter consolidates one set of nodes at a time, so in a large scale-in a node waits for its turn.
        is_busy = any(not shared.is_older(gone.at, _OVERDUE) for gone in shared.memory.karpenter.departures.departures)
        return None if is_busy else UnknownDisruption(unneeded_for=now - since, node=one.node.name)

    def _leaving(self, one: Candidate) -> Detection | Transition:
        context, evictions = self._context, self._disruptions.evictions
        waited = context.shared.age(one.deleted)
        # A pod that was evicted may take its own grace period to stop.
        stopping = max(
            (pod.pod_template.spec.termination_grace_period_seconds for pod in one.pods if pod.deleted), default=0
        )
        if not (waited and one.deleted) or (waited - _LONG_DRAIN).total_seconds() <= stopping:
            return Transition.BEING_REMOVED
        hold = evictions.by_annotation(one.pods) or evictions.by_pdb(one.pods)
        if self._health and not hold:
            return self._health
        errors = context.karpenter.about(one.node.name, "FailedDraining", "AwaitingVolumeDetachment")
        grace = parse_duration(one.claim.spec.termination_grace_period)
        return DrainStuck(
            error=errors[-1].text if errors else "",
            waited=waited,
            pod=hold.pods[0] if hold else None,
            held_by=hold.check if hold else None,
            deadline=None if grace is None else one.deleted + grace,
        )
