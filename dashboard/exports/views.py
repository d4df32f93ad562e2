"""The Reports page, and the downloads that it, the other pages and scheduled summaries link to."""

from importlib.util import find_spec
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from dashboard.access.addresses import is_loopback
from dashboard.exports.formats import respond
from dashboard.views.base import whole_number
from decisions.cluster.errors import InputError
from decisions.queries.base import now_of
from decisions.queries.clusters import all_clusters, cluster_named
from decisions.queries.reports import all_schedules, price_count
from decisions.queries.times import When, parse_when
from decisions.reports.prices import PriceTable
from decisions.reports.request import ReportRequest, build_report
from decisions.reports.schedules import next_end

_EXAMPLE = "reports:\n  - name: weekly\n    every: week\n    channel: YOUR-CHANNEL"
_FORMATS = {"pdf": "PDF", "html": "HTML", "md": "Markdown", "csv": "CSV", "json": "JSON"}


def base_url(request: HttpRequest) -> str:
    """A loopback address is of no use to a reader who came through a proxy or a tunnel."""
    if settings.BASE_URL and not is_loopback(urlsplit(settings.BASE_URL).hostname or ""):
        return settings.BASE_URL
    return request.build_absolute_uri("/").rstrip("/")


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    return _form(request)


@require_safe
def download(request: HttpRequest, kind: str, extension: str) -> HttpResponseBase:
    """HTML opens in the browser, unless `save` is given."""
    try:
        built = build_report(kind, _report_request(request), PriceTable.stored())
        return respond(built, extension, base_url(request), attach=extension != "html" or "save" in request.GET)
    except InputError as error:
        return _form(request, str(error))


def _form(request: HttpRequest, error: str = "") -> HttpResponse:
    context = {
        "cluster": cluster_named(request.GET.get("cluster", "")),
        "clusters": all_clusters().values_list("name", flat=True),
        "formats": {name: label for name, label in _FORMATS.items() if name != "pdf" or find_spec("weasyprint")},
        "schedules": [(row, next_end(row.every, row.timezone, row.sent_until)) for row in all_schedules()],
        "example": _EXAMPLE,
        "prices": price_count(),
        "zone": timezone.get_current_timezone_name(),
        "error": error,
    }
    return render(request, "reports/index.html", context, status=400 if error else 200)


def _report_request(request: HttpRequest) -> ReportRequest:
    return ReportRequest(
        cluster=request.GET.get("cluster", "").strip() or None,
        since=_when(request, "since"),
        until=_when(request, "until"),
        workload=request.GET.get("workload", "").strip() or None,
        decision=whole_number(request, "decision"),
        scale_up=whole_number(request, "scale_up"),
    )


def _when(request: HttpRequest, name: str) -> When | None:
    text = request.GET.get(name, "").strip()
    cluster = cluster_named(request.GET.get("cluster", "")) if text else None
    try:
        return parse_when(text, timezone.get_current_timezone(), now_of(cluster) if cluster else None) if text else None
    except InputError as error:
        raise InputError(f"{name.capitalize()}: {error}") from None
