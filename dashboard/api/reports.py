"""Reports, as JSON or as a file."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request

from dashboard.api.base import Endpoint, find_cluster
from dashboard.api.history import record_id
from dashboard.api.inputs import Filters, Time, one_of, text
from dashboard.exports.formats import MEDIA_TYPES, respond
from dashboard.exports.views import base_url
from decisions.reports.figures import IncidentReport, PeriodReport
from decisions.reports.prices import PriceTable
from decisions.reports.request import ReportRequest, build_report


class PeriodFilters(Filters):
    cluster = text("A cluster's name. A period report with none is of the fleet.")
    since = Time(help_text="The start, as a time or an age.")
    until = Time(help_text="The end. By default, now.")
    format = one_of(list(MEDIA_TYPES), "The form of the answer.", default="json")


class IncidentFilters(PeriodFilters):
    workload = text("As `namespace/name`. With no `since`, the report is of its latest incident.")
    decision = record_id("A decision's id, for the whole incident that it is part of.")
    scale_up = record_id("A scale-up's id, for its whole burst.")
    needed = ("cluster",)


class _WhateverIsAccepted(DefaultContentNegotiation):
    """`format` chooses the answer's form, and a refusal is always JSON."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def _answers(report: type) -> Any:
    files = {
        (200, media.partition(";")[0]): OpenApiTypes.BINARY for name, media in MEDIA_TYPES.items() if name != "json"
    }
    return extend_schema_view(get=extend_schema(responses={(200, "application/json"): report, **files}))


class _Download(Endpoint):
    topic, content_negotiation_class = "Reports", _WhateverIsAccepted
    kind: str

    def get(self, request: Request) -> HttpResponseBase:
        extension = self.given.pop("format")
        if "cluster" in self.given:
            find_cluster(self.given["cluster"])
        built = build_report(self.kind, ReportRequest(**self.given), PriceTable.stored())
        return respond(built, extension, base_url(request), attach=extension != "json")


@_answers(IncidentReport)
class Incident(_Download):
    """An incident report for a workload, a scale-up or a time range."""

    kind, filters = "incident", IncidentFilters


@_answers(PeriodReport)
class Period(_Download):
    """A period report for a cluster or the fleet. By default, of the last 7 days or a whole imported history."""

    kind, filters = "period", PeriodFilters
