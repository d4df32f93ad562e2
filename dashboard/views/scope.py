"""The time that a page is about, as its URL gives it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from urllib.parse import urlencode

from django.http import HttpRequest
from django.utils import timezone
from django.utils.encoding import escape_uri_path

from dashboard.views.timezones import zone_named
from decisions import links
from decisions.cluster.errors import InputError
from decisions.models import Cluster
from decisions.queries.base import Span, now_of
from decisions.queries.clusters import whole_history
from decisions.queries.times import is_fixed, parse_when, resolve

RANGES = {
    "15m": timedelta(minutes=15),
    "1h": timedelta(hours=1),
    "6h": timedelta(hours=6),
    "24h": timedelta(hours=24),
    "7d": timedelta(days=7),
    "30d": timedelta(days=30),
    "all": None,
}
_SHORTEST = timedelta(seconds=30)


class BadTime(InputError):
    """Its page has a form to correct the time."""


class OtherAddress(Exception):
    """Redirects to `url`."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.url = url


def with_parameters(request: HttpRequest, **changes: str) -> str:
    """This page's address. An empty value drops a parameter."""
    query = urlencode({name: value for name, value in (request.GET.dict() | changes).items() if value}, safe=":/")
    path = escape_uri_path(request.path)
    return f"{path}?{query}" if query else path


@dataclass
class PageScope:
    cluster: Cluster | None
    now: datetime
    at: datetime | None
    """The moment of "as it was at". None is now."""
    start: datetime | None
    end: datetime | None
    preset: str
    """Empty when the URL gives `since`."""

    @property
    def moment(self) -> datetime:
        return self.at or self.now

    @property
    def is_past(self) -> bool:
        return self.at is not None

    @property
    def is_zoomed(self) -> bool:
        """Whether the range ends before the moment that the page's figures are of."""
        return self.end is not None and self.end < self.moment

    @cached_property
    def span(self) -> Span:
        end = min(self.end, self.at) if self.end and self.at else self.end or self.moment
        if self.start:
            start = self.start
        elif length := RANGES[self.preset]:
            start = end - length
        else:
            start = whole_history(self.cluster).start if self.cluster else end
        return Span(min(start, end - _SHORTEST), end)

    @cached_property
    def charted(self) -> Span:
        """The span without the time before the history starts, which would squeeze a young cluster's lines."""
        if self.cluster is None or not RANGES.get(self.preset):
            return self.span
        start, end = self.span
        return Span(min(max(start, whole_history(self.cluster).start), end - _SHORTEST), end)

    @property
    def pinned(self) -> str:
        """Its times as parameters that mean the same in any zone."""
        times = {"at": self.at, "since": self.start, "until": self.end}
        return urlencode({name: links.instant(moment) for name, moment in times.items() if moment})

    @property
    def presets(self) -> list[str]:
        return list(RANGES)


def read_scope(request: HttpRequest, cluster: Cluster | None) -> PageScope:
    if (zone := request.GET.get("tz")) and zone_named(zone) is None:
        raise InputError("tz takes the name of a time zone, such as UTC or Europe/Berlin.")
    now = now_of(cluster) if cluster else timezone.now()
    at, start, end = (_read_time(request, name, now) for name in ("at", "since", "until"))
    if start and start > (end or at or start):
        raise BadTime("The time range starts after it ends.")
    preset = request.GET.get("range") or ("all" if cluster and not cluster.is_live else "6h")
    if preset not in RANGES:
        raise InputError(f"range takes one of {', '.join(RANGES)}.")
    is_past = at is not None and at < now
    times = {"at": at, "since": start, "until": end}
    # An address of the past must mean the same tomorrow.
    sliding = {name: links.instant(time) for name, time in times.items() if time and not is_fixed(request.GET[name])}
    if is_past and sliding and request.method != "POST":
        raise OtherAddress(with_parameters(request, **sliding))
    return PageScope(cluster, now, at if is_past else None, start, end, "" if start else preset)


def _read_time(request: HttpRequest, name: str, now: datetime) -> datetime | None:
    """With no offset, it is in the page's time zone."""
    text = request.GET.get(name, "").strip()
    try:
        return resolve(parse_when(text, timezone.get_current_timezone(), now), now) if text else None
    except InputError as error:
        raise BadTime(f"The value of {name} is not a time. {error}") from None
