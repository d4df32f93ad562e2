"""A time as a command or the API takes it."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from decisions.cluster.errors import InputError

When = datetime | timedelta
"""A moment, or how long before a cluster's now."""
_UNITS = {"S": 1, "M": 60, "H": 3600, "D": 86400, "W": 604800}
_LONGEST_AGO = timedelta(days=3660)


def parse_when(text: str, zone: tzinfo = UTC) -> When:
    """A time with no offset is in `zone`."""
    text = text.strip().upper()
    if text.endswith(" UTC"):
        text, zone = text.removesuffix(" UTC"), UTC
    if text == "NOW":
        return timedelta(0)
    if ago := re.fullmatch(r"(?:NOW-|-)?([0-9]{1,7})([SMHDW])", text):
        return min(timedelta(seconds=int(ago[1]) * _UNITS[ago[2]]), _LONGEST_AGO)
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
