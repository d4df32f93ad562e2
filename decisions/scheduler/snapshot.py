"""A simulated cluster that can be changed and put back."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from decisions.cluster.label_index import SelectorIndex, required_labels
from decisions.cluster.nodes import Node
from decisions.cluster.pods import PodTemplate
from decisions.cluster.selectors import Requirements
from decisions.cluster.state import ClusterState
from decisions.scheduler.features import SchedulerFeatures
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo, device_key
from decisions.scheduler.terms import Term
from decisions.scheduler.topology_counts import EligibleNodes, TopologyCounts


class Snapshot:
    """Starts with no nodes. `cluster` supplies what constraints refer to: namespaces, claims and volumes."""

    def __init__(self, cluster: ClusterState, features: SchedulerFeatures) -> None:
        self.cluster = cluster
        self.features = features
        self.node_infos: dict[str, NodeInfo] = {}
        self.topology = TopologyCounts()
        self.prepared: dict[PodTemplate, Any] = {}
        """The filters' own cache. They hold live counters, so only a term that repels the pod outdates one."""
        self.node_checks: dict[Hashable, Any] = {}
        """Likewise, the filters that read only the node, shared by all pods with one selector and tolerations."""
        self._pod_infos: dict[PodTemplate, PodInfo] = {}
        self._pools: dict[Hashable, EligibleNodes] = {}
        self._pool_index: SelectorIndex[EligibleNodes] = SelectorIndex()
        self._undo: list[Callable[[], None]] | None = None
        self._fresh: set[NodeInfo] = set()
        self._serial = 0

    def pod_info(self, pod_template: PodTemplate) -> PodInfo:
        pod_info = self._pod_infos.get(pod_template)
        if pod_info is None:
            pod_info = self._pod_infos[pod_template] = self._new_pod_info(pod_template)
            if terms := self.topology.introduce(pod_info):
                self._outdate(terms)
        return pod_info

    def _outdate(self, terms: Iterable[Term]) -> None:
        for term in terms if self.prepared else ():
            for repelled in self.topology.matching(term.selection):
                self.prepared.pop(repelled.pod_template, None)

    def _new_pod_info(self, pod_template: PodTemplate) -> PodInfo:
        return PodInfo(pod_template, self.cluster, self.features)

    def new_node_info(self, node: Node, pod_templates: Iterable[PodTemplate], group: str | None = None) -> NodeInfo:
        """A node that is not in the snapshot yet. A template has the devices of the node that it copies."""
        known = self._pod_infos.get
        node_info = NodeInfo(
            node, [known(pod_template) or self.pod_info(pod_template) for pod_template in pod_templates], group
        )
        for driver, count in self.cluster.devices.on_node(node.name).items():
            node_info.others[device_key(driver)] = node_info.free(device_key(driver)) + count
        return node_info

    def add_copy(self, node_info: NodeInfo, own_keys: tuple[str, ...]) -> NodeInfo:
        return self.add_copies(node_info, own_keys, 1)[0]

    def add_copies(self, node_info: NodeInfo, own_keys: tuple[str, ...], count: int) -> list[NodeInfo]:
        twins = [node_info.copy(f"new-node-{self._serial + number}", own_keys) for number in range(count)]
        self._serial += count
        self._attach(twins)
        if self._undo is not None:
            self._undo.append(partial(self._detach, twins))
            self._fresh.update(twins)
        return twins

    def pool(self, identity: Hashable, make: Callable[[], tuple[EligibleNodes, Requirements]]) -> EligibleNodes:
        """`make` gives an empty one, and what all its members will meet."""
        pool = self._pools.get(identity)
        if pool is None:
            pool, requirements = make()
            self._pools[identity] = pool
            self._pool_index.add(None, requirements, pool)
            node_infos: Iterable[NodeInfo] = self.node_infos.values()
            for key, value in required_labels(requirements):
                node_infos = [node_info for node_info in node_infos if node_info.labels.get(key) == value]
            for node_info in node_infos:
                pool.add(node_info)
        return pool

    def add(self, node_info: NodeInfo) -> None:
        if self._undo is not None:
            self._undo.append(partial(self._detach, [node_info]))
        self._attach([node_info])

    def remove(self, node_info: NodeInfo) -> None:
        """Takes the node out with its pods. When a fork puts it back, it comes last in `node_infos`."""
        if self._undo is not None:
            self._undo.append(partial(self._attach, [node_info]))
        self._detach([node_info])

    def place(self, pod_info: PodInfo, node_info: NodeInfo, count: int = 1) -> None:
        """Runs no filter. A negative count evicts."""
        # A copy that this fork made goes whole at its end, so its pods need no undoing.
        if self._undo is not None and node_info not in self._fresh:
            self._undo.append(partial(self.place, pod_info, node_info, -count))
        node_info.take(pod_info, count)
        if total := node_info.residents.get(pod_info):
            self.topology.nodes_of[pod_info][node_info] = total
        else:
            del self.topology.nodes_of[pod_info][node_info]
        for counter in self.topology.fed_by[pod_info]:
            counter.add(node_info, count)

    @contextmanager
    def fork(self) -> Iterator[None]:
        """Undoes every change made inside. Forks nest."""
        outer = self._undo, self._fresh, self._serial
        undo: list[Callable[[], None]] = []
        self._undo, self._fresh = undo, set()
        try:
            yield
        finally:
            self._undo = None
            for step in reversed(undo):
                step()
            self._undo, self._fresh, self._serial = outer

    def _attach(self, node_infos: list[NodeInfo]) -> None:
        nodes_of, fed_by = self.topology.nodes_of, self.topology.fed_by
        for node_info in node_infos:
            self.node_infos[node_info.name] = node_info
            for pool in self._pool_index.candidates("", node_info.labels) if self._pools else ():
                pool.add(node_info)
            for pod_info, count in node_info.residents.items():
                nodes_of[pod_info][node_info] = count
                for counter in fed_by[pod_info]:
                    counter.add(node_info, count)

    def _detach(self, node_infos: list[NodeInfo]) -> None:
        nodes_of, fed_by = self.topology.nodes_of, self.topology.fed_by
        for node_info in node_infos:
            for pod_info, count in node_info.residents.items():
                del nodes_of[pod_info][node_info]
                for counter in fed_by[pod_info]:
                    counter.add(node_info, -count)
            for pool in self._pool_index.candidates("", node_info.labels) if self._pools else ():
                pool.remove(node_info)
            del self.node_infos[node_info.name]
