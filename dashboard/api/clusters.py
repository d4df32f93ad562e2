"""Clusters, how each stands, and what surrounds its decisions."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from django.db.models import QuerySet
from django.utils import timezone
from msgspec import Struct
from msgspec.structs import asdict
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.base import Listing, copy
from dashboard.api.history import AtFilter, Events, History, InHistory, IntervalEntry, Range, record_id
from dashboard.api.inputs import any_of, text
from dashboard.api.paging import Paged
from dashboard.api.verdicts import DecisionEntry, FindingEntry, decision_entry, finding_entry
from decisions.diagnosis.codes import AutoscalerKind
from decisions.diagnosis.frame import Source
from decisions.models import AutoscalerState, Change, Cluster, GapRecord
from decisions.queries.base import Span, coverage_gaps, covered, is_stale
from decisions.queries.clusters import ClusterOverview, all_clusters, changes_in, cluster_overviews
from decisions.queries.times import resolve
from decisions.queries.verdicts import Pending
from decisions.reports.figures import TimeRange

_TOPIC = "Clusters"


class AutoscalerEntry(IntervalEntry, kw_only=True):
    kind: AutoscalerKind
    state: Literal["running", "down", "failing", "halted", "hidden", "unknown"]
    summary: str
    version: str | None
    modelled_as: str | None
    """The version whose rules the re-run used."""
    pod: str | None
    flags: dict[str, str] | None
    last_loop: datetime | None


class ClusterEntry(Struct, kw_only=True):
    name: str
    kind: Literal["live", "imported", "demo"]
    title: str
    description: str
    watched: bool
    interval: int
    """Seconds between collections."""
    first_observed_at: datetime | None
    observed_at: datetime | None
    stale: bool
    """True for a live cluster with no data for three intervals."""
    last_error: str | None
    failing_since: datetime | None
    observed: bool
    """Whether its pods and nodes were being read at the moment that was asked for."""
    stuck_pods: int | None
    """Pending pods that need action. None unless `observed`, like the next two."""
    waiting_pods: int | None
    open_findings: int | None
    autoscaler: AutoscalerEntry | None
    """The first of `autoscalers`."""
    autoscalers: list[AutoscalerEntry]
    """As last seen."""
    page: str


class PendingWorkload(Struct):
    """One workload and cause, as a row of the overview."""

    decision: DecisionEntry
    pods: int
    waited_seconds: float


class Overview(ClusterEntry, kw_only=True):
    """Unless `observed`, the lists hold only what was last seen."""

    stuck: list[PendingWorkload]
    waiting: list[PendingWorkload]
    findings: list[FindingEntry]
    gaps: list[str]


class ChangeEntry(Struct, kw_only=True):
    id: int
    at: datetime
    """When it was first seen."""
    kind: Literal["version", "flags", "limits", "daemonset"]
    subject: str
    group_id: int | None
    before: str
    after: str
    summary: str


class GapEntry(IntervalEntry, kw_only=True):
    text: str
    """What evidence is missing, and how to get it."""


class SourceCoverage(Struct):
    source: Source
    covered: list[TimeRange]
    gaps: list[TimeRange]


class Coverage(Struct):
    since: datetime
    until: datetime
    sources: list[SourceCoverage]


def _cluster_entry(request: Request, overview: ClusterOverview) -> ClusterEntry:
    cluster, seen = overview.cluster, overview.seen
    return copy(
        ClusterEntry,
        cluster,
        stale=is_stale(cluster),
        last_error=cluster.last_error or None,
        observed=seen,
        stuck_pods=overview.stuck_pods if seen else None,
        waiting_pods=overview.waiting_pods if seen else None,
        open_findings=len(overview.findings) if seen else None,
        autoscaler=overview.autoscaler and copy(AutoscalerEntry, overview.autoscaler),
        autoscalers=[copy(AutoscalerEntry, state) for state in overview.autoscalers],
        page=request.build_absolute_uri(cluster.get_absolute_url()),
    )


class ClusterFilters(AtFilter, Paged):
    kind = any_of(Cluster.Kind.values, "Whether it is collected or was imported.")
    q = text("Part of the name.")
    lookups = {"kind": "kind__in", "q": "name__icontains"}


class ChangeFilters(Events):
    kind = any_of(Change.Kind.values, "What changed.")
    group_id = record_id("A group's id, for changes to its limits.")
    lookups = {"kind": "kind__in", "group_id": "group"}


class ClusterList(Listing[Cluster]):
    """The fleet, by name."""

    topic, item, filters, order = _TOPIC, ClusterEntry, ClusterFilters, ("name",)

    def rows(self) -> QuerySet[Cluster]:
        return all_clusters()

    def present_all(self, rows: Sequence[Cluster]) -> list[Struct]:
        moment = resolve(self.given["at"], timezone.now()) if "at" in self.given else None
        return [_cluster_entry(self.request, overview) for overview in cluster_overviews(rows, moment)]


class OneCluster(InHistory):
    """The overview: what needs action, and how far the data can be trusted."""

    topic, answer, filters = _TOPIC, Overview, AtFilter

    def get(self, request: Request, cluster: str) -> Response:
        def workload(row: Pending) -> PendingWorkload:
            entry = decision_entry(request, cluster, row.decision, row.pods)
            return PendingWorkload(entry, row.pods, row.waited.total_seconds())

        [overview] = cluster_overviews([self.cluster], self.time("at"))
        answer = Overview(
            **asdict(_cluster_entry(request, overview)),
            stuck=[workload(row) for row in overview.stuck],
            waiting=[workload(row) for row in overview.waiting],
            findings=[finding_entry(request, cluster, row) for row in overview.findings],
            gaps=[gap.text for gap in overview.gaps],
        )
        return Response(answer)


class AutoscalerList(History[AutoscalerState]):
    """Each autoscaler's health, version and flags or settings. Newest first."""

    topic, item = _TOPIC, AutoscalerEntry

    def rows(self) -> QuerySet[AutoscalerState]:
        return self.cluster.autoscaler_states.overlapping(*self.span)


class ChangeList(History[Change]):
    """Changes to the autoscaler's version or flags, a group's limits or a DaemonSet's requests. Newest first."""

    topic, item, filters, order = _TOPIC, ChangeEntry, ChangeFilters, ("-at", "-id")

    def rows(self) -> QuerySet[Change]:
        return changes_in(self.cluster, self.span)


class GapList(History[GapRecord]):
    """Evidence that is or was missing. Newest first."""

    topic, item = _TOPIC, GapEntry

    def rows(self) -> QuerySet[GapRecord]:
        return self.cluster.gaps.overlapping(*self.span)


class ClusterCoverage(InHistory):
    """When each source was read. In a gap, history is unseen rather than unchanged."""

    topic, answer, filters = _TOPIC, Coverage, Range

    def get(self, request: Request, cluster: str) -> Response:
        def ranges(spans: list[Span]) -> list[TimeRange]:
            return [TimeRange(start=start, end=end) for start, end in spans]

        sources = [
            SourceCoverage(
                source, *(ranges(find(self.cluster, *self.span, source)) for find in (covered, coverage_gaps))
            )
            for source in Source
        ]
        return Response(Coverage(*self.span, sources))
