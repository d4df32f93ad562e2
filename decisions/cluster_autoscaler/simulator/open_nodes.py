"""Which of the estimator's added nodes can take a pod, kept up to date without testing them all each time."""

from collections.abc import Sequence
from functools import cached_property

from decisions.scheduler.filters.failure import TOPOLOGY_RULES, Failure
from decisions.scheduler.filters.node_resources_fit import room
from decisions.scheduler.fit import Fit
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.snapshot import Snapshot


class OpenNodes:
    """For one batch of identical pods.

    Added nodes share all labels but `own_keys`, so a rule on any other key fails on all of them or on none. A node
    that fails another rule stays failed until the first pod is placed or a spread's emptiest domain fills.
    """

    def __init__(
        self, fit: Fit, added: Sequence[NodeInfo], own_keys: tuple[str, ...], snapshot: Snapshot, *, shortcuts: bool
    ) -> None:
        self._fit = fit
        self._added = added
        self._own_keys = own_keys
        self._snapshot = snapshot
        self._shortcuts = shortcuts
        self._tells_apart = fit.tells_apart(own_keys)
        spreads = fit.spreads if self._tells_apart else ()
        self._spreads = [spread for spread in spreads if spread.constraint.topology_key in own_keys]
        self._placed_any = False
        self._basis: tuple[int, ...] | None = None
        self._open: list[NodeInfo] = []

    def passing(self) -> list[NodeInfo]:
        """In creation order."""
        if not self._shortcuts:
            return list(filter(self._fit.passes, self._added))
        if self._basis != (basis := (self._placed_any, *[spread.emptiest() for spread in self._spreads])):
            self._basis = basis
            self._open = self._fit.roomy(self._added)
            if self._tells_apart:
                self._open = list(filter(self._is_open, self._open))
        if self._open and any(map(self._is_shared, self._fit.failures(self._open[0]))):
            return []
        return self._open

    def note_placement(self, node_info: NodeInfo) -> None:
        self._placed_any = self._tells_apart
        if not self._is_open(node_info):
            if node_info in self._open:
                self._open.remove(node_info)
        elif node_info is self._added[-1] and node_info not in self._open[-1:]:
            self._open.append(node_info)

    @cached_property
    def elsewhere(self) -> list[NodeInfo]:
        """Real and upcoming nodes that may have room. The caller drops those that it finds closed."""
        added = set(self._added)
        return [
            node_info
            for node_info in reversed(self._fit.roomy(self._snapshot.node_infos.values()))
            if node_info not in added
        ]

    def _is_open(self, node_info: NodeInfo) -> bool:
        if not room(self._fit.pod_info, node_info):
            return False
        return not self._tells_apart or all(map(self._is_shared, self._fit.failures(node_info)))

    def _is_shared(self, failure: Failure) -> bool:
        return failure.rule in TOPOLOGY_RULES and failure.key not in self._own_keys
