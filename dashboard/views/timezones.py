"""Shows times in the zone that the URL's `tz` names, so that a shared link reads the same to everyone."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse
from django.utils import timezone


def zone_named(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        return None


class TimeZoneMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        name = request.GET.get("tz")
        if not name or request.path.startswith("/api/"):
            return self.get_response(request)
        with timezone.override(zone_named(name)):
            return self.get_response(request)
