"""A seeded imitation of the order in which the estimator tries the nodes that it has added.

The real order is that of a Go map, rebuilt after each placement. Up to eight entries share one bucket, which is walked
from a random offset; beyond that the order is close to uniform.
"""

from collections.abc import Callable, Sequence
from random import Random

from decisions.scheduler.node_info import Host

_BUCKET = 8


class SearchOrder:
    """For one batch of pods. Each batch has its own stream, so that placing one in bulk does not disturb the next."""

    def __init__(self, seed: int, added: Sequence[Host]) -> None:
        self._seed = seed
        self._added = added
        self._random: Callable[[], float] | None = None
        self._next_position = 0

    def pick(self, hosts: Sequence[Host]) -> Host:
        """One of `hosts`: the added ones that pass, in creation order."""
        if len(hosts) == 1:
            return hosts[0]
        if self._random is None:
            self._random = Random(self._seed).random
        count = len(self._added)
        if count > _BUCKET:
            return hosts[int(self._random() * len(hosts))]
        offset = int(self._random() * _BUCKET)
        start = self._next_position
        for position in (*range(start, count), *range(start)):
            host: Host = self._added[(position + (offset if offset < count else 0)) % count]
            if host in hosts:
                self._next_position = (position + 1) % count
                return host
        raise ValueError("a host to pick from was never added")
