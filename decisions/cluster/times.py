"""Times and durations as Go prints them."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

TIME = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z| ?[+-]\d\d:?\d\d)?"
ANY_TIME = re.compile(TIME, re.ASCII)
_PART = r"(\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})(ns|us|µs|ms|s|m|h)"
_DURATION = re.compile(f"[+-]?(?:0|(?:{_PART}){{1,8}})", re.ASCII)
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
EARLIEST, LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(2999, 12, 31, tzinfo=UTC)
"""No time outside these is used, so that adding any duration to one cannot overflow."""
_YEARS = range(EARLIEST.year, LATEST.year + 1)
_LONGEST = timedelta(days=36500).total_seconds()

BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
"""Stands for an unknown time when sorting."""


def parse_time(text: str) -> datetime | None:
    """The first time in the text, in Go's layout or RFC 3339. None for Go's zero time, which means never."""
    match = ANY_TIME.search(text)
    if match is None:
        return None
    try:
        time = datetime.fromisoformat(match[0][:19] + match[0][19:].replace(" ", ""))
    except ValueError:
        return None
    if time.year not in _YEARS:
        return None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def from_epoch(seconds: float) -> datetime | None:
    try:
        time = datetime.fromtimestamp(seconds, UTC)
    except (OverflowError, OSError, ValueError):
        return None
    return time if time.year in _YEARS else None


@lru_cache(maxsize=256)
def parse_duration(text: str) -> timedelta | None:
    if not _DURATION.fullmatch(text):
        return None
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
    return duration_of(-seconds if text.startswith("-") else seconds)


def duration_of(seconds: float) -> timedelta:
    """At most a hundred years, either way."""
    return timedelta(seconds=max(-_LONGEST, min(seconds, _LONGEST)))


def newest(*times: datetime | None) -> datetime | None:
    return max(filter(None, times), default=None)


def is_before(first: datetime | None, second: datetime | None) -> bool:
    """False when either time is unknown."""
    return first is not None and second is not None and first < second
