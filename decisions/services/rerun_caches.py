"""Keeps each watched cluster's RerunCache between collections, in the process that made it."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from decisions.cluster_autoscaler.simulator.rerun_cache import RerunCache

_MOST_ENTRIES = 400_000


class RerunCaches:
    """Past `most` entries in all, those used longest ago go."""

    def __init__(self, most: int = _MOST_ENTRIES) -> None:
        self._most = most
        self._kept: dict[int, tuple[RerunCache, int]] = {}
        self._lock = Lock()

    @contextmanager
    def lent(self, cluster: int) -> Iterator[RerunCache]:
        """A collection that overlaps this one gets an empty cache. After an error it is not kept."""
        with self._lock:
            cache, _ = self._kept.pop(cluster, (RerunCache(), 0))
        yield cache
        if cache.size >= self._most:
            # The largest part goes first, so that the rest may stay.
            cache.snapshot = None
        entry = cache, cache.size + 1
        with self._lock:
            self._kept[cluster] = entry
            total = sum(size for _, size in self._kept.values())
            while total > self._most:
                total -= self._kept.pop(next(iter(self._kept)))[1]
