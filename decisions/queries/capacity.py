"""Nodes, what keeps them, and zones. A `moment` of None is now."""

from datetime import datetime

from django.db.models import Case, F, Max, Q, QuerySet, When

from decisions.diagnosis.codes import Cause
from decisions.models import BlockerTotal, Cluster, FindingRecord, NodeStay, WorkloadSpread, ZoneSize
from decisions.models.text import storable
from decisions.queries.base import Span, covered
from decisions.queries.steps import SizeStep, reads_peaks, steps_by

_ZONE_CAUSES = (Cause.ZONE_IMBALANCE, Cause.GROUPS_NOT_SIMILAR, Cause.MULTI_ZONE_GROUP)


def blockers_at(cluster: Cluster, moment: datetime | None = None) -> QuerySet[BlockerTotal]:
    """The most idle CPU first."""
    return cluster.blockers.at(moment).order_by(F("idle_cpu").desc(nulls_last=True), "-nodes", "cause")


def nodes_at(
    cluster: Cluster, moment: datetime | None = None, *, text: str = "", cause: str = "", group: int | None = None
) -> QuerySet[NodeStay]:
    """Each with its node and group, the most idle CPU first. `text` is part of a node's, zone's or blocker's name."""
    stays = cluster.node_stays.at(moment).select_related("node__group").defer("node__group__detail")
    if text := storable(text):
        stays = stays.filter(Q(node__name__icontains=text) | Q(node__zone__iexact=text) | Q(pod__icontains=text))
    if cause:
        stays = stays.filter(cause=storable(cause))
    if group is not None:
        stays = stays.filter(node__group=group)
    return stays.order_by(F("idle_cpu").desc(nulls_last=True), "node__name")


def zones_at(cluster: Cluster, moment: datetime | None = None) -> QuerySet[ZoneSize]:
    return cluster.zone_sizes.at(moment).order_by("name")


def zone_timelines(cluster: Cluster, span: Span, buckets: int = 120) -> dict[str, list[SizeStep]]:
    """By zone. Each step has nodes and pending."""
    peaks = {"nodes": Max("nodes"), "pending": Max("pending_pods")}
    rows = cluster.zone_peaks.all() if reads_peaks(cluster, span) else cluster.zone_sizes.all()
    return steps_by("name", rows, peaks, span, covered(cluster, *span), buckets)


def spreads_at(cluster: Cluster, moment: datetime | None = None, *, text: str = "") -> QuerySet[WorkloadSpread]:
    """Those past their own constraint first, then by skew."""
    rows = cluster.workload_spreads.at(moment)
    if text := storable(text):
        rows = rows.filter(Q(name__icontains=text.rpartition("/")[2]) | Q(namespace__iexact=text))
    breaks_its_rule = Case(When(skew__gt=F("max_skew"), then=0), default=1)
    return rows.order_by(breaks_its_rule, "-skew", "namespace", "name")


def zone_findings_at(cluster: Cluster, moment: datetime | None = None) -> QuerySet[FindingRecord]:
    """The reasons for an imbalance."""
    return cluster.findings.at(moment).filter(cause__in=_ZONE_CAUSES).with_detail().order_by("-cause", "subject")
