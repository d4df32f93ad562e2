"""Finds the PodDisruptionBudgets that select a pod."""

from decisions.cluster.label_index import SelectorIndex
from decisions.cluster.pods import PodTemplate
from decisions.cluster.selectors import LabelSelector, Requirements, all_match

BudgetSelectors = list[tuple[str, str, LabelSelector | None]]
"""The namespace, name and selector of each budget."""


class BudgetIndex:
    def __init__(self, selectors: BudgetSelectors) -> None:
        self.selectors = selectors
        self._index: SelectorIndex[tuple[str, Requirements]] = SelectorIndex()
        for namespace, name, selector in selectors:
            if selector is not None:
                requirements = selector.requirements
                self._index.add([namespace], requirements, (name, requirements))

    def names_for(self, pod_template: PodTemplate) -> list[str]:
        candidates = self._index.candidates(pod_template.namespace, pod_template.labels)
        return [name for name, requirements in candidates if all_match(requirements, pod_template.labels)]
