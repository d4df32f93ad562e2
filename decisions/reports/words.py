"""Figures as words. None reads as unknown."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from decisions.diagnosis.words import listed
from decisions.diagnosis.words import money as known_money
from decisions.providers.names import display_name
from decisions.terms import workload_in_words

UNKNOWN = "unknown"


def amount(value: float | None) -> str:
    """A small amount is never rounded to nothing."""
    if value is None:
        return UNKNOWN
    if 0 < value < 0.005:
        return "under 0.01"
    decimals = 2 if value < 1 else 1
    return f"{value:,.0f}" if value >= 100 else f"{value:.{decimals}f}".rstrip("0").rstrip(".")


def quantity(value: float | None, noun: str) -> str:
    return f"{amount(value)} {noun}{'' if amount(value) == '1' else 's'}"


def money(value: float | None, currency: str | None) -> str:
    return UNKNOWN if value is None else known_money(value, currency)


def percent(share: float | None) -> str:
    """Formats a share. It is never rounded up to 100% or down to 0%."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    whole = max(0, int(seconds))
    parts = ((whole // 86400, "d"), (whole // 3600 % 24, "h"), (whole // 60 % 60, "min"), (whole % 60, "s"))
    first = next((place for place, (number, _) in enumerate(parts) if number), 3)
    shown = parts[first : first + (1 if 600 <= whole < 3600 else 2)]
    return " ".join(f"{number} {unit}" for number, unit in shown if number or not whole)


def some(names: Sequence[str], most: int = 4) -> str:
    return listed(list(names), most)


def some_workloads(workloads: Sequence[str]) -> str:
    return listed([*map(workload_in_words, workloads)])


def plan(nodes: Mapping[str, int]) -> str:
    return ", ".join(f"{display_name(group)} +{added}" for group, added in sorted(nodes.items()))


def moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}"


def between(since: datetime, until: datetime) -> str:
    end = f"{until:%H:%M:%S}" if since.date() == until.date() else moment(until)
    return f"{moment(since)} to {end} UTC"
