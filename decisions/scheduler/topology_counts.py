"""Counts by topology domain, which a Snapshot keeps up to date so that no filter rescans pods."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.terms import Selection, Term


def _add(counts: dict[str, int], domain: str, change: int) -> None:
    if total := counts.get(domain, 0) + change:
        counts[domain] = total
    else:
        del counts[domain]


class Pool:
    """The hosts that a pod's spread constraints count, and the domains that they make up."""

    def __init__(self, keys: Iterable[str], admits: Callable[[Host], bool]) -> None:
        self._admits = admits
        self.members: set[Host] = set()
        self.domains: dict[str, dict[str, int]] = {key: {} for key in keys}

    def add(self, host: Host) -> None:
        if self.domains.keys() <= host.labels.keys() and self._admits(host):
            self.members.add(host)
            for key, counts in self.domains.items():
                _add(counts, host.labels[key], 1)

    def remove(self, host: Host) -> None:
        if host in self.members:
            self.members.remove(host)
            for key, counts in self.domains.items():
                _add(counts, host.labels[key], -1)


class Tally:
    """How many of certain pods each domain holds. A domain with none is absent."""

    __slots__ = ("counts", "key", "pool")

    def __init__(self, key: str, pool: Pool | None = None) -> None:
        self.key = key
        self.pool = pool
        self.counts: dict[str, int] = {}

    def add(self, host: Host, change: int) -> None:
        domain = host.labels.get(self.key)
        if domain is not None and (self.pool is None or host in self.pool.members):
            _add(self.counts, domain, change)


Anchor = tuple[str, str] | None


class Tallies:
    """Makes each tally on first use, and knows which tallies each kind of pod feeds."""

    def __init__(self) -> None:
        self.fed_by: dict[Demand, list[Tally]] = {}
        self.hosts_of: dict[Demand, dict[Host, int]] = {}
        self._by_label: defaultdict[Anchor, list[Demand]] = defaultdict(list)
        self._selected: dict[tuple[tuple[Selection, ...], str, Pool | None], Tally] = {}
        self._selections: defaultdict[Anchor, list[tuple[tuple[Selection, ...], Tally]]] = defaultdict(list)
        self._owners: defaultdict[Anchor, dict[Term, list[Demand]]] = defaultdict(dict)
        self._owned: dict[Term, Tally] = {}
        self.anti_affinity_terms = 0

    def introduce(self, demand: Demand) -> None:
        self.hosts_of[demand] = {}
        fed = self.fed_by[demand] = []
        for anchor in (None, *demand.shape.labels.items()):
            self._by_label[anchor].append(demand)
            for selections, tally in self._selections.get(anchor, ()):
                if all(selection.selects(demand.shape) for selection in selections):
                    fed.append(tally)
        for term in dict.fromkeys(demand.anti_affinity):
            owners = self._owners[term.selection.anchor].setdefault(term, [])
            self.anti_affinity_terms += not owners
            owners.append(demand)
            if term in self._owned:
                fed.append(self._owned[term])

    def selected(self, selections: tuple[Selection, ...], key: str, pool: Pool | None = None) -> Tally:
        """Counts the pods that all the selections select."""
        tally = self._selected.get((selections, key, pool))
        if tally is None:
            tally = self._selected[selections, key, pool] = Tally(key, pool)
            anchor = selections[0].anchor
            self._selections[anchor].append((selections, tally))
            for demand in self._by_label.get(anchor, ()):
                if all(selection.selects(demand.shape) for selection in selections):
                    self._feed(tally, demand)
        return tally

    def repelling(self, demand: Demand) -> list[tuple[Term, Tally]]:
        """Each anti-affinity term that selects this pod, with a count of the pods that own the term."""
        found = []
        for anchor in (None, *demand.shape.labels.items()):
            for term, owners in self._owners.get(anchor, {}).items():
                if not term.selection.selects(demand.shape):
                    continue
                if term not in self._owned:
                    self._owned[term] = Tally(term.key)
                    for owner in owners:
                        self._feed(self._owned[term], owner)
                found.append((term, self._owned[term]))
        return found

    def _feed(self, tally: Tally, demand: Demand) -> None:
        self.fed_by[demand].append(tally)
        for host, count in self.hosts_of[demand].items():
            tally.add(host, count)
