"""Kubernetes quantities as integers: millicores for CPU, whole units for the rest."""

import re
from collections.abc import Mapping
from functools import lru_cache

from decisions.cluster.wire import Int64

Quantity = str | Int64 | float
Resources = dict[str, int]
LARGEST = 2**63 - 1
"""The API server accepts a larger amount. It counts as this one, the limit that Kubernetes documents."""

_FORM = re.compile(r"\+?(\d{0,400})(?:\.(\d{0,40}))?(?:[eE]([+-]?\d{1,10})|([KMGTPE]i|[numkMGTPE]))?", re.ASCII)
_DECIMAL_POWERS = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY_UNITS = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", start=1)}


@lru_cache(maxsize=4096)
def parse_amount(resource: str, quantity: Quantity) -> int:
    """Rounds up, as the scheduler does. Raises ValueError for anything that is not a quantity."""
    match = _FORM.fullmatch(str(quantity).strip())
    if not match or not (match[1] or match[2]):
        raise ValueError(f"{resource}: {quantity!r:.80} is not a Kubernetes quantity")
    whole, fraction, exponent, suffix = match[1], match[2] or "", match[3], match[4]
    digits: int = int(whole + fraction) * _BINARY_UNITS.get(suffix, 1)
    power = int(exponent or 0) + _DECIMAL_POWERS.get(suffix, 0) - len(fraction) + (3 if resource == "cpu" else 0)
    scale: int = 10 ** min(abs(power), 500)
    return min(digits * scale if power >= 0 else -(-digits // scale), LARGEST)


def parse_number(text: str) -> float | None:
    """A flag's, a tag's or a metric's value. None for anything else, such as NaN or one that 64 bits cannot hold."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if abs(number) <= float(LARGEST) else None


def parse_resources(quantities: Mapping[str, Quantity]) -> Resources:
    return {name: parse_amount(name, quantity) for name, quantity in quantities.items()}


def check_quantities(quantities: Mapping[str, Quantity]) -> None:
    for name in quantities:
        parse_amount(name, quantities[name])


def exact_quantities(resources: Resources) -> dict[str, Quantity]:
    return {name: f"{amount}m" if name == "cpu" else str(amount) for name, amount in resources.items()}


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")


def format_amount(resource: str, amount: int) -> str:
    """A valid quantity, rounded down, so that a request written from it still fits."""
    if resource == "cpu":
        return f"{amount}m"
    if not is_bytes(resource) or amount < 2**10:
        return str(amount)
    if amount % 2**30 == 0:
        return f"{amount >> 30}Gi"
    return f"{amount >> 20}Mi" if amount >= 2**20 else f"{amount >> 10}Ki"


def describe_amount(resource: str, amount: int) -> str:
    return f"{format_amount(resource, amount)} {'CPU' if resource == 'cpu' else resource}"
