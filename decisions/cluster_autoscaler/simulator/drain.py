"""Whether a node's pods fit on the other nodes."""

from collections.abc import Hashable, Sequence

from decisions.scheduler.filters.failure import TOPOLOGY_RULES, Rule
from decisions.scheduler.filters.node_resources_fit import room
from decisions.scheduler.fit import Fit, fit_of
from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.snapshot import Snapshot

_LASTING_RULES = (Rule.CORDON, Rule.TAINT, Rule.SELECTOR)


class Drain:
    """Empties nodes one after another, so that two cannot count on the same room. Use it inside a fork.

    A pod goes to the first of `destinations` that passes. Pods that ask alike share a list of the hosts that may
    still have room, from which a host is dropped for good once it is full.
    """

    def __init__(self, snapshot: Snapshot, destinations: Sequence[Host]) -> None:
        self._snapshot = snapshot
        self._last_first = destinations[::-1]
        self._lists: dict[Hashable, list[Host]] = {}
        self._list_of: dict[Demand, list[Host]] = {}
        self._gone: set[Host] = set()

    def empty(self, host: Host) -> Demand | None:
        """Moves the host's pods. If one has no place, changes nothing and returns it.

        The emptied host stays in the snapshot, as in the autoscaler's, so its zone is still a domain to spread over.
        """
        movable = [
            (demand, count)
            for demand, count in host.residents.items()
            if not (demand.shape.is_daemon or demand.shape.is_mirror or demand.shape.terminating)
        ]
        movable.sort(key=lambda pair: (pair[0].cpu, pair[0].memory), reverse=True)
        snapshot = self._snapshot
        moves = [(demand, host, -count) for demand, count in movable]
        for move in moves:
            snapshot.place(*move)
        unsettled = {host}
        for demand, count in movable:
            fit = fit_of(demand.shape, snapshot)
            for _ in range(count):
                target = self._find(fit, host, unsettled)
                if target is None:
                    for moved, place, change in reversed(moves):
                        snapshot.place(moved, place, -change)
                    return demand
                snapshot.place(demand, target)
                moves.append((demand, target, 1))
                unsettled.add(target)
        self._gone.add(host)
        return None

    def _find(self, fit: Fit, leaving: Host, unsettled: set[Host]) -> Host | None:
        """`unsettled` hosts may get their room back, so they stay on the list."""
        demand, hosts = fit.demand, self._hosts_for(fit)
        closed: dict[str, set[str | None]] = {}
        for position in range(len(hosts) - 1, -1, -1):
            host = hosts[position]
            if host in self._gone or not room(demand, host):
                if host not in unsettled:
                    del hosts[position]
                continue
            if host is leaving or (closed and any(host.labels.get(key) in values for key, values in closed.items())):
                continue
            failures = fit.failures(host)
            if not failures:
                return host
            if failures[0].rule in _LASTING_RULES:
                del hosts[position]
            elif failures[0].rule in TOPOLOGY_RULES:
                closed.setdefault(failures[0].key, set()).add(host.labels.get(failures[0].key))
        return None

    def _hosts_for(self, fit: Fit) -> list[Host]:
        demand = fit.demand
        hosts = self._list_of.get(demand)
        if hosts is None:
            spec = demand.shape.spec
            selector = tuple(spec.node_selector.items()), spec.affinity.node_affinity.required
            asks = demand.cpu, demand.memory, tuple(demand.others), spec.tolerations, selector
            if asks not in self._lists:
                self._lists[asks] = list(self._last_first)
            hosts = self._list_of[demand] = self._lists[asks]
        return hosts
