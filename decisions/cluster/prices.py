"""What instance types cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite
from typing import Literal, NamedTuple

from msgspec import Struct

from decisions.cluster.errors import InputError

_LONGEST_NAME = 253

PriceSource = Literal["metrics", "aws", "configuration", "file"]


class PriceList(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """For an hour, by instance type."""

    currency: str = "USD"
    hourly: dict[str, float] = {}
    """On demand."""
    spot: dict[str, float] = {}

    def price(self, instance_type: str, *, is_spot: bool) -> float | None:
        return (self.spot if is_spot else self.hourly).get(instance_type)

    def check(self) -> None:
        if not _is_name(self.currency, 10):
            raise InputError("prices.currency takes a short name, such as USD or EUR.")
        for name, price in (*self.hourly.items(), *self.spot.items()):
            if not (_is_name(name, _LONGEST_NAME) and isfinite(price) and 0 <= price <= 1e9):
                raise InputError(f"The hourly price of {name[:100]!r} must be a number from 0 to 1,000,000,000.")


class OfferingKey(NamedTuple):
    instance_type: str
    zone: str
    capacity_type: str
    """on-demand, spot or reserved."""


class SourcedPrice(NamedTuple):
    hourly: float
    currency: str
    source: PriceSource


@dataclass(frozen=True)
class Prices:
    """Every price that a frame knows, for any autoscaler."""

    listed: PriceList | None = None
    listed_source: PriceSource = "file"
    measured: Mapping[OfferingKey, float] = field(default_factory=dict)
    """From Karpenter's metrics, in US dollars."""

    def of(self, instance_type: str | None, zone: str | None, capacity_type: str | None) -> SourcedPrice | None:
        """The list comes first, since it may hold discounts. All prices of one frame have one currency."""
        key, listed = OfferingKey(instance_type or "", zone or "", capacity_type or ""), self.listed
        if listed and (hourly := self._listed(key)) is not None:
            return SourcedPrice(hourly, listed.currency, self.listed_source)
        # Karpenter gives a reservation a price near zero, only so that it is chosen first.
        if key in self.measured and capacity_type != "reserved" and (listed is None or listed.currency == "USD"):
            return SourcedPrice(self.measured[key], "USD", "metrics")
        return None

    def compared_by_karpenter(self, key: OfferingKey) -> float | None:
        """Karpenter decides by its own prices. The list stands in only when none of them is known."""
        return self.measured.get(key) if self.measured else self._listed(key)

    def _listed(self, key: OfferingKey) -> float | None:
        if self.listed is None or key.capacity_type not in ("on-demand", "spot"):
            return None
        return self.listed.price(key.instance_type, is_spot=key.capacity_type == "spot")


def _is_name(text: str, longest: int) -> bool:
    return 0 < len(text) <= longest and text.isprintable()
