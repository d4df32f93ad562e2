"""The node selector and required node affinity."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from decisions.cluster.podspec import PodSpec
from decisions.cluster.selectors import NodeSelector, NodeSelectorTerm, Requirements, equalities
from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot


def selector_of(spec: PodSpec) -> NodeSelector | None:
    """Both rules as one selector; None when the pod has neither."""
    required = spec.affinity.node_affinity.required
    return _selector(tuple(spec.node_selector.items()), required) if spec.node_selector or required else None


# Thousands of workloads share a few selectors.
@lru_cache(maxsize=1024)
def _selector(labels: tuple[tuple[str, str], ...], required: NodeSelector | None) -> NodeSelector:
    plain = equalities(dict(labels))
    if required is None:
        return NodeSelector((NodeSelectorTerm(plain),))
    terms = (term for term in required.node_selector_terms if term.match_expressions or term.match_fields)
    return NodeSelector(tuple(NodeSelectorTerm(plain + term.match_expressions, term.match_fields) for term in terms))


def unmet(selector: NodeSelector, name: str, labels: Mapping[str, str]) -> Requirements:
    """The requirements that fail in the term that comes nearest to matching."""
    misses = (
        tuple(requirement for requirement in term.match_expressions if not requirement.matches(labels))
        + tuple(requirement for requirement in term.match_fields if not requirement.matches({"metadata.name": name}))
        for term in selector.node_selector_terms
    )
    return min(misses, key=len, default=())


def describe_mismatch(selector: NodeSelector, node_info: NodeInfo) -> str:
    parts = [
        f"needs {requirement}, node has {node_info.labels.get(requirement.key, 'no such label')}"
        if requirement.key != "metadata.name"
        else f"needs the node {', '.join(requirement.values)}"
        for requirement in unmet(selector, node_info.name, node_info.labels)
    ]
    return "; ".join(parts) or "its node affinity is empty, which matches no node"


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check | None:
    selector = selector_of(pod_info.pod_template.spec)
    if selector is None:
        return None

    def check(node_info: NodeInfo) -> Sequence[Failure]:
        if selector.matches(node_info.name, node_info.labels):
            return ()
        return (Failure("NodeAffinity", Constraint.SELECTOR, describe_mismatch(selector, node_info), subject=selector),)

    return check
