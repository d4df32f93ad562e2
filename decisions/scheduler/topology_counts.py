"""Counts by topology domain, which a Snapshot keeps up to date so that no filter rescans pods."""

from collections.abc import Callable, Iterable

from decisions.cluster.label_index import LabelIndex, SelectorIndex, required_labels
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.terms import Selection, Term


def _add(counts: dict[str, int], domain: str, change: int) -> None:
    if total := counts.get(domain, 0) + change:
        counts[domain] = total
    else:
        del counts[domain]


class EligibleNodes:
    """The nodes that a pod's spread constraints count, and the domains that they make up."""

    def __init__(self, keys: Iterable[str], admits: Callable[[NodeInfo], bool]) -> None:
        self._admits = admits
        self.members: set[NodeInfo] = set()
        self.domains: dict[str, dict[str, int]] = {key: {} for key in keys}

    def add(self, node_info: NodeInfo) -> None:
        if self.domains.keys() <= node_info.labels.keys() and self._admits(node_info):
            self.members.add(node_info)
            for key, counts in self.domains.items():
                _add(counts, node_info.labels[key], 1)

    def remove(self, node_info: NodeInfo) -> None:
        if node_info in self.members:
            self.members.remove(node_info)
            for key, counts in self.domains.items():
                _add(counts, node_info.labels[key], -1)


class DomainCounts:
    """How many of certain pods each domain holds. A domain with none is absent."""

    __slots__ = ("counts", "key", "pool")

    def __init__(self, key: str, pool: EligibleNodes | None = None) -> None:
        self.key = key
        self.pool = pool
        self.counts: dict[str, int] = {}

    def add(self, node_info: NodeInfo, change: int) -> None:
        domain = node_info.labels.get(self.key)
        if domain is not None and (self.pool is None or node_info in self.pool.members):
            _add(self.counts, domain, change)


class TopologyCounts:
    """Makes each counter on first use, and knows which counters each kind of pod adds to."""

    def __init__(self) -> None:
        self.fed_by: dict[PodInfo, list[DomainCounts]] = {}
        self.nodes_of: dict[PodInfo, dict[NodeInfo, int]] = {}
        self._pod_infos: LabelIndex[PodInfo] = LabelIndex()
        self._selected: dict[tuple[tuple[Selection, ...], str, EligibleNodes | None], DomainCounts] = {}
        self._selections: SelectorIndex[tuple[tuple[Selection, ...], DomainCounts]] = SelectorIndex()
        self._terms: SelectorIndex[Term] = SelectorIndex()
        self._owners: dict[Term, list[PodInfo]] = {}
        self._owned: dict[Term, DomainCounts] = {}

    def introduce(self, pod_info: PodInfo) -> list[Term]:
        """Returns its anti-affinity terms that no other kind of pod has."""
        pod_template = pod_info.pod_template
        self.nodes_of[pod_info] = {}
        fed = self.fed_by[pod_info] = []
        self._pod_infos.add(pod_template.namespace, pod_template.labels, pod_info)
        if self._selected:
            for selections, counter in self._selections.candidates(pod_template.namespace, pod_template.labels):
                if all(selection.selects(pod_template) for selection in selections):
                    fed.append(counter)
        new = []
        for term in dict.fromkeys(pod_info.anti_affinity) if pod_info.anti_affinity else ():
            owners = self._owners.setdefault(term, [])
            if not owners:
                new.append(term)
                self._terms.add(term.selection.namespaces, term.selection.requirements, term)
            owners.append(pod_info)
            if term in self._owned:
                fed.append(self._owned[term])
        return new

    def forget(self, pod_info: PodInfo) -> list[Term]:
        """For a kind that is on no node. Returns the terms that go with it. Call `reorder` before any filter runs."""
        del self.nodes_of[pod_info], self.fed_by[pod_info]
        self._pod_infos.remove(pod_info.pod_template.namespace, pod_info)
        gone = []
        for term in dict.fromkeys(pod_info.anti_affinity):
            self._owners[term].remove(pod_info)
            if not self._owners[term]:
                del self._owners[term]
                self._owned.pop(term, None)
                gone.append(term)
        return gone

    def reorder(self, pod_infos: Iterable[PodInfo]) -> None:
        """As if all the kinds had been introduced in this order."""
        self.nodes_of = {pod_info: self.nodes_of[pod_info] for pod_info in pod_infos}
        self._terms = SelectorIndex()
        for term in dict.fromkeys(term for pod_info in self.nodes_of for term in pod_info.anti_affinity):
            self._terms.add(term.selection.namespaces, term.selection.requirements, term)

    def matching(self, selection: Selection) -> list[PodInfo]:
        """Every kind of pod that it selects, placed or not."""
        candidates = self._pod_infos.candidates(selection.namespaces, selection.requirements)
        return [pod_info for pod_info in candidates if selection.selects(pod_info.pod_template)]

    def selected(self, selections: tuple[Selection, ...], key: str, pool: EligibleNodes | None = None) -> DomainCounts:
        """Counts the pods that all the selections select."""
        counter = self._selected.get((selections, key, pool))
        if counter is None:
            counter = self._selected[selections, key, pool] = DomainCounts(key, pool)
            first, *others = selections
            self._selections.add(first.namespaces, first.requirements, (selections, counter))
            for pod_info in self.matching(first):
                if not others or all(selection.selects(pod_info.pod_template) for selection in others):
                    self._feed(counter, pod_info)
        return counter

    def repelling(self, pod_info: PodInfo) -> list[tuple[Term, DomainCounts]]:
        """Each anti-affinity term that selects this pod, with a count of the pods that own the term."""
        pod_template = pod_info.pod_template
        candidates = self._terms.candidates(pod_template.namespace, pod_template.labels)
        terms = [term for term in candidates if term.selection.selects(pod_template)]
        if len(terms) > 1:
            # The first is the one that a verdict names, so the order follows the pod's labels and not the index.
            labels = list(pod_template.labels.items())
            terms.sort(key=lambda term: [*map(labels.index, required_labels(term.selection.requirements)[:1])])
        for term in terms:
            if term not in self._owned:
                self._owned[term] = DomainCounts(term.key)
                for owner in self._owners[term]:
                    self._feed(self._owned[term], owner)
        return [(term, self._owned[term]) for term in terms]

    def _feed(self, counter: DomainCounts, pod_info: PodInfo) -> None:
        self.fed_by[pod_info].append(counter)
        for node_info, count in self.nodes_of[pod_info].items():
            counter.add(node_info, count)
