"""Affinity terms, resolved for the pod that owns them."""

from typing import NamedTuple

from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import PodAffinityTerm
from decisions.cluster.selectors import Requirement, Requirements, all_match, describe
from decisions.cluster.state import ClusterState
from decisions.scheduler.features import SchedulerFeatures


class Selection(NamedTuple):
    """Which pods a rule is about."""

    namespaces: frozenset[str] | None
    """None for all."""
    requirements: Requirements
    with_terminating: bool = True

    def selects(self, pod_template: PodTemplate) -> bool:
        return (
            (self.namespaces is None or pod_template.namespace in self.namespaces)
            and (self.with_terminating or not pod_template.terminating)
            and all_match(self.requirements, pod_template.labels)
        )

    def __str__(self) -> str:
        return f"pods with {describe(self.requirements)}" if self.requirements else "all pods"


NO_PODS = Selection(frozenset(), ())


class Term(NamedTuple):
    selection: Selection
    key: str


def own_values(pod_template: PodTemplate, keys: tuple[str, ...], operator: str = "In") -> Requirements:
    return tuple(Requirement(key, operator, (pod_template.labels[key],)) for key in keys if key in pod_template.labels)


def resolve(term: PodAffinityTerm, owner: PodTemplate, cluster: ClusterState, features: SchedulerFeatures) -> Term:
    if term.label_selector is None:
        return Term(NO_PODS, term.topology_key)
    requirements = term.label_selector.requirements
    if features.affinity_label_keys:
        # The API server has merged these into a real pod's selector, but not into a manifest's.
        merged = own_values(owner, term.match_label_keys) + own_values(owner, term.mismatch_label_keys, "NotIn")
        requirements += tuple(requirement for requirement in merged if requirement not in requirements)
    return Term(Selection(_namespaces(term, owner, cluster, features), requirements), term.topology_key)


def _namespaces(
    term: PodAffinityTerm, owner: PodTemplate, cluster: ClusterState, features: SchedulerFeatures
) -> frozenset[str] | None:
    selector = term.namespace_selector if features.namespace_selector else None
    if selector is None:
        return frozenset(term.namespaces or [owner.namespace])
    if not (requirements := selector.requirements):
        return None
    selected = (name for name, labels in cluster.namespace_labels.items() if all_match(requirements, labels))
    return frozenset([*term.namespaces, *selected])
