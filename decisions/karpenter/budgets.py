"""How many of a NodePool's nodes its disruption budgets let go now."""

import re
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from decisions.cluster.karpenter import DisruptionBudget, NodePool
from decisions.cluster.times import parse_duration
from decisions.karpenter.cron import parse_schedule

_NODES = re.compile(r"(\d{1,9})(%?)", re.ASCII)


class Reason(StrEnum):
    """Why Karpenter removes a node. Budgets apply to the first three."""

    EMPTY = "Empty"
    UNDERUTILIZED = "Underutilized"
    DRIFTED = "Drifted"
    EXPIRED = "Expired"
    INTERRUPTED = "Interrupted"


class Allowance(NamedTuple):
    """The smallest active budget for one reason."""

    budget: DisruptionBudget
    nodes: int
    used_by: tuple[str, ...] = ()
    """The nodes that are not Ready or are being deleted."""
    until: datetime | None = None
    """The end of its present window. The schedule may open another before then."""
    is_invalid: bool = False

    @property
    def left(self) -> int:
        return max(self.nodes - len(self.used_by), 0)


def allowance(
    pool: NodePool, reason: Reason, nodes: int, used_by: tuple[str, ...], now: datetime | None
) -> Allowance | None:
    """None when no budget applies. `nodes` counts the initialised ones."""
    found = []
    for budget in pool.spec.disruption.budgets:
        amount, is_timed = _NODES.fullmatch(str(budget.nodes)), bool(budget.schedule or budget.duration)
        schedule, duration = parse_schedule(budget.schedule), parse_duration(budget.duration or "0s")
        if amount is None or duration is None or (is_timed and schedule is None):
            # It stops every reason, also those that it does not list.
            return Allowance(budget, 0, is_invalid=True)
        opened = schedule.last_hit(now) if schedule and now else None
        until = opened and opened + duration
        if (not is_timed or (until and now and now < until)) and (not budget.reasons or reason in budget.reasons):
            allowed = -(-int(amount[1]) * nodes // 100) if amount[2] else int(amount[1])
            found.append(Allowance(budget, allowed, used_by, until))
    # Of two that allow as many, the one without an end matters more.
    return min(found, key=lambda one: (one.nodes, -one.until.timestamp() if one.until else -float("inf")), default=None)
