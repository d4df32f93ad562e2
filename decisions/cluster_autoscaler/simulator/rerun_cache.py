"""What the filters and the estimator found on each template, kept for as long as all that they read stays the same.

Every scale-up of a frame, every loop of a re-run and every collection asks much the same of the same templates.
"""

from collections.abc import Hashable
from typing import Any

from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.versions import Behaviour

_MOST_ENTRIES = 50_000


class Shelf(dict[Hashable, Any]):
    """Drops what a whole frame did not ask for, and everything when it is full."""

    def __init__(self) -> None:
        self._before: dict[Hashable, Any] = {}

    def __missing__(self, key: Hashable) -> Any:
        """None for what is not known."""
        if len(self) > _MOST_ENTRIES:
            self.clear()
        found = self._before.pop(key, None)
        if found is not None:
            self[key] = found
        return found

    def next_frame(self) -> None:
        self._before = dict(self)
        self.clear()


class RerunCache:
    def __init__(self) -> None:
        self._basis: object = None
        self._empty()

    def _empty(self) -> None:
        self.situations = Shelf()
        """A short token for each pod template with its `Fit.surroundings`."""
        self.templates = Shelf()
        """By a node template's content: the failures of each situation on it."""
        self.packings = Shelf()
        self.pod_infos = Shelf()

    def next_frame(self, cluster: ClusterState, behaviour: Behaviour) -> None:
        """The keys leave out the version, storage and namespaces, so a change in those empties the cache."""
        storage = cluster.claims, cluster.volumes, cluster.storage_classes, cluster.scheduler_misses_claims
        basis = behaviour, cluster.listed, storage, cluster.namespace_labels
        if basis != self._basis:
            self._empty()
        self._basis = basis
        for shelf in (self.situations, self.templates, self.packings, self.pod_infos):
            shelf.next_frame()
