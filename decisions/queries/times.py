"""A time as a command or the API takes it."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from decisions.cluster.errors import InputError

When = datetime | timedelta
"""A moment, or how long before a cluster's now."""
UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(r"(?:(\d{1,7})w)?(?:(\d{1,7})d)?(?:(\d{1,7})h)?(?:(\d{1,7})m(?:in)?)?(?:(\d{1,9})s)?", re.ASCII)
_LONGEST_AGO = timedelta(days=3660)


def parse_seconds(text: str) -> int | None:
    """Of a duration such as 90s or 1h30m."""
    found = _DURATION.fullmatch(text.lower().replace(" ", ""))
    if found is None or not any(found.groups()):
        return None
    return sum(int(amount or 0) * unit for amount, unit in zip(found.groups(), UNITS.values(), strict=True))


def parse_when(text: str, zone: tzinfo = UTC) -> When:
    """A time with no offset is in `zone`."""
    text = text.strip().upper()
    if text.endswith(" UTC"):
        text, zone = text.removesuffix(" UTC"), UTC
    if text == "NOW":
        return timedelta(0)
    if (seconds := parse_seconds(text.removeprefix("NOW-").removeprefix("-"))) is not None:
        return min(timedelta(seconds=seconds), _LONGEST_AGO)
    try:
        # In a URL, an offset's unescaped plus arrives as a space.
        moment = datetime.fromisoformat(text.replace(" ", "+") if "T" in text else text)
    except ValueError:
        moment = None
    if moment is None or not 1971 <= moment.year <= 3000:
        raise InputError("Give a time such as 2026-11-02T08:00:00Z or 2026-11-02, or an age such as 90m, 24h or 7d.")
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)


def resolve(when: When, now: datetime) -> datetime:
    return now - when if isinstance(when, timedelta) else when
