"""A time as a command, a page or the API takes it."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from django.utils import timezone

from decisions.cluster.errors import InputError

When = datetime | timedelta
"""A moment, or how long before a cluster's now."""
UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(r"(?:(\d{1,7})w)?(?:(\d{1,7})d)?(?:(\d{1,7})h)?(?:(\d{1,7})m(?:in)?)?(?:(\d{1,9})s)?", re.ASCII)
_ZONE_NAME = re.compile(r"(.*\d) +([A-Z]{3,5}|[+-]\d\d(?:\d\d)?)", re.ASCII)
_PRINTED = re.compile(r"(?:(\d{4}) )?([A-Z]{3}) (\d\d?),? (\d\d?):(\d\d)(?::(\d\d))?", re.ASCII)
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_LONGEST_AGO = timedelta(days=3660)


def parse_seconds(text: str) -> int | None:
    """Of a duration such as 90s or 1h30m."""
    found = _DURATION.fullmatch(text.lower().replace(" ", ""))
    if found is None or not any(found.groups()):
        return None
    return sum(int(amount or 0) * unit for amount, unit in zip(found.groups(), UNITS.values(), strict=True))


def parse_when(text: str, zone: tzinfo = UTC, now: datetime | None = None) -> When:
    """A time with no offset is in `zone`. One with no year, as the pages print it, is the last such time by `now`."""
    text, zone_name = " ".join(text.upper().split()), ""
    if text == "NOW":
        return timedelta(0)
    if (seconds := parse_seconds(text.removeprefix("NOW-").removeprefix("-"))) is not None:
        return min(timedelta(seconds=seconds), _LONGEST_AGO)
    if named := _ZONE_NAME.fullmatch(text):
        text, zone_name = named.groups()
    try:
        moment = _read_date(text, now or timezone.now())
        if zone_name.startswith(("+", "-")):
            return datetime.fromisoformat(moment.isoformat() + zone_name).astimezone(UTC)
    except ValueError:
        raise InputError(
            "Give a time such as 2026-11-02T08:00:00Z or 2026-11-02, or an age such as 90m, 24h or 7d."
        ) from None
    return (moment if moment.tzinfo else _in_zone(moment, zone, zone_name)).astimezone(UTC)


def _read_date(text: str, now: datetime) -> datetime:
    if printed := _PRINTED.fullmatch(text):
        year, month, *rest = printed.groups()
        day, hour, minute, second = (int(part or 0) for part in rest)
        number, latest = _MONTHS.index(month) + 1, now + timedelta(days=2)
        usual = latest.year if (number, day) <= (latest.month, latest.day) else latest.year - 1
        moment = datetime.combine(date(int(year or usual), number, day), time(hour, minute, second))
    else:
        # In a URL, an offset's unescaped plus arrives as a space.
        moment = datetime.fromisoformat(text.replace(" ", "+") if "T" in text else text)
    if not 1971 <= moment.year <= 3000:
        raise ValueError(text)
    return moment


def _in_zone(moment: datetime, zone: tzinfo, name: str) -> datetime:
    """The zone's short name, such as CET or CEST, tells apart the two times in the hour that is repeated."""
    for candidate in (moment.replace(tzinfo=zone), moment.replace(tzinfo=zone, fold=1), moment.replace(tzinfo=UTC)):
        if not name or name == (candidate.tzname() or "").upper():
            return candidate
    raise InputError(f"Times here are in {zone}, which is not {name} on that date. Give an offset, such as +01:00.")


def is_fixed(text: str) -> bool:
    """Whether a valid time means the same whenever it is read: it is no age, and has a year."""
    return re.match(r"\s*\d{4}", text) is not None and parse_seconds(text.strip()) is None


def resolve(when: When, now: datetime) -> datetime:
    return now - when if isinstance(when, timedelta) else when
