"""What the operator pays for each instance type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from decisions.queries.reports import declared_prices


@dataclass
class PriceTable:
    """Prices one report, and remembers what it could not price."""

    hourly: Mapping[str, float] = field(default_factory=dict)
    currency: str | None = None
    unpriced: set[str] = field(default_factory=set)

    @classmethod
    def stored(cls) -> Self:
        prices = declared_prices()
        return cls(prices.hourly, prices.currency) if prices and prices.hourly else cls()

    def cost(self, instance_type: str | None, node_hours: float) -> float | None:
        if instance_type and instance_type in self.hourly:
            return self.hourly[instance_type] * node_hours
        if self.hourly and node_hours:
            self.unpriced.add(instance_type or "(unknown type)")
        return None
