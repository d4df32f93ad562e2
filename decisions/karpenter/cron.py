"""A disruption budget's schedule, in the dialect of Go's robfig/cron, which has `?` and its own rule for the day."""

import re
from datetime import UTC, date, datetime, time, timedelta

from msgspec import Struct

_MACROS = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_FIELDS = ((0, 59, ()), (0, 23, ()), (1, 31, ()), (1, 12, _MONTHS), (0, 6, _WEEKDAYS))
_RANGE = re.compile(r"(?:[*?]|(\w{1,4})(?:-(\w{1,4}))?)(?:/(\d{1,4}))?", re.ASCII)
_ANY = re.compile(r"(?:^|,)[*?](?:/1)?(?:,|$)")
_SEARCHED_DAYS = 5 * 366


class Schedule(Struct, frozen=True):
    minutes: list[int]
    hours: list[int]
    days: list[int]
    months: list[int]
    weekdays: list[int]
    either_day: bool
    """When both day fields are restricted, one of them is enough."""

    def last_hit(self, now: datetime) -> datetime | None:
        """The latest one that is not after `now`."""
        today = now.astimezone(UTC).date()
        for day in filter(self._has_day, (today - timedelta(days=back) for back in range(_SEARCHED_DAYS))):
            hits = (datetime.combine(day, time(hour, minute), UTC) for hour in self.hours for minute in self.minutes)
            if found := max((hit for hit in hits if hit <= now), default=None):
                return found
        return None

    def _has_day(self, day: date) -> bool:
        met = day.day in self.days, day.isoweekday() % 7 in self.weekdays
        return day.month in self.months and (any(met) if self.either_day else all(met))


def parse_schedule(text: str) -> Schedule | None:
    """None when Karpenter could not parse it."""
    fields = _MACROS.get(text.strip(), text).lower().split()
    try:
        minutes, hours, days, months, weekdays = (_values(one, *of) for one, of in zip(fields, _FIELDS, strict=True))
    except ValueError:
        return None
    return Schedule(minutes, hours, days, months, weekdays, not (_ANY.search(fields[2]) or _ANY.search(fields[4])))


def _values(field: str, least: int, most: int, names: tuple[str, ...]) -> list[int]:
    values: set[int] = set()
    for part in filter(None, field.split(",")):
        if not (match := _RANGE.fullmatch(part)):
            raise ValueError(part)
        first, last, step = (
            word and str(names.index(word) + least if word in names else word) for word in match.groups()
        )
        start, end = int(first or least), int(last or (first if first and not step else most))
        if not least <= start <= end <= most:
            raise ValueError(part)
        values.update(range(start, end + 1, int(step or 1)))
    return sorted(values)
