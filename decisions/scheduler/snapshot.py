"""A simulated cluster that can be changed and put back."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from decisions.cluster.nodes import Node
from decisions.cluster.pods import Shape
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.versions import Behaviour
from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.topology_counts import Pool, Tallies


class Snapshot:
    """Starts with no hosts. `cluster` supplies what constraints refer to: namespaces, claims and volumes."""

    def __init__(self, cluster: ClusterState, behaviour: Behaviour) -> None:
        self.cluster = cluster
        self.behaviour = behaviour
        self.hosts: dict[str, Host] = {}
        self.tallies = Tallies()
        self.prepared: dict[Demand, object] = {}
        """The filters' own cache. They hold live tallies, so only a new anti-affinity term outdates them."""
        self._demands: dict[Shape, Demand] = {}
        self._pools: dict[Hashable, Pool] = {}
        self._undo: list[Callable[[], None]] | None = None
        self._fresh: set[Host] = set()
        self._serial = 0

    def demand(self, shape: Shape) -> Demand:
        demand = self._demands.get(shape)
        if demand is None:
            demand = self._demands[shape] = Demand(shape, self.cluster, self.behaviour)
            terms = self.tallies.anti_affinity_terms
            self.tallies.introduce(demand)
            if self.tallies.anti_affinity_terms != terms:
                self.prepared.clear()
        return demand

    def new_host(self, node: Node, shapes: Iterable[Shape], group: str | None = None) -> Host:
        """A host that is not in the snapshot yet."""
        known = self._demands.get
        return Host(node, [known(shape) or self.demand(shape) for shape in shapes], group)

    def add_copy(self, host: Host, own_keys: tuple[str, ...]) -> Host:
        return self.add_copies(host, own_keys, 1)[0]

    def add_copies(self, host: Host, own_keys: tuple[str, ...], count: int) -> list[Host]:
        twins = [host.copy(f"new-node-{self._serial + number}", own_keys) for number in range(count)]
        self._serial += count
        self._attach(twins)
        if self._undo is not None:
            self._undo.append(partial(self._detach, twins))
            self._fresh.update(twins)
        return twins

    def pool(self, identity: Hashable, keys: Iterable[str], admits: Callable[[Host], bool]) -> Pool:
        pool = self._pools.get(identity)
        if pool is None:
            pool = self._pools[identity] = Pool(keys, admits)
            for host in self.hosts.values():
                pool.add(host)
        return pool

    def add(self, host: Host) -> None:
        if self._undo is not None:
            self._undo.append(partial(self._detach, [host]))
        self._attach([host])

    def remove(self, host: Host) -> None:
        """Takes the host out with its pods. When a fork puts it back, it comes last in `hosts`."""
        if self._undo is not None:
            self._undo.append(partial(self._attach, [host]))
        self._detach([host])

    def place(self, demand: Demand, host: Host, count: int = 1) -> None:
        """Runs no filter. A negative count evicts."""
        # A copy that this fork made goes whole at its end, so its pods need no undoing.
        if self._undo is not None and host not in self._fresh:
            self._undo.append(partial(self.place, demand, host, -count))
        host.take(demand, count)
        if total := host.residents.get(demand):
            self.tallies.hosts_of[demand][host] = total
        else:
            del self.tallies.hosts_of[demand][host]
        for tally in self.tallies.fed_by[demand]:
            tally.add(host, count)

    @contextmanager
    def fork(self) -> Iterator[None]:
        """Undoes every change made inside. Forks nest."""
        outer = self._undo, self._fresh
        undo: list[Callable[[], None]] = []
        self._undo, self._fresh = undo, set()
        try:
            yield
        finally:
            self._undo = None
            for step in reversed(undo):
                step()
            self._undo, self._fresh = outer

    def _attach(self, hosts: list[Host]) -> None:
        hosts_of, fed_by, pools = self.tallies.hosts_of, self.tallies.fed_by, self._pools.values()
        for host in hosts:
            self.hosts[host.name] = host
            for pool in pools:
                pool.add(host)
            for demand, count in host.residents.items():
                hosts_of[demand][host] = count
                for tally in fed_by[demand]:
                    tally.add(host, count)

    def _detach(self, hosts: list[Host]) -> None:
        hosts_of, fed_by, pools = self.tallies.hosts_of, self.tallies.fed_by, self._pools.values()
        for host in hosts:
            for demand, count in host.residents.items():
                del hosts_of[demand][host]
                for tally in fed_by[demand]:
                    tally.add(host, -count)
            for pool in pools:
                pool.remove(host)
            del self.hosts[host.name]
