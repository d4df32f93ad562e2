"""A cluster's risks, their history, and the acceptances."""

from datetime import datetime

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from msgspec import Struct
from msgspec.structs import asdict
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.alerts.actions import author
from dashboard.api.base import Endpoint, Listing, copy
from dashboard.api.history import AtFilter, History, InHistory, IntervalFilters, found
from dashboard.api.inputs import Input, any_of, one_of, text
from decisions import links
from decisions.diagnosis.risks import AllAtMaximum, Headroom, Risk, RiskCode, RiskReport, ZonalPods
from decisions.diagnosis.risks.report import AcceptedBy
from decisions.models import RiskAcceptance, RiskRecord
from decisions.queries.risks import CheckState, acceptances_for, risks_at
from decisions.services.acceptances import LONGEST_REASON, accept_risk, withdraw_acceptance

_TOPIC = "Risks"


class RiskEntry(Risk, frozen=True, kw_only=True):
    """A risk as `whyscale check` gives it, and when it held."""

    id: int
    start: datetime
    end: datetime | None
    """The first check that no longer found it. None while it lasts."""
    accepted_by: str | None
    """The user who accepted it in Whyscale."""
    unseen_since: datetime | None
    """Since when a gap has hidden whether it still holds."""


class RisksAnswer(Struct, kw_only=True):
    state: CheckState
    """An empty list means no risk only when this is `checked` and `unchecked` is empty."""
    checked_at: datetime | None
    """The time of the snapshot behind the list. With `at`, it may be unknown."""
    error: str | None
    """Why the last check failed. The list is then that of the check before."""
    risks: list[RiskEntry]
    """The worst first, and the accepted ones last."""
    headroom: tuple[Headroom, ...]
    all_at_maximum: AllAtMaximum | None
    zonal: tuple[ZonalPods, ...]
    notes: tuple[str, ...]
    gaps: tuple[str, ...]
    unchecked: tuple[RiskCode, ...]
    """Codes that were not checked in full."""
    page: str


class AcceptanceEntry(Struct, kw_only=True):
    id: int
    risk: RiskCode
    subject: str
    reason: str
    source: AcceptedBy
    """`page` also stands for this API."""
    created_by: str | None
    created_at: datetime | None


class RiskFilters(IntervalFilters):
    risk = any_of(list(RiskCode), "A risk code.")
    subject = text("The workload, as `namespace/name`.")
    lookups = {"risk": "code__in", "subject": "subject"}


class AcceptanceInput(Input):
    risk = one_of(list(RiskCode), "A risk code.")
    subject = text("The workload, as `namespace/name`. `*` stands for any text.")
    reason = serializers.CharField(max_length=LONGEST_REASON, help_text="Why the risk is acceptable.")


def _entry(row: RiskRecord) -> RiskEntry:
    return copy(RiskEntry, row, **asdict(row.risk), accepted_by=row.accepted_by or None)


class Risks(InHistory):
    """What the last check found, or the last before `at`."""

    topic, answer, filters = _TOPIC, RisksAnswer, AtFilter

    def get(self, request: Request, cluster: str) -> Response:
        status, rows = risks_at(self.cluster, self.time("at"))
        report = status.report or RiskReport(at=None, unchecked=tuple(RiskCode))
        answer = copy(
            RisksAnswer,
            report,
            state=status.state,
            checked_at=status.checked_at,
            error=status.error or None,
            risks=[_entry(row) for row in rows],
            page=self.page(links.cluster(cluster, "risks")),
        )
        return Response(answer)


class RiskHistory(History[RiskRecord]):
    """Risks that held now, at a moment, or at any time in a range. Newest first."""

    topic, item, filters = _TOPIC, RiskEntry, RiskFilters

    def rows(self) -> QuerySet[RiskRecord]:
        return self.cluster.risks.overlapping(*self.span)

    def present(self, row: RiskRecord) -> RiskEntry:
        return _entry(row)


class AcceptanceList(Listing[RiskAcceptance]):
    """The acceptances from the page, this API and the configuration file. Annotations show on the risks alone."""

    topic, item = _TOPIC, AcceptanceEntry

    def rows(self) -> QuerySet[RiskAcceptance]:
        return acceptances_for(self.cluster)

    def present(self, row: RiskAcceptance) -> AcceptanceEntry:
        given = row.acceptance
        return copy(AcceptanceEntry, row, risk=given.risk, source=given.source, created_by=row.created_by or None)

    @extend_schema(request=AcceptanceInput, responses={201: AcceptanceEntry})
    def post(self, request: Request, cluster: str) -> Response:
        """Accepts a risk, whether or not it has been found. It replaces an acceptance of the same risk and subject."""
        given = self.body(AcceptanceInput)
        row = accept_risk(self.cluster, given["risk"], given["subject"], given["reason"], author(request))
        return Response(self.present(row), status=201)


class OneAcceptance(Endpoint):
    """Withdraws an acceptance."""

    topic = _TOPIC

    def delete(self, request: Request, cluster: str, id: int) -> Response:
        withdraw_acceptance(found(acceptances_for(self.cluster).filter(pk=id).first()))
        return Response(status=204)
