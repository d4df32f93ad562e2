"""The `prices` and `reports` sections of the configuration file, and the periods of a schedule."""

from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

from msgspec import Struct

from decisions.cluster.errors import InputError
from decisions.queries.base import Span

PERIODS = ("day", "week", "month")


class ScheduleSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    channel: str
    every: str = "week"
    cluster: str = ""
    timezone: str = "UTC"

    def check(self) -> None:
        if not all(_is_name(name, 100) for name in (self.name, self.channel, self.cluster or "-", self.timezone)):
            raise InputError(f"Report {self.name[:100]!r} needs names of 1 to 100 printable characters.")
        if self.every not in PERIODS:
            raise InputError(f"Report {self.name} needs `every` to be day, week or month.")
        try:
            ZoneInfo(self.timezone)
        except (LookupError, ValueError, OSError):
            raise InputError(f"Report {self.name} needs a time zone such as UTC or Europe/Berlin.") from None


def _is_name(text: str, longest: int) -> bool:
    return 0 < len(text) <= longest and text.isprintable()


def last_period(every: str, zone: str, now: datetime) -> Span:
    """The latest that has ended. It runs from midnight to midnight, and a week starts on Monday."""
    end = now.astimezone(ZoneInfo(zone)).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if every == "month":
        end = end.replace(day=1)
        start = (end - timedelta(days=1)).replace(day=1)
    elif every == "week":
        end -= timedelta(days=end.weekday())
        start = end - timedelta(weeks=1)
    else:
        start = end - timedelta(days=1)
    return Span(start.astimezone(UTC), end.astimezone(UTC))


def next_end(every: str, zone: str, after: datetime) -> datetime:
    ends = (last_period(every, zone, after + timedelta(hours=12 * halves)).end for halves in count(1))
    return next(end for end in ends if end > after)
