"""How few new nodes some pods need. Each pod passes every filter where it is put, so the count can be reached."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from decisions.cluster.names import HOSTNAME
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.scheduler.filters.failure import PASSING_RULES
from decisions.scheduler.filters.pod_topology_spread import spreads_of
from decisions.scheduler.fit import Fit, fit_of
from decisions.scheduler.node_info import NodeInfo, capacity_of
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot

_MEMORY_TOLERANCE = 0.1
_MOST_TEMPLATES_TO_MIX = 24


class Placement(NamedTuple):
    """The smaller of two is the better."""

    unplaced: int
    """Pods that no node of these templates can take."""
    nodes: int


def same_size(one: NodeTemplate, other: NodeTemplate) -> bool:
    """Types of one nominal size differ a little in memory, and a template from zero is larger than its nodes."""
    left, right = capacity_of(one.node), capacity_of(other.node)
    smaller, larger = sorted((left.get("memory", 0), right.get("memory", 0)))
    return left.get("cpu") == right.get("cpu") and larger - smaller <= _MEMORY_TOLERANCE * larger


def needed(
    snapshot: Snapshot, templates: Sequence[NodeTemplate], batches: Sequence[Batch], node_infos: Sequence[NodeInfo] = ()
) -> Placement:
    """The best of a few packings. `node_infos` are those whose room is free to use. The snapshot is left as it was."""
    blanks = [(snapshot.new_node_info(template.node, template.pods), template.own_keys) for template in templates]
    pod_infos = {batch.pod_template: snapshot.pod_info(batch.pod_template) for batch in batches}
    if not blanks:
        return Placement(sum(batch.pods for batch in batches), 0)

    def packed(size: Callable[[Iterable[float]], float], *, mixes: bool = False) -> Placement:
        ordered = sorted(batches, key=lambda batch: -size(_shares(pod_infos[batch.pod_template], blanks[0][0])))
        with snapshot.fork():
            return _Packing(snapshot, blanks, node_infos, ordered, mixes).run()

    found = [packed(sum)]
    if len(batches) > 1:
        found.append(packed(max))
    if 1 < len(batches) <= _MOST_TEMPLATES_TO_MIX:
        found.append(packed(max, mixes=True))
    return min(found)


def _shares(pod_info: PodInfo, node_info: NodeInfo) -> tuple[float, float]:
    return pod_info.cpu / max(node_info.cpu, 1), pod_info.memory / max(node_info.memory, 1)


class _Packing:
    """Largest first. With `mixes`, each new node is filled at once with the pods that best suit what it has left."""

    def __init__(
        self,
        snapshot: Snapshot,
        blanks: list[tuple[NodeInfo, tuple[str, ...]]],
        node_infos: Sequence[NodeInfo],
        batches: list[Batch],
        mixes: bool,
    ) -> None:
        self._snapshot = snapshot
        self._blanks = blanks
        self._hosts = list(node_infos)
        self._mixes = mixes
        self._nodes = 0
        self._left: dict[Fit, int] = {}
        for batch in batches:
            fit = fit_of(batch.pod_template, snapshot)
            self._left[fit] = self._left.get(fit, 0) + batch.pods

    def run(self) -> Placement:
        if self._mixes:
            for fit in self._left:
                self._pack(fit, [])
        # A pod that must be beside others may find them only in the second round.
        for _ in range(2):
            for fit in self._left:
                self._pack(fit, self._blanks)
        return Placement(sum(self._left.values()), self._nodes)

    def _pack(self, fit: Fit, blanks: list[tuple[NodeInfo, tuple[str, ...]]]) -> None:
        if not self._left[fit]:
            return
        room = _Room(fit, self._snapshot)
        for node_info in reversed(fit.roomy(self._hosts)):
            room.offer(node_info)
        self._left[fit] -= room.fill(self._left[fit])
        while self._left[fit] and (fresh := self._add_node(fit, room, blanks)):
            if self._mixes:
                self._mix(fit, fresh)
            room.offer(fresh)
            self._left[fit] -= room.fill(self._left[fit])

    def _add_node(self, fit: Fit, room: "_Room", blanks: list[tuple[NodeInfo, tuple[str, ...]]]) -> NodeInfo | None:
        for blank, own_keys in sorted(blanks, key=lambda pair: room.crowding(pair[0])):
            node_info = self._snapshot.add_copy(blank, own_keys)
            if fit.passes(node_info):
                self._nodes += 1
                self._hosts.append(node_info)
                return node_info
            self._snapshot.remove(node_info)
        return None

    def _mix(self, first: Fit, node_info: NodeInfo) -> None:
        empty = node_info.copy(node_info.name, ())

        def suitability(fit: Fit) -> float:
            cpu, memory = _shares(fit.pod_info, empty)
            return cpu * node_info.cpu / max(empty.cpu, 1) + memory * node_info.memory / max(empty.memory, 1)

        fit: Fit | None = first
        while fit:
            self._snapshot.place(fit.pod_info, node_info)
            self._left[fit] -= 1
            ranked = sorted((other for other, left in self._left.items() if left), key=suitability, reverse=True)
            fit = next((other for other in ranked if other.passes(node_info)), None)


class _Room:
    """The nodes that may yet take one kind of pod, sorted by domain so that a closed domain costs one test."""

    def __init__(self, fit: Fit, snapshot: Snapshot) -> None:
        self._fit = fit
        self._snapshot = snapshot
        spreads = spreads_of(fit.pod_info.pod_template, snapshot)
        self._shared = [spread for spread in spreads if spread.constraint.topology_key != HOSTNAME]
        self._per_node = [spread for spread in spreads if spread.constraint.topology_key == HOSTNAME]
        keys = {spread.constraint.topology_key for spread in spreads}
        keys.update(term.topology_key for term in fit.pod_info.pod_template.spec.affinity.pod_affinity.required)
        self._keys = sorted(keys - {HOSTNAME})
        self._in_bulk = fit.is_local((HOSTNAME,))
        self._domains: dict[Hashable, list[NodeInfo]] = {}
        self._ahead: list[NodeInfo] = []
        """Nodes that hold more than their share, until the emptiest node gains a pod."""
        self._floor: list[int] = []

    def offer(self, node_info: NodeInfo) -> None:
        self._domains.setdefault(tuple(map(node_info.labels.get, self._keys)), []).append(node_info)

    def crowding(self, node_info: NodeInfo) -> int:
        return sum(
            spread.counts.get(node_info.labels.get(spread.constraint.topology_key, ""), 0) for spread in self._shared
        )

    def fill(self, pods: int) -> int:
        left, before = pods, None
        while left and left != before:
            before = left
            if self._floor != (floor := [spread.emptiest() for spread in self._per_node]):
                ahead, self._ahead, self._floor = self._ahead, [], floor
                for node_info in ahead:
                    self.offer(node_info)
            for node_infos in self._domains.values():
                left -= self._fill_domain(node_infos, left)
        return pods - left

    def _fill_domain(self, node_infos: list[NodeInfo], pods: int) -> int:
        fit, left = self._fit, pods
        while node_infos and left:
            if fit.passes(node_infos[-1]):
                count = min(left, fit.local_room(node_infos[-1])) if self._in_bulk else 1
                self._snapshot.place(fit.pod_info, node_infos[-1], count)
                left -= count
                continue
            failures = fit.failures(node_infos[-1]) if fit.has_passing_rules else []
            if not failures or any(failure.rule not in PASSING_RULES for failure in failures):
                node_infos.pop()
            elif any(failure.key == HOSTNAME for failure in failures):
                self._ahead.append(node_infos.pop())
            else:
                break
        return pods - left
