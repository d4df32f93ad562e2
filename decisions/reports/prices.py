"""What the operator pays for each instance type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from decisions.models import Price


@dataclass
class PriceTable:
    """Prices one report, and remembers what it could not price."""

    hourly: Mapping[str, float] = field(default_factory=dict)
    currency: str | None = None
    unpriced: set[str] = field(default_factory=set)

    @classmethod
    def stored(cls) -> Self:
        prices = list(Price.objects.all())
        return cls({price.instance_type: price.hourly for price in prices}, prices[0].currency if prices else None)

    def cost(self, instance_type: str | None, node_hours: float) -> float | None:
        if instance_type and instance_type in self.hourly:
            return self.hourly[instance_type] * node_hours
        if self.hourly and node_hours:
            self.unpriced.add(instance_type or "(unknown type)")
        return None
