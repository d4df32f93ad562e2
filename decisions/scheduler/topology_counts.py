"""Counts by topology domain, which a Snapshot keeps up to date so that no filter rescans pods."""

from collections import defaultdict
from collections.abc import Callable, Iterable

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


Anchor = tuple[str, str] | None


class TopologyCounts:
    """Makes each counter on first use, and knows which counters each kind of pod adds to."""

    def __init__(self) -> None:
        self.fed_by: dict[PodInfo, list[DomainCounts]] = {}
        self.nodes_of: dict[PodInfo, dict[NodeInfo, int]] = {}
        self._by_label: defaultdict[Anchor, list[PodInfo]] = defaultdict(list)
        self._selected: dict[tuple[tuple[Selection, ...], str, EligibleNodes | None], DomainCounts] = {}
        self._selections: defaultdict[Anchor, list[tuple[tuple[Selection, ...], DomainCounts]]] = defaultdict(list)
        self._owners: defaultdict[Anchor, dict[Term, list[PodInfo]]] = defaultdict(dict)
        self._owned: dict[Term, DomainCounts] = {}
        self.anti_affinity_terms = 0

    def introduce(self, pod_info: PodInfo) -> None:
        self.nodes_of[pod_info] = {}
        fed = self.fed_by[pod_info] = []
        for anchor in (None, *pod_info.pod_template.labels.items()):
            self._by_label[anchor].append(pod_info)
            for selections, counter in self._selections.get(anchor, ()):
                if all(selection.selects(pod_info.pod_template) for selection in selections):
                    fed.append(counter)
        for term in dict.fromkeys(pod_info.anti_affinity):
            owners = self._owners[term.selection.anchor].setdefault(term, [])
            if not owners:
                self.anti_affinity_terms += 1
            owners.append(pod_info)
            if term in self._owned:
                fed.append(self._owned[term])

    def selected(self, selections: tuple[Selection, ...], key: str, pool: EligibleNodes | None = None) -> DomainCounts:
        """Counts the pods that all the selections select."""
        counter = self._selected.get((selections, key, pool))
        if counter is None:
            counter = self._selected[selections, key, pool] = DomainCounts(key, pool)
            anchor = selections[0].anchor
            self._selections[anchor].append((selections, counter))
            for pod_info in self._by_label.get(anchor, ()):
                if all(selection.selects(pod_info.pod_template) for selection in selections):
                    self._feed(counter, pod_info)
        return counter

    def repelling(self, pod_info: PodInfo) -> list[tuple[Term, DomainCounts]]:
        """Each anti-affinity term that selects this pod, with a count of the pods that own the term."""
        found = []
        for anchor in (None, *pod_info.pod_template.labels.items()):
            for term, owners in self._owners.get(anchor, {}).items():
                if not term.selection.selects(pod_info.pod_template):
                    continue
                if term not in self._owned:
                    self._owned[term] = DomainCounts(term.key)
                    for owner in owners:
                        self._feed(self._owned[term], owner)
                found.append((term, self._owned[term]))
        return found

    def _feed(self, counter: DomainCounts, pod_info: PodInfo) -> None:
        self.fed_by[pod_info].append(counter)
        for node_info, count in self.nodes_of[pod_info].items():
            counter.add(node_info, count)
