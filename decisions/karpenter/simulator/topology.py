"""Spread, affinity and anti-affinity as Karpenter counts them: it also counts domains that have no node yet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from decisions.cluster.names import HOSTNAME
from decisions.cluster.nodes import Taint
from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import Toleration
from decisions.cluster.state import ClusterState
from decisions.karpenter.requirements import RequirementSet, ValueSet, one_of, stable_key
from decisions.karpenter.settings import KarpenterSettings
from decisions.karpenter.simulator.nodes import ExistingNode, PoolTemplate
from decisions.karpenter.simulator.pods import SCHEDULER, PodNeeds, required_terms
from decisions.scheduler.terms import NO_PODS, Selection, own_values, resolve


class RuleKind(Enum):
    SPREAD = "topology spread"
    AFFINITY = "pod affinity"
    ANTI_AFFINITY = "pod anti-affinity"


class TopologyRule(NamedTuple):
    kind: RuleKind
    key: str
    selection: Selection
    max_skew: int = 0
    min_domains: int | None = None
    node_terms: tuple[RequirementSet, ...] = ()
    """A spread counts only nodes that meet one of these."""
    tolerations: tuple[Toleration, ...] | None = None
    """Set when nodes and NodePools with other taints do not count."""

    def tolerates(self, taints: Iterable[Taint]) -> bool:
        own = self.tolerations
        return own is None or all(any(one.tolerates(taint) for one in own) for taint in taints)

    def counts_node(self, taints: Iterable[Taint], requirements: RequirementSet) -> bool:
        if self.kind is not RuleKind.SPREAD:
            return True
        conflicts = (requirements.conflicts(term, is_planned=False) for term in self.node_terms)
        return self.tolerates(taints) and not (self.node_terms and all(conflicts))


class TopologyGroup:
    """One rule, with the number of its pods in each domain."""

    def __init__(self, rule: TopologyRule, domains: Iterable[str]) -> None:
        self.rule = rule
        self.counts = Counter(dict.fromkeys(sorted(domains), 0))
        self.uncounted: Counter[str] = Counter()
        """By domain, the pods placed under this rule that its selector does not match."""

    def domains_for(self, pod: PodNeeds, node: ValueSet, listed: Sequence[str] = ()) -> list[str]:
        """The domains that the pod may take, among those that the node allows."""
        rule, counts, own = self.rule, self.counts, pod.strict.allowed(self.rule.key)
        reached = list(node.values) if rule.key == HOSTNAME else [domain for domain in counts if domain in node]
        if rule.kind is RuleKind.SPREAD:
            # Ties go by the order of a Go map, which most often starts at the value that was listed first.
            # A pod that its own selector does not match leaves the tie as it was, so such pods take turns.
            in_order = [*(one for one in listed if one in reached), *reached]
            best = min(in_order, key=lambda one: (counts[one], self.uncounted[one]), default=None)
            room = self._fewest(own) + rule.max_skew - (1 if rule.selection.selects(pod.template) else 0)
            return [best] if best is not None and counts[best] <= room else []
        reached = [domain for domain in reached if domain in own]
        if rule.kind is RuleKind.ANTI_AFFINITY:
            return [domain for domain in reached if not counts[domain]]
        if taken := [domain for domain in reached if counts[domain]]:
            return taken
        is_first = rule.selection.selects(pod.template) and not any(n and d in own for d, n in counts.items())
        return reached[:1] if is_first else []

    def _fewest(self, own: ValueSet) -> int:
        """Karpenter can always add a node, so the fewest on one node is 0."""
        if self.rule.key == HOSTNAME:
            return 0
        counts = [count for domain, count in self.counts.items() if domain in own]
        return 0 if len(counts) < (self.rule.min_domains or 0) else min(counts, default=2**31)


class Topology:
    def __init__(
        self,
        cluster: ClusterState,
        settings: KarpenterSettings,
        pools: Sequence[PoolTemplate],
        nodes: Sequence[ExistingNode],
    ) -> None:
        self._cluster, self._settings, self._pools = cluster, settings, pools
        self._nodes = [node for node in nodes if node.is_registered]
        self._groups: dict[TopologyRule, TopologyGroup] = {}
        self._inverse: dict[TopologyRule, TopologyGroup] = {}
        """Required anti-affinity, with the pods that own the term counted instead of those that it selects."""
        self._owned: dict[PodNeeds, list[TopologyGroup]] = {}
        self._repelled_by: dict[PodNeeds, list[TopologyGroup]] = {}
        self._counted_in: dict[PodNeeds, list[TopologyGroup]] = {}
        self._bound: dict[str, dict[PodTemplate, list[ExistingNode]]] = {}
        for node in self._nodes:
            for template in node.pods:
                self._bound.setdefault(template.namespace, {}).setdefault(template, []).append(node)
        for by_template in self._bound.values():
            for template, holders in by_template.items():
                for group in self._inverse_groups(template):
                    group.counts.update(filter(None, (node.domain(group.rule.key) for node in holders)))

    def introduce(self, pod: PodNeeds) -> None:
        """A rule counts only the pods that are placed after this call, besides those that are bound."""
        if pod not in self._owned:
            self._inverse_groups(pod.template)
            self._owned[pod] = [self._group(rule) for rule in dict.fromkeys(self._rules(pod.template))]

    def groups_of(self, pod: PodNeeds) -> list[TopologyGroup]:
        """Its own rules, and those of other pods that keep it away."""
        if pod not in self._repelled_by:
            repelling = [group for group in self._inverse.values() if group.rule.selection.selects(pod.template)]
            self._repelled_by[pod] = self._owned[pod] + repelling
        return self._repelled_by[pod]

    def narrow(
        self, pod: PodNeeds, requirements: RequirementSet, hostname: str, pool: PoolTemplate | None
    ) -> RequirementSet | TopologyGroup:
        """What the pod's rules add to a node's requirements, or the group that allows no domain."""
        added: dict[str, ValueSet] = {}
        for group in self.groups_of(pod):
            key = group.rule.key
            node = one_of([hostname]) if key == HOSTNAME else requirements.allowed(key)
            allowed = one_of(group.domains_for(pod, node, pool.listed.get(key, ()) if pool else ()))
            added[key] = allowed = added[key] & allowed if key in added else allowed
            if allowed.is_empty:
                return group
        added.pop(HOSTNAME, None)
        return RequirementSet(added.items())

    def record(self, pod: PodNeeds, taints: Sequence[Taint], requirements: RequirementSet, hostname: str) -> None:
        if pod not in self._counted_in:
            selecting = [group for group in self._groups.values() if group.rule.selection.selects(pod.template)]
            self._counted_in[pod] = selecting + self._inverse_groups(pod.template)
        for group in self._counted_in[pod]:
            rule = group.rule
            domains = one_of([hostname]) if rule.key == HOSTNAME else requirements.allowed(rule.key)
            # A pod with anti-affinity blocks every domain that its node might get.
            is_counted = rule.kind is RuleKind.ANTI_AFFINITY or len(domains.values) == 1
            if is_counted and not domains.is_complement and rule.counts_node(taints, requirements):
                group.counts.update(domains.values)
        for group in self._owned.get(pod, ()):
            if group.rule.kind is RuleKind.SPREAD and group not in self._counted_in[pod]:
                group.uncounted.update(requirements.allowed(group.rule.key).values)

    def offering(self, rule: TopologyRule) -> dict[str, list[str]]:
        """The NodePools that offer each of a rule's domains."""
        pools: dict[str, list[str]] = {}
        for pool in self._pools:
            for domain in pool.domains(rule.key) if rule.tolerates(pool.taints) else ():
                pools.setdefault(domain, []).append(pool.name)
        return pools

    def _group(self, rule: TopologyRule) -> TopologyGroup:
        if rule in self._groups:
            return self._groups[rule]
        domains = set(self.offering(rule))
        if rule.key != HOSTNAME:
            counted = (
                node for node in self._nodes if node.domain(rule.key) not in domains and self._counts(rule, node)
            )
            domains.update(filter(None, (node.domain(rule.key) for node in counted)))
        group = self._groups[rule] = TopologyGroup(rule, domains)
        for template in self._maybe_selected(rule.selection):
            if not template.terminating and rule.selection.selects(template):
                holders = self._bound[template.namespace][template]
                group.counts.update(filter(None, (n.domain(rule.key) for n in holders if self._counts(rule, n))))
        self._counted_in.clear()
        return group

    def _maybe_selected(self, selection: Selection) -> Iterable[PodTemplate]:
        """Found by one label where the selector has one, so that a rule does not cost a pass over every workload."""
        listing = (one for one in selection.requirements if one.operator == "In")
        found = [
            [t for value in sorted({*one.values}) for t in self._by_label.get((one.key, value), ())] for one in listing
        ]
        namespaces = self._bound if selection.namespaces is None else sorted(selection.namespaces)
        found.sort(key=len)
        return found[0] if found else [one for name in namespaces for one in self._bound.get(name, ())]

    @cached_property
    def _by_label(self) -> dict[tuple[str, str], list[PodTemplate]]:
        found: dict[tuple[str, str], list[PodTemplate]] = {}
        for template in (one for templates in self._bound.values() for one in templates):
            for label in template.labels.items():
                found.setdefault(label, []).append(template)
        return found

    def _counts(self, rule: TopologyRule, node: ExistingNode) -> bool:
        return rule.kind is not RuleKind.SPREAD or rule.counts_node(node.taints, node.requirements)

    def _inverse_groups(self, template: PodTemplate) -> list[TopologyGroup]:
        groups = []
        for term in template.spec.affinity.pod_anti_affinity.required:
            selection, key = resolve(term, template, self._cluster, SCHEDULER)
            rule = TopologyRule(RuleKind.ANTI_AFFINITY, stable_key(key), selection)
            if rule not in self._inverse:
                offered = self.offering(rule._replace(tolerations=template.spec.tolerations))
                self._inverse[rule] = TopologyGroup(rule, offered)
                self._repelled_by.clear()
            groups.append(self._inverse[rule])
        return groups

    def _rules(self, template: PodTemplate) -> Iterator[TopologyRule]:
        spec, has_policies = template.spec, self._settings.features.spread_policies
        for rule in spec.topology_spread_constraints:
            own = own_values(template, rule.match_label_keys) if has_policies else ()
            selector = rule.label_selector
            yield TopologyRule(
                RuleKind.SPREAD,
                stable_key(rule.topology_key),
                Selection(frozenset([template.namespace]), selector.requirements + own) if selector else NO_PODS,
                rule.max_skew,
                rule.min_domains,
                ()
                if has_policies and rule.node_affinity_policy == "Ignore"
                else tuple(filter(None, required_terms(spec))),
                spec.tolerations if has_policies and rule.node_taints_policy == "Honor" else None,
            )
        kinds = {RuleKind.AFFINITY: spec.affinity.pod_affinity, RuleKind.ANTI_AFFINITY: spec.affinity.pod_anti_affinity}
        for kind, rules in kinds.items():
            for term in (*rules.required, *(weighted.pod_affinity_term for weighted in rules.preferred)):
                selection, key = resolve(term, template, self._cluster, SCHEDULER)
                yield TopologyRule(kind, stable_key(key), selection, tolerations=spec.tolerations)
