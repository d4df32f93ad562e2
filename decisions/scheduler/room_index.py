"""Finds the nodes with room for a pod, in a fixed order, without looking at all those that are full."""

from collections.abc import Iterator, Sequence, Set
from itertools import filterfalse

from decisions.scheduler.filters.failure import Check
from decisions.scheduler.fit import Fit
from decisions.scheduler.node_info import NodeInfo

_BLOCK = 48
_ANY = 2**63


class _Block:
    """Consecutive nodes. None has more free than `cpu` and `memory`."""

    __slots__ = ("cpu", "is_sifted", "memory", "node_infos")

    def __init__(self, node_infos: Sequence[NodeInfo]) -> None:
        self.node_infos, self.is_sifted, self.cpu, self.memory = node_infos, False, _ANY, _ANY


class RoomIndex:
    """For nodes that only fill up. Pods with one selector and tolerations share the blocks of nodes that admit them."""

    def __init__(self, node_infos: Sequence[NodeInfo]) -> None:
        self._slices = [node_infos[start : start + _BLOCK] for start in range(0, len(node_infos), _BLOCK)]
        self._blocks: dict[Check, list[_Block]] = {}
        self._gone: set[NodeInfo] = set()

    def drop(self, node_info: NodeInfo) -> None:
        self._gone.add(node_info)

    def roomy(self, fit: Fit, unsettled: Set[NodeInfo] = frozenset()) -> Iterator[NodeInfo]:
        """Those of `fit.roomy` that pass `fit.node_check`. `unsettled` nodes may yet get room back."""
        blocks = self._blocks.get(fit.node_check)
        if blocks is None:
            blocks = self._blocks[fit.node_check] = list(map(_Block, self._slices))
        cpu, memory = fit.pod_info.cpu or -_ANY, fit.pod_info.memory or -_ANY
        for block in blocks:
            if block.cpu < cpu or block.memory < memory:
                continue
            if not block.is_sifted:
                block.node_infos = list(filterfalse(fit.node_check, block.node_infos))
                block.is_sifted = True
            if self._gone and not self._gone.isdisjoint(block.node_infos):
                block.node_infos = list(filterfalse(self._gone.__contains__, block.node_infos))
            if roomy := fit.roomy(block.node_infos):
                yield from roomy
            elif unsettled.isdisjoint(block.node_infos):
                usable = [node_info for node_info in block.node_infos if node_info.slots > 0]
                block.cpu = max([node_info.cpu for node_info in usable], default=-_ANY)
                block.memory = max([node_info.memory for node_info in usable], default=-_ANY)
