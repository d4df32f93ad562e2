"""Takes a node through Karpenter's disruption checks, in its order."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, cached_property

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.karpenter import CAPACITY_TYPE, DISRUPTED_TAINT, DO_NOT_DISRUPT, INITIALIZED, NodeClaim, NodePool
from decisions.cluster.names import ZONE
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster.state import ClusterState
from decisions.cluster.times import parse_duration
from decisions.karpenter.budgets import Allowance, Reason, allowance
from decisions.karpenter.catalogue import Catalogue
from decisions.karpenter.disruption_checks import BALANCED_THRESHOLD, Check, Disruptable, DisruptionBlock
from decisions.karpenter.settings import KarpenterSettings
from decisions.karpenter.simulator.consolidation import consolidation, price_of, unplaced
from decisions.karpenter.simulator.eviction import Evictions, eviction_cost, would_move
from decisions.karpenter.simulator.pods import is_provisionable, why_ignored, without_preferences
from decisions.karpenter.simulator.removals import Removals
from decisions.karpenter.simulator.scheduler import Plan

WORK = 60_000
"""Enough for the nodes of one to three thousand pods."""
_FROM_PREFERENCES = (Check.ONE_REPLACEMENT, Check.SPOT_GATE, Check.SPOT_TYPES, Check.PRICE, Check.MIN_VALUES)


class Candidate(Struct, frozen=True, eq=False):
    node: Node
    claim: NodeClaim
    pods: Sequence[Pod]
    moving: Sequence[Pod]
    cost: float
    """Of evicting its pods."""

    @property
    def deleted(self) -> datetime | None:
        return self.claim.metadata.deletion_timestamp or self.node.metadata.deletion_timestamp

    @property
    def is_leaving(self) -> bool:
        """A node is tainted while its replacement starts."""
        return bool(self.deleted) or self.node.has_taint(DISRUPTED_TAINT)

    @property
    def is_initialized(self) -> bool:
        return self.node.labels.get(INITIALIZED) == "true"


class Disruptions(Struct, frozen=True, dict=True):
    """Judges one node at a time. Karpenter's multi-node consolidation is not re-run."""

    cluster: ClusterState
    pools: Mapping[str, NodePool]
    catalogue_of: Callable[[NodePool], Catalogue]
    settings: KarpenterSettings
    now: datetime | None
    nominated: Collection[str] = ()
    without_types: Collection[str] = ()
    """The NodePools whose instance types Karpenter cannot list."""
    sees_all_pods: bool = True
    work: int = WORK

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Every node with a NodeClaim, the least disruptive first."""
        claims = {claim.status.provider_id: claim for claim in self.cluster.node_claims.values()}
        found = []
        for node in self.cluster.nodes.values():
            if node.spec.provider_id and (claim := claims.get(node.spec.provider_id)):
                pods = self.cluster.pods_by_node[node.name]
                moving = [pod for pod in pods if would_move(pod.pod_template)]
                found.append(Candidate(node, claim, pods, moving, sum(eviction_cost(p.pod_template) for p in moving)))
        return sorted(found, key=lambda one: (one.cost, one.node.name))

    @cached_property
    def by_pool(self) -> dict[str, list[Candidate]]:
        found: dict[str, list[Candidate]] = {}
        for one in self.candidates:
            found.setdefault(one.claim.pool, []).append(one)
        return found

    @cached_property
    def evictions(self) -> Evictions:
        return Evictions(self.cluster, self.settings.features, self.now)

    def outcome(self, one: Candidate, waived: Collection[Check] = ()) -> DisruptionBlock | Disruptable:
        """What keeps the node, if the `waived` checks did not exist."""
        return self._judge(one, waived, self._removals)[0]

    def would_go(self, waived: Mapping[str, Collection[Check]]) -> dict[str, DisruptionBlock | Disruptable]:
        """Each node's outcome when those before it are gone, so that two nodes never count on the same room.

        A budget with room only sets the pace, and a node that takes pods stays. To try another setting, pass other
        `pools` or `settings`. `waived` has the nodes to judge, in order, each with the checks to leave out.
        """
        removals, takers, found = self._new_removals(waived), set[str](), dict[str, DisruptionBlock | Disruptable]()
        named = {one.node.name: one for one in self.candidates}
        for name, checks in waived.items():
            one = named[name]
            found[name], plan = (
                (DisruptionBlock(Check.NOMINATED), None) if name in takers else self._judge(one, checks, removals)
            )
            if isinstance(found[name], Disruptable):
                takers |= removals().keep(name, plan or Plan(), one.moving)
        return found

    def holds(self, one: Candidate) -> list[DisruptionBlock]:
        """All that stops the node's consolidation before any scheduling run."""
        return list(self._holds(one, self._consolidation_reason(one)))

    def allowance(self, pool: NodePool, reason: Reason) -> Allowance | None:
        if (pool.name, reason) not in self._allowances:
            own = [one for one in self.by_pool.get(pool.name, ()) if one.is_initialized]
            own = [one for one in own if not one.claim.status.is_true("InstanceTerminating")]
            used_by = tuple(one.node.name for one in own if one.is_leaving or not one.node.is_ready)
            self._allowances[pool.name, reason] = allowance(pool, reason, len(own), used_by, self.now)
        return self._allowances[pool.name, reason]

    def _judge(
        self, one: Candidate, waived: Collection[Check], removals: Callable[[], Removals]
    ) -> tuple[DisruptionBlock | Disruptable, Plan | None]:
        """Drift goes first. When it is held, the node may still be consolidated."""
        reasons = [self._consolidation_reason(one)]
        if one.claim.status.is_true("Drifted"):
            reasons.insert(0, Reason.DRIFTED)
        holds = []
        for reason in reasons:
            hold = next((hold for hold in self._holds(one, reason) if hold.check not in waived), None)
            found, plan = (hold, None) if hold else self._rerun(one, reason, waived, removals)
            if isinstance(found, Disruptable):
                return found, plan
            holds.append(found._replace(reason=reason))
        return holds[0], None

    def _consolidation_reason(self, one: Candidate) -> Reason:
        is_empty = not (one.cost if self.settings.features.costless_pods_are_empty else one.moving)
        return Reason.EMPTY if is_empty and self.sees_all_pods else Reason.UNDERUTILIZED

    def _holds(self, one: Candidate, reason: Reason) -> Iterator[DisruptionBlock]:
        """The checks that need no scheduling run."""
        node, pool = one.node, self.pools.get(one.claim.pool)
        if one.is_leaving:
            yield DisruptionBlock(Check.DELETING)
        if not one.is_initialized:
            yield DisruptionBlock(Check.INITIALIZED)
        if node.name in self.nominated:
            yield DisruptionBlock(Check.NOMINATED)
        if node.metadata.annotations.get(DO_NOT_DISRUPT) == "true":
            yield DisruptionBlock(Check.NODE_ANNOTATION)
        if pool is None or pool.name in self.without_types:
            yield DisruptionBlock(Check.POOL)
            return
        if not (reason is Reason.DRIFTED and one.claim.spec.termination_grace_period):
            yield from filter(
                None, (check(one.pods) for check in (self.evictions.by_annotation, self.evictions.by_pdb))
            )
        if reason is not Reason.DRIFTED:
            yield from self._consolidation_holds(one, pool, reason)
        if (allowed := self.allowance(pool, reason)) and not allowed.left:
            yield DisruptionBlock(Check.BUDGET, allowance=allowed, until=allowed.until)

    def _consolidation_holds(self, one: Candidate, pool: NodePool, reason: Reason) -> Iterator[DisruptionBlock]:
        if pool.spec.replicas is not None:
            yield DisruptionBlock(Check.STATIC, number=pool.spec.replicas)
        missing = tuple(key for key in (CAPACITY_TYPE, ZONE) if key not in one.node.labels)
        if missing and reason is Reason.UNDERUTILIZED:
            yield DisruptionBlock(Check.LABELS, names=missing)
        if pool.spec.disruption.consolidate_after == "Never":
            yield DisruptionBlock(Check.NEVER)
        if pool.spec.disruption.consolidation_policy == "WhenEmpty" and reason is Reason.UNDERUTILIZED:
            yield DisruptionBlock(Check.WHEN_EMPTY, tuple(pod.key for pod in one.moving), is_sure=bool(one.moving))
        if until := self._waits_until(one):
            yield DisruptionBlock(Check.CONSOLIDATE_AFTER, until=until)

    def _waits_until(self, one: Candidate) -> datetime | None:
        pool, status = self.pools.get(one.claim.pool), one.claim.status
        wait = parse_duration(pool.spec.disruption.consolidate_after) if pool else None
        initialized = status.condition("Initialized")
        since = status.last_pod_event_time or (initialized.last_transition_time if initialized else None)
        is_waiting = wait and since and self.now and self.now < since + wait and not status.is_true("Consolidatable")
        return since + wait if is_waiting and since and wait else None

    def _rerun(
        self, one: Candidate, reason: Reason, waived: Collection[Check], removals: Callable[[], Removals]
    ) -> tuple[DisruptionBlock | Disruptable, Plan | None]:
        pool = self.pools[one.claim.pool]
        if reason is Reason.EMPTY:
            return Disruptable(reason, 0, price_of(one.node, self.catalogue_of(pool))), None
        if pool.spec.replicas is not None:
            return Disruptable(reason, 1), None
        if not self.sees_all_pods:
            return DisruptionBlock(Check.PODS_UNREAD), None
        found, plan = self._run(one, one.moving, reason, waived, removals())
        if isinstance(found, Disruptable) or found.check not in _FROM_PREFERENCES or self.settings.ignores_preferences:
            return found, plan
        templates = dict.fromkeys(pod.pod_template for pod in one.moving)
        plain = {
            old: replace(old, spec=spec) for old in templates if (spec := without_preferences(old.spec)) != old.spec
        }
        if not plain:
            return found, plan
        pods = [replace(pod, pod_template=plain.get(pod.pod_template, pod.pod_template)) for pod in one.moving]
        other, plan = self._run(one, pods, reason, waived, removals())
        if isinstance(other, DisruptionBlock):
            return found, None
        hold = DisruptionBlock(
            Check.PREFERENCE, tuple(p.key for p in one.moving if p.pod_template in plain), is_sure=found.is_sure
        )
        return (other, plan) if Check.PREFERENCE in waived else (hold, None)

    def _run(
        self, one: Candidate, pods: Sequence[Pod], reason: Reason, waived: Collection[Check], removals: Removals
    ) -> tuple[DisruptionBlock | Disruptable, Plan | None]:
        plan = removals.without(one.node.name, [*pods, *self._pods_without_node])
        if plan is None:
            return DisruptionBlock(Check.NOT_RERUN), None
        if hold := unplaced(plan, pods, is_whole=self._knows_all_types):
            return hold, plan
        if reason is Reason.DRIFTED:
            return Disruptable(reason, len(plan.claims)), plan
        pool = self.pools[one.claim.pool]
        price, spot_to_spot = price_of(one.node, self.catalogue_of(pool)), self.settings.spot_to_spot
        found = consolidation(plan, one.node, price, spot_to_spot=spot_to_spot or Check.SPOT_GATE in waived)
        if isinstance(found, DisruptionBlock):
            return found._replace(
                is_sure=found.is_sure and not any(not p.node_name for c in plan.claims for p in c.pods)
            ), plan
        if pool.name in self._balanced and found.saving is not None and Check.BALANCED not in waived:
            prices, costs = self._balanced[pool.name]
            score = (found.claimed_saving or found.saving) / prices / ((1 + one.cost) / costs)
            if score < BALANCED_THRESHOLD:
                return DisruptionBlock(Check.BALANCED, price=found.saving, score=score), plan
        return found, plan

    @cached_property
    def _balanced(self) -> dict[str, tuple[float, float]]:
        """The price and the disruption cost of each Balanced NodePool whose nodes all have a price."""
        found = {}
        for name, own in self.by_pool.items():
            if (pool := self.pools.get(name)) and pool.spec.disruption.consolidation_policy == "Balanced":
                prices = [price_of(one.node, self.catalogue_of(pool)) for one in own]
                if all(prices):
                    found[name] = sum(filter(None, prices)), sum(1 + one.cost for one in own)
        return found

    @cached_property
    def _pods_without_node(self) -> list[Pod]:
        """Pending pods and those of nodes being deleted. Each run places them too, and ignores their failures."""
        pending = [pod for pod in self.cluster.unbound_pods if is_provisionable(pod)]
        templates = {pod.pod_template for pod in pending}
        ignored = {one for one in templates if why_ignored(one, self.cluster, self.settings)}
        leaving = [pod for one in self.candidates if one.deleted for pod in one.moving]
        evicted = [pod for pod in leaving if not self.evictions.by_annotation([pod])]
        return [*(pod for pod in pending if pod.pod_template not in ignored), *evicted]

    @cached_property
    def _knows_all_types(self) -> bool:
        return all(self.catalogue_of(pool).is_whole for pool in self.pools.values() if pool.is_usable)

    @cached_property
    def _allowances(self) -> dict[tuple[str, Reason], Allowance | None]:
        return {}

    @cached_property
    def _removals(self) -> Callable[[], Removals]:
        return self._new_removals()

    def _new_removals(self, next_to_go: Iterable[str] = ()) -> Callable[[], Removals]:
        """Set up at the first run, which a cluster may never need."""
        shields = self.settings.features.wait_shields_destinations
        closed = (one.node.name for one in self.candidates if shields and self._waits_until(one))
        return cache(
            lambda: Removals(
                self.cluster, self.pools.values(), self.catalogue_of, self.settings, closed, self.work, next_to_go
            )
        )
