"""A seeded imitation of the order in which the estimator tries the nodes that it has added.

The real order is that of a Go map, rebuilt after each placement. Up to eight entries share one bucket, which is walked
from a random offset; beyond that the order is close to uniform.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from random import Random

from decisions.scheduler.node_info import NodeInfo

_BUCKET = 8
_KEPT_DRAWS = 32


@lru_cache(maxsize=2048)
def _first_draws(seed: int) -> list[float]:
    """Seeding takes longer than placing a batch, and every estimate uses the same seeds."""
    draw = Random(seed).random
    return [draw() for _ in range(_KEPT_DRAWS)]


@lru_cache(maxsize=128)
def shuffled(count: int, seed: int) -> Sequence[int]:
    """The order of so many batches before they are sorted, which settles ties."""
    places = list(range(count))
    Random(seed).shuffle(places)
    return places


def _stream(seed: int) -> Iterator[float]:
    yield from _first_draws(seed)
    yield from islice(iter(Random(seed).random, None), _KEPT_DRAWS, None)


class SearchOrder:
    """For one batch of pods. Each batch has its own stream, so that placing one in bulk does not disturb the next."""

    def __init__(self, seed: int, added: Sequence[NodeInfo]) -> None:
        self._seed = seed
        self._added = added
        self._random: Callable[[], float] | None = None
        self._next_position = 0

    def pick(self, node_infos: Sequence[NodeInfo]) -> NodeInfo:
        """One of `node_infos`: the added ones that pass, in creation order."""
        if len(node_infos) == 1:
            return node_infos[0]
        if self._random is None:
            self._random = _stream(self._seed).__next__
        count = len(self._added)
        if count > _BUCKET:
            return node_infos[int(self._random() * len(node_infos))]
        offset = int(self._random() * _BUCKET)
        start = self._next_position
        for position in (*range(start, count), *range(start)):
            node_info: NodeInfo = self._added[(position + (offset if offset < count else 0)) % count]
            if node_info in node_infos:
                self._next_position = (position + 1) % count
                return node_info
        raise ValueError("a node to pick from was never added")
