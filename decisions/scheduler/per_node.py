"""Remembers an answer that depends only on a node's cordon, its taints and what one selector reads of it."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from decisions.cluster.selectors import NodeSelector
from decisions.scheduler.node_info import NodeInfo

_T = TypeVar("_T")


class PerNode(dict[NodeInfo, _T]):
    """Nodes that agree on those share one answer. It is a dict, since a scan of all nodes cannot afford a call each."""

    def __init__(self, compute: Callable[[NodeInfo], _T], selector: NodeSelector | None, *, reads_spec: bool) -> None:
        """The spec holds the cordon and the taints."""
        self._reads_spec = reads_spec
        self._compute = compute
        self._keys = selector.keys if selector else ()
        self._reads_name = bool(selector and selector.reads_name)
        self._last_copy: NodeInfo | None = None
        self._by_kind: dict[Hashable, _T] = {}

    def __missing__(self, node_info: NodeInfo) -> _T:
        spec, name = node_info.node.spec, self._reads_name and node_info.name
        kind = self._reads_spec and (spec.unschedulable, spec.taints), name, *map(node_info.labels.get, self._keys)
        try:
            answer = self._by_kind[kind]
        except KeyError:
            answer = self._by_kind[kind] = self._compute(node_info)
        if not node_info.is_real:
            # Copies come and go in their thousands, and must not be kept alive.
            if self._last_copy:
                del self[self._last_copy]
            self._last_copy = node_info
        self[node_info] = answer
        return answer
