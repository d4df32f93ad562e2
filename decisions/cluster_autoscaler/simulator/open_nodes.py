"""Which of the estimator's added nodes can take a pod, kept up to date without testing them all each time."""

from collections.abc import Sequence
from functools import cached_property

from decisions.scheduler.filters.failure import TOPOLOGY_RULES, Failure
from decisions.scheduler.filters.node_resources_fit import room
from decisions.scheduler.filters.pod_topology_spread import spreads_of
from decisions.scheduler.fit import Fit
from decisions.scheduler.node_info import Host
from decisions.scheduler.snapshot import Snapshot


class OpenHosts:
    """For one batch of identical pods.

    Added nodes share all labels but `own_keys`, so a rule on any other key fails on all of them or on none. A node
    that fails another rule stays failed until the first pod is placed or a spread's emptiest domain fills.
    """

    def __init__(
        self, fit: Fit, added: Sequence[Host], own_keys: tuple[str, ...], snapshot: Snapshot, *, shortcuts: bool
    ) -> None:
        self._fit = fit
        self._added = added
        self._own_keys = own_keys
        self._snapshot = snapshot
        self._shortcuts = shortcuts
        self._tells_apart = fit.tells_apart(own_keys)
        spreads = spreads_of(fit.demand.shape, snapshot) if self._tells_apart else ()
        self._spreads = [spread for spread in spreads if spread.constraint.topology_key in own_keys]
        self._placed_any = False
        self._basis: tuple[int, ...] | None = None
        self._open: list[Host] = []

    def passing(self) -> list[Host]:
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

    def note_placement(self, host: Host) -> None:
        self._placed_any = self._tells_apart
        if not self._is_open(host):
            if host in self._open:
                self._open.remove(host)
        elif host is self._added[-1] and host not in self._open[-1:]:
            self._open.append(host)

    @cached_property
    def elsewhere(self) -> list[Host]:
        """Real and upcoming nodes that may have room. The caller drops those that it finds closed."""
        added = set(self._added)
        return [host for host in reversed(self._fit.roomy(self._snapshot.hosts.values())) if host not in added]

    def _is_open(self, host: Host) -> bool:
        if not room(self._fit.demand, host):
            return False
        return not self._tells_apart or all(map(self._is_shared, self._fit.failures(host)))

    def _is_shared(self, failure: Failure) -> bool:
        return failure.rule in TOPOLOGY_RULES and failure.key not in self._own_keys
