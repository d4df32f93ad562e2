"""The formats, each named by its file extension."""

import re
from collections.abc import Iterable

import msgspec
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from dashboard.exports import incident, period
from dashboard.exports.html import to_html, to_pdf
from dashboard.exports.markdown import to_markdown
from dashboard.exports.spreadsheet import to_csv
from decisions.models.text import to_json
from decisions.reports.figures import PeriodReport
from decisions.reports.request import BuiltReport

MEDIA_TYPES = {
    "html": "text/html; charset=utf-8",
    "pdf": "application/pdf",
    "md": "text/markdown; charset=utf-8",
    "json": "application/json",
    "csv": "text/csv; charset=utf-8",
}


def export(built: BuiltReport, extension: str, base_url: str) -> Iterable[bytes]:
    """With no `base_url`, it has no links to the dashboard."""
    report = built.report
    if extension == "csv":
        return to_csv(built)
    if extension == "json":
        return [msgspec.json.format(to_json(report)).encode() + b"\n"]
    document = (
        period.lay_out(report, base_url) if isinstance(report, PeriodReport) else incident.lay_out(report, base_url)
    )
    if extension == "pdf":
        return [to_pdf(document)]
    return [(to_markdown if extension == "md" else to_html)(document).encode()]


def respond(built: BuiltReport, extension: str, base_url: str, *, attach: bool) -> HttpResponseBase:
    report = built.report
    kind = StreamingHttpResponse if extension == "csv" else HttpResponse
    response = kind(export(built, extension, base_url), content_type=MEDIA_TYPES[extension])
    name = re.sub(r"[^\w.]+", "-", f"{report.kind} {report.cluster or 'fleet'} {report.since:%Y-%m-%d}", flags=re.ASCII)
    response["Content-Disposition"] = content_disposition_header(attach, f"whyscale-{name}.{extension}") or ""
    return response
