"""What the nodes cost, and what could be saved. Money is for a month, and is None where no price is known."""

from enum import Enum
from typing import NamedTuple

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.verdict import Record

HOURS_IN_A_MONTH = 730


class Holder(Record, frozen=True, kw_only=True):
    """A workload or a setting that keeps nodes."""

    cause: Cause
    kind: str
    """A workload's kind, PodDisruptionBudget, NodeGroup, NodePool or Autoscaler."""
    name: str
    """As `namespace/name` where it has a namespace."""
    setting: str = ""
    """The part of it that keeps the nodes."""


class Hold(NamedTuple):
    """A Holder as a detector finds it."""

    cause: Cause
    kind: str
    name: str
    by: Enum | None = None
    """Which of the cause's settings, where it has several."""


class Freed(NamedTuple):
    """A node that a re-run removes once all its holders are gone."""

    node: str
    holders: frozenset[Hold]
    is_replaced: bool = False
    """By a cheaper node."""
    hourly: float | None = None
    """What the replacement saves, in the prices that Karpenter compares."""


class Saving(Record, frozen=True, kw_only=True):
    """No node and no free room counts towards two savings, so they can be added up."""

    holders: tuple[Holder, ...]
    """All of them have to change."""
    summary: str
    nodes: int
    replaced: int = 0
    """Of `nodes`, those that a cheaper node would replace."""
    cpu: int = 0
    """Of the nodes that would go with no replacement; likewise `memory`."""
    memory: int = 0
    monthly: float | None = None
    unpriced_nodes: int = 0
    """Those that `monthly` leaves out."""
    examples: tuple[str, ...] = ()
    """Some of the nodes."""
    fix: str | None = None

    @property
    def rank(self) -> tuple[bool, float, int, int, str]:
        """Sorts what one change saves first, by money, then by nodes and CPU."""
        return len(self.holders) > 1, -(self.monthly or 0), -self.nodes, -self.cpu, self.summary


class Stranded(Record, frozen=True, kw_only=True):
    """What a group's full nodes cannot use, because their other resource runs out first."""

    group: str
    display_name: str
    resource: str
    """cpu or memory."""
    amount: int
    nodes: int
    summary: str
    better_type: str | None = None
    monthly: float | None = None
    """What the same number of `better_type` would save. It is an estimate, and no re-run."""

    @property
    def rank(self) -> tuple[float, int, str]:
        return -(self.monthly or 0), -self.nodes, self.group


class Cost(Record, frozen=True, kw_only=True):
    currency: str | None = None
    monthly: float | None = None
    """Of all the nodes that have a price."""
    sources: dict[str, int] = {}
    """Nodes by where their price came from: metrics, aws, configuration or file."""
    unpriced_nodes: int = 0
    unpriced: tuple[str, ...] = ()
    """Their instance types."""
    assumed_on_demand: int = 0
    """Priced nodes of which nothing says whether they are spot."""
    unchecked_nodes: int = 0
    """Held nodes that were not re-run, since the re-runs are bounded."""
    notes: tuple[str, ...] = ()
    """The above, in words."""
    savings: tuple[Saving, ...] = ()
    stranded: tuple[Stranded, ...] = ()


def monthly(hourly: list[float | None]) -> float | None:
    """The total of those that are known."""
    known = [price for price in hourly if price is not None]
    return round(sum(known) * HOURS_IN_A_MONTH, 2) if known else None
