"""A NodePool's resources against its limits."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from decisions.cluster.quantity import is_bytes

_TITLES = {"cpu": "CPU", "memory": "Memory", "nodes": "Nodes"}


class ResourceUse(NamedTuple):
    resource: str
    used: int | None
    limit: int | None
    """None if there is no limit."""

    @property
    def share(self) -> float | None:
        if self.used is None or self.limit is None:
            return None
        return self.used / self.limit if self.limit else inf

    @property
    def is_full(self) -> bool:
        return (self.share or 0) >= 1

    @property
    def title(self) -> str:
        return _TITLES.get(self.resource, self.resource)

    @property
    def unit(self) -> str:
        return "cores" if self.resource == "cpu" else "GiB" if is_bytes(self.resource) else ""

    def in_unit(self, amount: int) -> float:
        return round(amount / {"cores": 1000, "GiB": 2**30}.get(self.unit, 1), 1)

    def in_words(self, amount: int) -> str:
        return f"{self._number(amount)} {self.unit}".strip()

    def _number(self, amount: int | None) -> str:
        return "unknown" if amount is None else f"{self.in_unit(amount):,}".removesuffix(".0")

    @property
    def figures(self) -> str:
        """As in `14 of 16 cores`."""
        if self.limit is not None:
            return f"{self._number(self.used)} of {self.in_words(self.limit)}"
        return "unknown" if self.used is None else self.in_words(self.used)

    def __str__(self) -> str:
        return f"{self.title} {self.figures}"


def pool_use(limits: Mapping[str, int], usage: Mapping[str, int]) -> list[ResourceUse]:
    """CPU, memory and whatever else has a limit, the nearest to its limit first."""

    def used(resource: str) -> int | None:
        # A status leaves out what no node has. Early versions do not count nodes in it.
        return usage.get(resource, 0 if usage and resource != "nodes" else None)

    uses = (ResourceUse(name, used(name), limits.get(name)) for name in dict.fromkeys(("cpu", "memory", *limits)))
    return sorted(uses, key=lambda use: (use.limit is None, -(use.share or 0)))
