"""Whether a node's pods fit on the other nodes."""

from collections.abc import Sequence

from msgspec.structs import replace

from decisions.cluster.names import TO_BE_DELETED_TAINT
from decisions.cluster.nodes import Taint
from decisions.cluster_autoscaler.simulator.snapshot import AutoscalerSnapshot
from decisions.cluster_autoscaler.versions import Change
from decisions.scheduler.fit import Fit, fit_of
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.room_index import RoomIndex


class Drain:
    """Empties nodes one after another, so that two cannot count on the same room. Use it inside a fork.

    A pod goes to the first of `destinations` that passes.
    """

    def __init__(self, snapshot: AutoscalerSnapshot, destinations: Sequence[NodeInfo]) -> None:
        self._snapshot = snapshot
        self._destinations = RoomIndex(destinations)

    def empty(self, node_info: NodeInfo) -> PodInfo | None:
        """Moves the node's pods. If one has no place, changes nothing and returns it.

        Whether the node is still a domain to spread over, meanwhile and afterwards, depends on the version.
        """
        movable = [(pod_info, count) for pod_info, count in node_info.residents.items() if pod_info.is_movable]
        movable.sort(key=lambda pair: (pair[0].cpu, pair[0].memory), reverse=True)
        snapshot = self._snapshot
        leaves = Change.DRAINED_NODE_LEAVES in snapshot.behaviour
        moves = [] if leaves else [(pod_info, node_info, -count) for pod_info, count in movable]
        for move in moves:
            snapshot.place(*move)
        if leaves:
            snapshot.remove(node_info)
        stand_in = _tainted_copy(node_info) if Change.DRAINED_NODE_STAYS_TAINTED in snapshot.behaviour else None
        if stand_in:
            snapshot.add(stand_in)
        stuck = self._place_elsewhere(movable, node_info, moves)
        if stand_in:
            snapshot.remove(stand_in)
        if stuck is None:
            self._destinations.drop(node_info)
            return None
        for moved, place, change in reversed(moves):
            snapshot.place(moved, place, -change)
        if leaves:
            snapshot.add(node_info)
        return stuck

    def _place_elsewhere(
        self, movable: list[tuple[PodInfo, int]], node_info: NodeInfo, moves: list[tuple[PodInfo, NodeInfo, int]]
    ) -> PodInfo | None:
        """Adds each placement to `moves`, and returns the first pod that has no place."""
        snapshot, unsettled = self._snapshot, {node_info}
        for pod_info, count in movable:
            fit = fit_of(pod_info.pod_template, snapshot)
            for _ in range(count):
                target = self._find(fit, node_info, unsettled)
                if target is None:
                    return pod_info
                snapshot.place(pod_info, target)
                moves.append((pod_info, target, 1))
                unsettled.add(target)
        return None

    def _find(self, fit: Fit, leaving: NodeInfo, unsettled: set[NodeInfo]) -> NodeInfo | None:
        passing = fit.passing(self._destinations.roomy(fit, unsettled))
        return next((node_info for node_info in passing if node_info is not leaving), None)


def _tainted_copy(node_info: NodeInfo) -> NodeInfo:
    node = node_info.node
    taints = (*node.spec.taints, Taint(TO_BE_DELETED_TAINT, effect="NoSchedule"))
    return NodeInfo(replace(node, spec=replace(node.spec, taints=taints)))
