"""Hard topology spread constraints."""

from collections.abc import Sequence
from typing import NamedTuple

from decisions.cluster.pods import Shape
from decisions.cluster.podspec import SpreadConstraint
from decisions.cluster_autoscaler.versions import Behaviour, Change
from decisions.scheduler.filters.failure import Check, Failure, Rule
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.filters.taint_toleration import untolerated
from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.snapshot import Snapshot
from decisions.scheduler.terms import NO_PODS, Selection, own_values
from decisions.scheduler.topology_counts import Pool

PLUGIN = "PodTopologySpread"


class Spread(NamedTuple):
    """One constraint, with live counts."""

    constraint: SpreadConstraint
    domains: dict[str, int]
    counts: dict[str, int]
    selects_itself: bool
    min_domains: int

    def emptiest(self) -> int:
        if len(self.counts) < len(self.domains) or len(self.domains) < self.min_domains:
            return 0
        return min((self.counts.get(domain, 0) for domain in self.domains), default=0)


def spreads_of(shape: Shape, snapshot: Snapshot) -> list[Spread]:
    behaviour = snapshot.behaviour
    constraints = [constraint for constraint in shape.spec.topology_spread_constraints if constraint.is_hard]
    keys = frozenset(constraint.topology_key for constraint in constraints)
    spreads = []
    for constraint in constraints:
        pool = _pool(shape, constraint, keys, snapshot)
        selection = _selection(shape, constraint, behaviour)
        counts_none = not selection.requirements and Change.EMPTY_SPREAD_SELECTOR_COUNTS_NONE in behaviour
        tally = snapshot.tallies.selected(
            (NO_PODS if counts_none else selection,),
            constraint.topology_key,
            pool if Change.SPREAD_COUNTS_ELIGIBLE_NODES in behaviour else None,
        )
        min_domains = (constraint.min_domains or 1) if Change.SPREAD_MIN_DOMAINS in behaviour else 1
        selects_itself = selection._replace(with_terminating=True).selects(shape)
        spreads.append(
            Spread(constraint, pool.domains[constraint.topology_key], tally.counts, selects_itself, min_domains)
        )
    return spreads


def prepare(demand: Demand, snapshot: Snapshot) -> Check | None:
    spreads = spreads_of(demand.shape, snapshot)

    def check(host: Host) -> Sequence[Failure]:
        failures = []
        for spread in spreads:
            constraint = spread.constraint
            key = constraint.topology_key
            domain = host.labels.get(key)
            if domain is None:
                failures.append(Failure(PLUGIN, Rule.SPREAD_KEY, f"the node has no {key} label", key, constraint))
                continue
            after = (spread.counts.get(domain, 0) if domain in spread.domains else 0) + spread.selects_itself
            if after > constraint.max_skew and after - (emptiest := spread.emptiest()) > constraint.max_skew:
                where = "this node" if domain == host.name else domain
                detail = f"{key}: {where} would hold {after}, the emptiest {emptiest}; maxSkew is {constraint.max_skew}"
                failures.append(Failure(PLUGIN, Rule.SPREAD_SKEW, detail, key, constraint))
        return failures

    return check if spreads else None


def _selection(shape: Shape, constraint: SpreadConstraint, behaviour: Behaviour) -> Selection:
    if constraint.label_selector is None:
        return NO_PODS
    requirements = constraint.label_selector.requirements
    if Change.SPREAD_MIN_DOMAINS in behaviour:
        requirements += own_values(shape, constraint.match_label_keys)
    return Selection(frozenset([shape.namespace]), requirements, with_terminating=False)


def _pool(shape: Shape, constraint: SpreadConstraint, keys: frozenset[str], snapshot: Snapshot) -> Pool:
    has_policies = Change.SPREAD_POLICIES in snapshot.behaviour
    selector = None if has_policies and constraint.node_affinity_policy == "Ignore" else selector_of(shape.spec)
    honours_taints = has_policies and constraint.node_taints_policy == "Honor"

    def admits(host: Host) -> bool:
        if honours_taints and untolerated(shape.spec, host.node.spec.taints):
            return False
        return selector is None or selector.matches(host.name, host.labels)

    return snapshot.pool((keys, selector, shape.spec.tolerations if honours_taints else None), keys, admits)
