"""Decisions, their pods, and findings."""

from datetime import datetime
from typing import Literal

from django.db.models import Q, QuerySet
from msgspec import Struct, field
from msgspec.structs import asdict
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.base import Listing, copy
from dashboard.api.history import History, InHistory, IntervalEntry, IntervalFilters, found, record_id
from dashboard.api.inputs import any_of, text
from dashboard.api.paging import Paged
from decisions import links
from decisions.diagnosis.analysis import Finding, Workload
from decisions.diagnosis.codes import Cause, Certainty
from decisions.models import Decision, FindingRecord, Outcome, PodWait
from decisions.queries import verdicts
from decisions.queries.scaling import scale_ups_for

Ending = Literal["scheduled", "deleted", "changed", "unknown"]
_TOPIC = "Why pods have no node"


class VerdictEntry(IntervalEntry, kw_only=True):
    id: int
    cause: Cause
    label: str
    certainty: Certainty
    subject: str
    """What the cause lies in, when that is not the workload: a group's name, `autoscaler` or `cluster`."""
    summary: str
    page: str


class DecisionEntry(VerdictEntry, kw_only=True):
    """One workload's pending pods under one cause."""

    namespace: str
    kind: str
    name: str
    """`*` where short runs with different names share the decision."""
    needs_action: bool = field(name="needs_person")
    since: datetime | None
    """When its oldest pod became pending."""
    pods: int
    """At the moment that was asked for; otherwise when last seen."""
    peak_pods: int
    group_id: int | None
    """The nearest group."""
    outcome: Ending | None


class DecisionDetail(DecisionEntry, kw_only=True):
    verdict: Workload
    """As `whyscale explain` gives it: evidence, fixes, and the pod against every group."""
    pod_outcomes: dict[str, int]
    """How many of its pods met each outcome, or are `pending`."""
    history: list[DecisionEntry]
    """The workload's verdicts around this one, oldest first."""
    scale_up_ids: list[int]


class FindingEntry(VerdictEntry, kw_only=True):
    lost_sources: list[str]
    """With any, it was ended because these could no longer be read, and it may still hold."""


class FindingDetail(FindingEntry, kw_only=True):
    verdict: Finding


class PodEntry(Struct, kw_only=True):
    """A pod that was seen pending."""

    uid: str
    namespace: str
    name: str
    decision_id: int
    """Its verdict at the moment that was asked for; otherwise its latest."""
    start: datetime
    """When it became pending."""
    end: datetime | None
    outcome: Ending | None
    scheduled_at: datetime | None
    node: str | None


def decision_entry(request: Request, cluster: str, row: Decision, pods: int | None = None) -> DecisionEntry:
    page = request.build_absolute_uri(links.decision(cluster, row.pk))
    return copy(DecisionEntry, row, page=page, outcome=row.outcome or None, pods=row.pods if pods is None else pods)


def finding_entry(request: Request, cluster: str, row: FindingRecord) -> FindingEntry:
    return copy(FindingEntry, row, page=request.build_absolute_uri(links.finding(cluster, row.pk)))


def pod_entry(row: PodWait) -> PodEntry:
    decision = getattr(row, "decision_then", row.decision_id)
    return copy(PodEntry, row, decision_id=decision, outcome=row.outcome or None, node=row.node or None)


class FindingFilters(IntervalFilters):
    cause = any_of(list(Cause), "A cause code.")
    certainty = any_of(list(Certainty), "How sure the verdict is.")
    subject = text("What the cause lies in.")
    q = text("Part of a name.")
    lookups = {"cause": "cause__in", "certainty": "certainty__in", "subject": "subject"}


class DecisionFilters(FindingFilters):
    namespace = text("The workload's namespace.")
    name = text("The workload's name.")
    group_id = record_id("The id of the nearest group.")
    needs_person = serializers.BooleanField(help_text="False for waiting that was chosen, or that ends by itself.")
    outcome = any_of(Outcome.values, "How it ended.")
    lookups = {
        **FindingFilters.lookups,
        "outcome": "outcome__in",
        "namespace": "namespace",
        "group_id": "group",
    }


class PodFilters(IntervalFilters):
    namespace = text("The pod's namespace.")
    name = text("The pod's name.")
    outcome = any_of(Outcome.values, "How its wait ended.")
    lookups = {"namespace": "namespace", "name": "name", "outcome": "outcome__in"}


class DecisionList(History[Decision]):
    """Why workloads have pending pods: now, at a moment, or at any time in a range. Newest first."""

    topic, item, filters = _TOPIC, DecisionEntry, DecisionFilters

    def rows(self) -> QuerySet[Decision]:
        given = self.given
        rows = verdicts.decisions_in(
            self.cluster, self.span, text=given.get("q", ""), needs_action=given.get("needs_person")
        )
        if "name" in given:
            shared = verdicts.shared_waits_of(self.cluster, [(given.get("namespace", ""), given["name"])])
            rows = rows.filter(Q(name=given["name"]) | verdicts.holding(shared))
        at = self.time("at")
        return verdicts.with_pods_then(rows.at(at), at) if at else rows

    def present(self, row: Decision) -> DecisionEntry:
        return decision_entry(self.request, self.cluster.name, row, getattr(row, "pods_then", None))


class OneDecision(InHistory):
    """The drill-down. It stays after the pods are gone."""

    topic, answer = _TOPIC, DecisionDetail

    def get(self, request: Request, cluster: str, id: int) -> Response:
        row = found(verdicts.decision_of(self.cluster, id))
        detail = DecisionDetail(
            **asdict(decision_entry(request, cluster, row)),
            verdict=row.workload,
            pod_outcomes={str(outcome or "pending"): pods for outcome, pods in verdicts.pod_outcomes(row).items()},
            history=[decision_entry(request, cluster, other) for other in verdicts.verdict_history(row)],
            scale_up_ids=[event.pk for event in scale_ups_for(row)],
        )
        return Response(detail)


class DecisionPods(Listing[PodWait]):
    """Every pod that has had this verdict, and what became of it."""

    topic, item, filters, order = _TOPIC, PodEntry, Paged, ("id",)

    def rows(self) -> QuerySet[PodWait]:
        return verdicts.pods_of(found(verdicts.decision_of(self.cluster, self.kwargs["id"])))

    def present(self, row: PodWait) -> PodEntry:
        return pod_entry(row)


class PodList(History[PodWait]):
    """Pending pods: now, at a moment, or at any time in a range. Newest first."""

    topic, item, filters = _TOPIC, PodEntry, PodFilters

    def rows(self) -> QuerySet[PodWait]:
        at = self.time("at")
        return verdicts.pods_at(self.cluster, at) if at else verdicts.pods_in(self.cluster, self.span)

    def present(self, row: PodWait) -> PodEntry:
        return pod_entry(row)


class FindingList(History[FindingRecord]):
    """Causes that concern a group, a scale-up or the autoscaler. Newest first."""

    topic, item, filters = _TOPIC, FindingEntry, FindingFilters

    def rows(self) -> QuerySet[FindingRecord]:
        return verdicts.findings_in(self.cluster, self.span, text=self.given.get("q", ""))

    def present(self, row: FindingRecord) -> FindingEntry:
        return finding_entry(self.request, self.cluster.name, row)


class OneFinding(InHistory):
    """A finding, with its evidence and fixes."""

    topic, answer = _TOPIC, FindingDetail

    def get(self, request: Request, cluster: str, id: int) -> Response:
        row = found(verdicts.finding_of(self.cluster, id))
        return Response(FindingDetail(**asdict(finding_entry(request, cluster, row)), verdict=row.finding))
