"""Restores the labels of one pod alone, which a shared pod template leaves out, where a selector reads them."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from decisions.cluster.controllers import PodDisruptionBudget
from decisions.cluster.names import POD_IDENTITY_KEYS
from decisions.cluster.pods import Pod
from decisions.cluster.podspec import PodSpec
from decisions.cluster.selectors import LabelSelector

_NO_AFFINITY = PodSpec().affinity


def keep_identities_if_selected(
    pods: dict[tuple[str, str], Pod], budgets: Iterable[PodDisruptionBudget]
) -> dict[tuple[str, str], Pod]:
    keys = {key for budget in budgets for key in _keys(budget.spec.selector)}
    for pod_template in {pod.pod_template for pod in pods.values()}:
        spec = pod_template.spec
        if spec.topology_spread_constraints or spec.affinity is not _NO_AFFINITY:
            keys.update(selected_keys(spec))
    if keys.isdisjoint(POD_IDENTITY_KEYS):
        return pods
    return {
        name: replace(pod, pod_template=replace(pod.pod_template, labels=pod.pod_template.labels | pod.identity))
        if pod.identity
        else pod
        for name, pod in pods.items()
    }


def selected_keys(spec: PodSpec) -> Iterator[str]:
    for term in spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required:
        yield from (*_keys(term.label_selector), *term.match_label_keys, *term.mismatch_label_keys)
    for constraint in spec.topology_spread_constraints:
        yield from (*_keys(constraint.label_selector), *constraint.match_label_keys)


def _keys(selector: LabelSelector | None) -> list[str]:
    return [*selector.match_labels, *(entry.key for entry in selector.match_expressions)] if selector else []
