"""What instance types cost."""

from collections.abc import Mapping
from functools import cached_property
from math import isfinite
from typing import Literal, NamedTuple

from msgspec import Struct

from decisions.cluster.errors import InputError

_LONGEST_NAME = 253

PriceSource = Literal["metrics", "aws", "configuration", "file"]
SOURCE_NAMES = {
    "metrics": "Karpenter's metrics",
    "aws": "AWS's price lists",
    "configuration": "the configuration file",
    "file": "a file of the evidence",
}
ON_DEMAND, SPOT, MIXED = "on-demand", "spot", "mixed"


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


class Prices(Struct, frozen=True, dict=True):
    """Every price that a frame knows, for any autoscaler."""

    listed: PriceList | None = None
    listed_source: PriceSource = "file"
    measured: Mapping[OfferingKey, float] = {}
    """From Karpenter's metrics, in US dollars."""
    from_aws: Mapping[OfferingKey, float] = {}
    """In US dollars. An on-demand price has no zone."""

    @cached_property
    def currency(self) -> str:
        return self.listed.currency if self.listed else "USD"

    @cached_property
    def instance_types(self) -> set[str]:
        listed = (*self.listed.hourly, *self.listed.spot) if self.listed else ()
        return {*listed, *(key.instance_type for key in (*self.measured, *self.from_aws))}

    def of(self, instance_type: str | None, zone: str | None, capacity_type: str | None) -> SourcedPrice | None:
        """The list comes first, since it may hold discounts. All prices of one frame have one currency."""
        key, listed = OfferingKey(instance_type or "", zone or "", capacity_type or ""), self.listed
        if listed and (hourly := self._listed(key)) is not None:
            return SourcedPrice(hourly, listed.currency, self.listed_source)
        # Karpenter gives a reservation a price near zero, only so that it is chosen first.
        if capacity_type == "reserved" or self.currency != "USD":
            return None
        if key in self.measured:
            return SourcedPrice(self.measured[key], "USD", "metrics")
        return SourcedPrice(hourly, "USD", "aws") if (hourly := self._from_aws(key)) else None

    def compared_by_karpenter(self, key: OfferingKey) -> float | None:
        """Karpenter decides by its own prices, which are AWS's. The list stands in only when neither is known."""
        if self.measured:
            return self.measured.get(key)
        return self._from_aws(key) if self.from_aws else self._listed(key)

    @property
    def karpenters_currency(self) -> str:
        return "USD" if self.measured or self.from_aws else self.currency

    def is_karpenters(self, source: str | None) -> bool:
        """Whether a price from there can be set against those that Karpenter compares."""
        return source in (("metrics", "aws") if self.measured or self.from_aws else (self.listed_source,))

    def _from_aws(self, key: OfferingKey) -> float | None:
        return self.from_aws.get(key._replace(zone="") if key.capacity_type == ON_DEMAND else key)

    def _listed(self, key: OfferingKey) -> float | None:
        if self.listed is None or key.capacity_type not in ("on-demand", "spot"):
            return None
        return self.listed.price(key.instance_type, is_spot=key.capacity_type == "spot")


def offering_name(instance_type: str | None, capacity_type: str | None) -> str:
    name = instance_type or "(unknown type)"
    if capacity_type == MIXED:
        return f"{name} in a group that mixes spot and on-demand"
    return name if capacity_type in (None, ON_DEMAND) else f"{capacity_type} {name}"


def _is_name(text: str, longest: int) -> bool:
    return 0 < len(text) <= longest and text.isprintable()
