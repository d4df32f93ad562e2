"""Limits the re-runs of one analysis, so that thousands of different pods cannot delay a collection."""

from collections.abc import Hashable

from decisions.cluster_autoscaler.simulator.loop import LoopResult

# In kinds of pod times groups tried. A count and not a time, so that the same evidence gives the same answer.
_ALLOWANCE = 30_000
_LEAST_COST = 20


class SimulationBudget:
    def __init__(self) -> None:
        self._left = _ALLOWANCE
        self.shared: dict[Hashable, tuple[LoopResult, int]] = {}
        """Re-runs that answer for every pod behind the same limit, each with its count of pods."""

    def spend(self, cost: int) -> bool:
        """Returns False once the budget is spent. The largest workloads come first, so they get verified fixes."""
        has_more = self._left > 0
        self._left -= max(cost, _LEAST_COST)
        return has_more
