"""Hard topology spread constraints."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import SpreadConstraint
from decisions.cluster.selectors import Requirements
from decisions.scheduler.features import SchedulerFeatures
from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.filters.taint_toleration import untolerated
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.per_node import PerNode
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot
from decisions.scheduler.terms import NO_PODS, Selection, own_values
from decisions.scheduler.topology_counts import EligibleNodes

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
        return min(map(self.counts.get, self.domains, repeat(0)), default=0)


def spreads_of(pod_template: PodTemplate, snapshot: Snapshot) -> list[Spread]:
    if not pod_template.spec.topology_spread_constraints:
        return []
    features = snapshot.features
    constraints = [constraint for constraint in pod_template.spec.topology_spread_constraints if constraint.is_hard]
    keys = frozenset(constraint.topology_key for constraint in constraints)
    spreads = []
    for constraint in constraints:
        pool = _pool(pod_template, constraint, keys, snapshot)
        selection = _selection(pod_template, constraint, features)
        counts_none = not selection.requirements and features.empty_spread_selector_counts_none
        counter = snapshot.topology.selected(
            (NO_PODS if counts_none else selection,),
            constraint.topology_key,
            pool if features.spread_counts_eligible_nodes else None,
        )
        min_domains = (constraint.min_domains or 1) if features.spread_min_domains else 1
        selects_itself = selection._replace(with_terminating=True).selects(pod_template)
        spreads.append(
            Spread(constraint, pool.domains[constraint.topology_key], counter.counts, selects_itself, min_domains)
        )
    return spreads


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check | None:
    spreads = spreads_of(pod_info.pod_template, snapshot)

    def check(node_info: NodeInfo) -> Sequence[Failure]:
        failures = []
        for spread in spreads:
            constraint = spread.constraint
            key = constraint.topology_key
            domain = node_info.labels.get(key)
            if domain is None:
                failures.append(Failure(PLUGIN, Constraint.SPREAD_KEY, f"the node has no {key} label", key, constraint))
                continue
            after = (spread.counts.get(domain, 0) if domain in spread.domains else 0) + spread.selects_itself
            if after > constraint.max_skew and after - (emptiest := spread.emptiest()) > constraint.max_skew:
                where = "this node" if domain == node_info.name else domain
                detail = f"{key}: {where} would hold {after}, the emptiest {emptiest}; maxSkew is {constraint.max_skew}"
                failures.append(Failure(PLUGIN, Constraint.SPREAD_SKEW, detail, key, constraint))
        return failures

    return check if spreads else None


def _selection(pod_template: PodTemplate, constraint: SpreadConstraint, features: SchedulerFeatures) -> Selection:
    if constraint.label_selector is None:
        return NO_PODS
    requirements = constraint.label_selector.requirements
    if features.spread_min_domains:
        requirements += own_values(pod_template, constraint.match_label_keys)
    return Selection(frozenset([pod_template.namespace]), requirements, with_terminating=False)


def _pool(
    pod_template: PodTemplate, constraint: SpreadConstraint, keys: frozenset[str], snapshot: Snapshot
) -> EligibleNodes:
    has_policies = snapshot.features.spread_policies
    selector = None if has_policies and constraint.node_affinity_policy == "Ignore" else selector_of(pod_template.spec)
    honours_taints = has_policies and constraint.node_taints_policy == "Honor"

    def admits(node_info: NodeInfo) -> bool:
        if honours_taints and untolerated(pod_template.spec, node_info.node.spec.taints):
            return False
        return selector is None or selector.matches(node_info.name, node_info.labels)

    def make() -> tuple[EligibleNodes, Requirements]:
        terms = selector.node_selector_terms if selector else ()
        required = terms[0].match_expressions if len(terms) == 1 else ()
        return EligibleNodes(keys, PerNode(admits, selector, reads_spec=honours_taints).__getitem__), required

    identity = keys, selector, pod_template.spec.tolerations if honours_taints else None
    return snapshot.pool(identity, make)
