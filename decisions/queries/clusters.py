"""Clusters and how each stands. A `moment` of None is now. The number of queries does not grow with the fleet."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import OuterRef, QuerySet, Subquery

from decisions.diagnosis.frame import Source
from decisions.diagnosis.summary import Summary, summarise
from decisions.models import AutoscalerState, Change, Cluster, Coverage, FindingRecord, GapRecord
from decisions.models.text import storable
from decisions.queries.base import Span, is_stale, now_of
from decisions.queries.verdicts import Pending, findings_at, pending_at


@dataclass(frozen=True)
class ClusterOverview:
    cluster: Cluster
    seen: bool
    """False if its pods and nodes were not being read at that moment. The rest is then only what was last seen."""
    autoscalers: list[AutoscalerState]
    summary: Summary[Pending, FindingRecord]
    findings: list[FindingRecord]
    """All that are open, with those that the summary leaves out."""
    gaps: list[GapRecord]

    @property
    def autoscaler(self) -> AutoscalerState | None:
        return next(iter(self.autoscalers), None)

    @property
    def stuck(self) -> list[Pending]:
        return self.summary.stuck.workloads

    @property
    def waiting(self) -> list[Pending]:
        """Pending as expected, or for a reason that is not the autoscaler's."""
        return self.summary.not_autoscaler.workloads + self.summary.expected.workloads

    @property
    def stuck_pods(self) -> int:
        return sum(row.pods for row in self.stuck)

    @property
    def waiting_pods(self) -> int:
        return sum(row.pods for row in self.waiting)


def all_clusters() -> QuerySet[Cluster]:
    return Cluster.objects.all()


def watched_clusters() -> QuerySet[Cluster]:
    return Cluster.objects.filter(kind=Cluster.Kind.LIVE, watched=True)


def last_listed() -> dict[Cluster, datetime | None]:
    """Each watched cluster, and when its pods and nodes were last read. A collection may have read only the rest."""
    intervals = Coverage.objects.filter(cluster=OuterRef("pk"), source=Source.CLUSTER).order_by("-end")
    watched = watched_clusters().annotate(listed_at=Subquery(intervals.values("end")[:1]))
    return {cluster: cluster.listed_at for cluster in watched}


def cluster_named(name: str) -> Cluster | None:
    return Cluster.objects.filter(name=storable(name)).first()


def seen_at(clusters: Sequence[Cluster], moment: datetime | None) -> set[int]:
    """The ids of those whose pods and nodes were being read."""
    by_id = {cluster.pk: cluster for cluster in clusters}
    intervals = Coverage.objects.filter(cluster__in=by_id, source=Source.CLUSTER)
    if moment is None:
        ongoing = intervals.filter(ongoing=True).values_list("cluster_id", flat=True)
        return {pk for pk in ongoing if not is_stale(by_id[pk])}
    stale_after = max((cluster.stale_after for cluster in clusters), default=timedelta(0))
    near = intervals.filter(start__lte=moment, end__gte=moment - stale_after).values_list(
        "cluster_id", "end", "ongoing"
    )
    return {
        pk
        for pk, end, ongoing in near
        if moment <= end or (ongoing and by_id[pk].is_live and moment - end <= by_id[pk].stale_after)
    }


def sources_being_read(clusters: Sequence[Cluster]) -> set[tuple[int, str]]:
    """Each cluster's id with each source that its last collection read."""
    return set(Coverage.objects.filter(cluster__in=clusters, ongoing=True).values_list("cluster_id", "source"))


def cluster_overviews(clusters: Sequence[Cluster], moment: datetime | None = None) -> list[ClusterOverview]:
    seen = seen_at(clusters, moment)
    states, pending, findings, gaps = defaultdict(list), defaultdict(list), defaultdict(list), defaultdict(list)
    for state in AutoscalerState.objects.filter(cluster__in=clusters).at(moment).order_by("kind"):
        states[state.cluster_id].append(state)
    for row in pending_at(clusters, moment):
        pending[row.decision.cluster_id].append(row)
    for finding in findings_at(clusters, moment):
        findings[finding.cluster_id].append(finding)
    for gap in GapRecord.objects.filter(cluster__in=clusters).at(moment).order_by("start", "text"):
        gaps[gap.cluster_id].append(gap)
    return [
        ClusterOverview(
            cluster=cluster,
            seen=cluster.pk in seen,
            autoscalers=states[cluster.pk],
            summary=summarise(pending[cluster.pk], findings[cluster.pk]),
            findings=findings[cluster.pk],
            gaps=gaps[cluster.pk],
        )
        for cluster in clusters
    ]


def whole_history(cluster: Cluster) -> Span:
    """The range of all records. The first log that was read may hold scale-ups from before the first collection."""
    now = now_of(cluster)
    earliest = cluster.scale_ups.order_by("at").values_list("at", flat=True).first()
    return Span(min(cluster.first_observed_at or now, earliest or now), now)


def changes_in(cluster: Cluster, span: Span) -> QuerySet[Change]:
    """Newest first."""
    return cluster.changes.filter(at__range=span).order_by("-at")
