"""Scale-ups and scale-downs. Lists are newest first."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from django.db.models import Prefetch, QuerySet

from decisions.diagnosis.analysis import FAILED
from decisions.diagnosis.causes.over_provisioning import is_far_too_many
from decisions.diagnosis.codes import BURST_CAUSES
from decisions.models import (
    Cluster,
    Decision,
    FindingRecord,
    NodeGroup,
    NodeStay,
    ScaleDownEvent,
    ScaleUpEvent,
    ScaleUpShare,
)
from decisions.models.text import storable
from decisions.queries.base import Span, now_of

_Key = TypeVar("_Key")


def _with_plans(events: QuerySet[ScaleUpEvent]) -> QuerySet[ScaleUpEvent]:
    shares = ScaleUpShare.objects.select_related("group").only(
        "event", "nodes", "before", "group__name", "group__display_name"
    )
    return events.prefetch_related(Prefetch("shares", shares.order_by("-nodes", "group__name")))


def scale_ups_in(
    cluster: Cluster, span: Span, *, group: int | None = None, outcome: str = ""
) -> QuerySet[ScaleUpEvent]:
    """Each with its `shares` loaded."""
    if group is None:
        events = cluster.scale_ups.filter(at__range=span).order_by("-at", "-pk")
    else:
        events = cluster.scale_ups.filter(shares__group=group, shares__at__range=span).order_by("-shares__at", "-pk")
    return _with_plans(events.filter(outcome=storable(outcome)) if outcome else events)


def scale_downs_in(cluster: Cluster, span: Span, *, group: int | None = None) -> QuerySet[ScaleDownEvent]:
    events = cluster.scale_downs.filter(at__range=span).select_related("group").defer("group__detail")
    return (events if group is None else events.filter(group=group)).order_by("-at", "-pk")


def largest_shares(group: NodeGroup, span: Span) -> QuerySet[ScaleUpShare]:
    """The group's part of each scale-up, the most nodes first."""
    return group.scale_up_shares.filter(at__range=span).order_by("-nodes", "-at")


def scale_up_of(cluster: Cluster, pk: int) -> ScaleUpEvent | None:
    return _with_plans(cluster.scale_ups.with_detail().filter(pk=pk)).first()


def scale_down_of(cluster: Cluster, pk: int) -> ScaleDownEvent | None:
    return cluster.scale_downs.filter(pk=pk).select_related("group").first()


def burst_of(event: ScaleUpEvent) -> QuerySet[ScaleUpEvent]:
    """All the scale-ups for the same pods, in the order in which they were recorded."""
    events = event.cluster.scale_ups
    return _with_plans(events.filter(burst=event.burst) if event.burst else events.filter(pk=event.pk)).order_by("pk")


def oversized_bursts(rows: Iterable[tuple[_Key, int | None, int | None]]) -> dict[_Key, tuple[int, int]]:
    """From each scale-up's burst with its nodes requested and needed, oldest first. The latest has the totals."""
    totals = {burst: (requested, needed) for burst, requested, needed in rows}
    return {
        burst: (requested, needed)
        for burst, (requested, needed) in totals.items()
        if requested is not None and needed is not None and is_far_too_many(requested, needed)
    }


def excess_and_failures(clusters: Sequence[Cluster], since: datetime) -> tuple[Counter[int], Counter[int]]:
    """By cluster id: the nodes beyond the need in oversized bursts, and the scale-ups that failed."""
    events = ScaleUpEvent.objects.filter(cluster__in=clusters, at__gte=since).order_by("at", "pk")
    rows = list(events.values_list("cluster_id", "burst", "burst_requested", "burst_needed", "outcome"))
    bursts = oversized_bursts(((cluster, burst), requested, needed) for cluster, burst, requested, needed, _ in rows)
    excess: Counter[int] = Counter()
    for (cluster, _), (requested, needed) in bursts.items():
        excess[cluster] += requested - needed
    return excess, Counter(cluster for cluster, *_, outcome in rows if outcome in FAILED)


def scale_ups_for(decision: Decision, most: int = 10) -> list[ScaleUpEvent]:
    """The scale-ups for a decision's workload while the decision was open, or in the minute before."""
    since = decision.start - timedelta(minutes=1)
    events = scale_ups_in(decision.cluster, Span(since, decision.end or now_of(decision.cluster)))
    return list(events.filter(workloads__icontains=f'"{decision.namespace}/{decision.name}"')[:most])


def findings_about(event: ScaleUpEvent) -> QuerySet[FindingRecord]:
    """What was found wrong with the scale-ups for its workloads, at about its time."""
    findings: QuerySet[FindingRecord] = event.cluster.findings.overlapping(
        event.at, (event.finished_at or event.at) + timedelta(minutes=10)
    )
    return findings.filter(cause__in=BURST_CAUSES, subject__in=event.workloads[:100]).order_by("start")


def scale_ups_behind(record: FindingRecord, most: int = 20) -> list[ScaleUpEvent]:
    """The burst that a finding is about, if it is about one."""
    if record.cause not in BURST_CAUSES or record.finding.at is None:
        return []
    first = record.cluster.scale_ups.filter(at=record.finding.at).first()
    return [] if first is None else list(burst_of(first)[:most])


def stays_before(event: ScaleDownEvent, most: int = 20) -> list[NodeStay]:
    """Why the node had stayed, latest first."""
    life = event.cluster.nodes.filter(name=event.node, start__lte=event.at).order_by("-start").first()
    return [] if life is None else list(life.stays.order_by("-start")[:most])
