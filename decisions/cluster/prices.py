"""What instance types cost."""

from math import isfinite

from msgspec import Struct

from decisions.cluster.errors import InputError

_LONGEST_NAME = 253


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


def _is_name(text: str, longest: int) -> bool:
    return 0 < len(text) <= longest and text.isprintable()
