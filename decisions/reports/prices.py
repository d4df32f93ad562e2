"""Prices a report's nodes by the rule of the analysis: the configured list first, then what was recorded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Self

from decisions.cluster.prices import ON_DEMAND, PriceList, Prices, offering_name
from decisions.models import Cluster
from decisions.queries.cost import recorded_currency
from decisions.queries.reports import declared_prices

PURCHASE_COLUMNS = ("node", "node__instance_type", "node__capacity_type", "hourly", "currency", "price_source")
"""Those of a NodeStay that make a Purchase."""


class Purchase(NamedTuple):
    node: int | None
    instance_type: str | None
    capacity_type: str | None = None
    hourly: float | None = None
    currency: str | None = None
    source: str | None = None


@dataclass
class PriceTable:
    """Prices one report, and remembers what it could not price."""

    hourly: Mapping[str, float] = field(default_factory=dict)
    currency: str | None = None
    spot: Mapping[str, float] = field(default_factory=dict)
    unpriced: set[str] = field(default_factory=set)
    unpriced_nodes: set[int] = field(default_factory=set)
    assumed_on_demand: set[int] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._listed = Prices(PriceList(hourly=dict(self.hourly), spot=dict(self.spot)))

    @classmethod
    def of(cls, prices: PriceList | None) -> Self:
        return cls(prices.hourly, prices.currency, prices.spot) if prices else cls()

    @classmethod
    def stored(cls) -> Self:
        return cls.of(declared_prices())

    def take_currency(self, clusters: Iterable[Cluster], since: datetime, until: datetime) -> None:
        """Without a list, the report is in the currency of the recorded prices."""
        self.currency = self.currency or recorded_currency(clusters, since, until)

    def price(self, bought: Purchase) -> float | None:
        listed = self._listed.of(bought.instance_type, None, bought.capacity_type or ON_DEMAND)
        recorded = bought.hourly if bought.currency == self.currency and bought.source != "configuration" else None
        hourly, source = recorded, bought.source
        # Prices that came with an import's evidence stay.
        if listed and (recorded is None or bought.source != "file"):
            hourly, source = listed.hourly, "configuration"
        nodes = () if bought.node is None else (bought.node,)
        if hourly is not None and source:
            self.sources.add(source)
            self.assumed_on_demand.update(() if bought.capacity_type else nodes)
        elif self.currency:
            self.unpriced.add(offering_name(bought.instance_type, bought.capacity_type))
            self.unpriced_nodes.update(nodes)
        return hourly
