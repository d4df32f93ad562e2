"""A snapshot that is brought up to date with the cluster's next state, at the cost of the nodes that changed."""

from collections.abc import Mapping
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from decisions.cluster.nodes import Node
from decisions.cluster.pods import PodTemplate
from decisions.cluster.state import ClusterState
from decisions.scheduler.features import SchedulerFeatures
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot

_WASTE_ALLOWED = 500
_DEVICES = attrgetter("devices")


class RealNode(NamedTuple):
    node: Node
    pod_templates: list[PodTemplate]
    group: str | None


class _Loaded(NamedTuple):
    source: RealNode
    node_info: NodeInfo
    residents: dict[PodInfo, int]
    """In their first order, which a fork does not put back."""
    has_devices: bool


class KeptSnapshot(Snapshot):
    """After `load` it answers as a new one would, down to the order of nodes, pods and failures.

    The features and namespaces must stay the same: when they change, start a new one.
    """

    def __init__(self, cluster: ClusterState, features: SchedulerFeatures) -> None:
        super().__init__(cluster, features)
        self._loaded: dict[str, _Loaded] = {}
        self._waste = 0
        """The nodes and kinds of pod that have gone. Counters and the filters' answers for them stay behind."""

    @property
    def size(self) -> int:
        """In entries of a few hundred bytes."""
        return 4 * (len(self.node_infos) + len(self._pod_infos) + len(self.prepared)) + self._waste

    def is_worth_keeping(self, cluster: ClusterState) -> bool:
        """Not when most nodes are other objects, as after another process has collected the cluster."""
        same = sum(cluster.nodes.get(name) is old.source.node for name, old in self._loaded.items())
        return 2 * same >= len(self._loaded) and self._waste < 2 * len(self._pod_infos) + _WASTE_ALLOWED

    def load(self, nodes: Mapping[str, RealNode]) -> None:
        """Leaves these nodes of `cluster`, and nothing else. Call it outside any fork."""
        kept = {name: old for name, old in self._loaded.items() if self._is_unchanged(old, nodes.get(name))}
        is_first = not self._pod_infos and not self.node_infos
        self._clear_all_but({old.node_info for old in kept.values()})
        self._loaded = {name: kept.get(name) or self._added(source) for name, source in nodes.items()}
        if is_first:
            return
        self._serial = 0
        self.node_infos = {name: one.node_info for name, one in self._loaded.items()}
        for one in kept.values():
            one.node_info.residents = one.residents.copy()
        self.topology.reorder(dict.fromkeys(chain.from_iterable(one.residents for one in self._loaded.values())))
        self.prepared = {pod_template: fit for pod_template, fit in self.prepared.items() if fit.is_lasting}

    def _is_unchanged(self, old: _Loaded, new: RealNode | None) -> bool:
        """Devices depend on objects beside the node and its pods, so a node with any always counts as changed."""
        if new is None or new.node is not old.source.node or new != old.source:
            return False
        name, node_info = new.node.name, old.node_info
        is_as_loaded = self.node_infos.get(name) is node_info and node_info.residents == old.residents
        return is_as_loaded and not (old.has_devices or self.cluster.devices.on_node(name))

    def _clear_all_but(self, kept: set[NodeInfo]) -> None:
        gone = [node_info for node_info in self.node_infos.values() if node_info not in kept]
        self._detach(gone)
        unplaced = [pod_info for pod_info, node_infos in self.topology.nodes_of.items() if not node_infos]
        for pod_info in unplaced:
            del self._pod_infos[pod_info.pod_template]
            self.prepared.pop(pod_info.pod_template, None)
            self._outdate(self.topology.forget(pod_info))
        self._waste += len(gone) + len(unplaced)

    def _added(self, source: RealNode) -> _Loaded:
        node_info = self.new_node_info(*source)
        self.add(node_info)
        has_devices = self.cluster.devices.on_node(node_info.name) or any(map(_DEVICES, node_info.residents))
        return _Loaded(source, node_info, node_info.residents.copy(), bool(has_devices))
