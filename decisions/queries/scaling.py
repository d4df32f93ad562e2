"""Scale-ups and scale-downs. Lists are newest first."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from django.db.models import Count, Prefetch, Q, QuerySet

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
_TIME_TO_PLACE = timedelta(minutes=30)


def _with_plans(events: QuerySet[ScaleUpEvent]) -> QuerySet[ScaleUpEvent]:
    shares = ScaleUpShare.objects.select_related("group").only(
        "event", "nodes", "before", "group__name", "group__display_name"
    )
    return events.prefetch_related(Prefetch("shares", shares.order_by("-nodes", "group__name")))


def scale_ups_in(
    cluster: Cluster, span: Span, *, group: int | None = None, outcome: str = "", moment: datetime | None = None
) -> QuerySet[ScaleUpEvent]:
    """Each with its `shares` loaded."""
    events = cluster.scale_ups.known_at(moment)
    if group is None:
        events = events.filter(at__range=span).order_by("-at", "-pk")
    else:
        events = events.filter(shares__group=group, shares__at__range=span).order_by("-shares__at", "-pk")
    if outcome:
        changed = list(events.filter(Q(revised_at__gt=moment) | Q(finished_at__gt=moment))) if moment else []
        unchanged = Q(outcome=storable(outcome)) & ~Q(pk__in=[event.pk for event in changed])
        events = events.filter(unchanged | Q(pk__in=[event.pk for event in changed if event.outcome == outcome]))
    return _with_plans(events)


def scale_downs_in(
    cluster: Cluster, span: Span, *, group: int | None = None, moment: datetime | None = None
) -> QuerySet[ScaleDownEvent]:
    events = cluster.scale_downs.known_at(moment).filter(at__range=span).select_related("group").defer("group__detail")
    return (events if group is None else events.filter(group=group)).order_by("-at", "-pk")


def largest_shares(group: NodeGroup, span: Span, moment: datetime | None = None) -> QuerySet[ScaleUpShare]:
    """The group's part of each scale-up, the most nodes first."""
    shares = group.scale_up_shares.filter(at__range=span).order_by("-nodes", "-at")
    return shares.exclude(event__recorded_at__gt=moment) if moment else shares


def scale_up_of(cluster: Cluster, pk: int, moment: datetime | None = None) -> ScaleUpEvent | None:
    return _with_plans(cluster.scale_ups.with_detail().known_at(moment).filter(pk=pk)).first()


def scale_down_of(cluster: Cluster, pk: int, moment: datetime | None = None) -> ScaleDownEvent | None:
    return cluster.scale_downs.known_at(moment).filter(pk=pk).select_related("group").first()


def burst_of(event: ScaleUpEvent, moment: datetime | None = None) -> QuerySet[ScaleUpEvent]:
    """All the scale-ups for the same pods, in the order in which they were recorded."""
    events = event.cluster.scale_ups.known_at(moment)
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


def scale_ups_for(
    decision: Decision, moment: datetime | None = None, most: int = 10, run: str = ""
) -> list[ScaleUpEvent]:
    """The scale-ups for a decision's workload, or for one run of a shared one, while it was open or a minute before."""
    since = decision.start - timedelta(minutes=1)
    events = scale_ups_in(decision.cluster, Span(since, decision.end or now_of(decision.cluster)), moment=moment)
    name = f"{decision.namespace}/{run or decision.name}"
    return [event for event in events.filter(workloads__icontains=f'"{name}"')[:most] if name in event.workloads]


def findings_about(event: ScaleUpEvent, moment: datetime | None = None) -> QuerySet[FindingRecord]:
    """What was found wrong with the scale-ups for its workloads, at about its time."""
    findings: QuerySet[FindingRecord] = event.cluster.findings.known_at(moment).overlapping(
        event.at, (event.finished_at or event.at) + timedelta(minutes=10)
    )
    return findings.filter(cause__in=BURST_CAUSES, subject__in=event.workloads[:100]).order_by("start")


def scale_ups_behind(record: FindingRecord, moment: datetime | None = None, most: int = 20) -> list[ScaleUpEvent]:
    """The burst that a finding is about, if it is about one."""
    if record.cause not in BURST_CAUSES or record.finding.at is None:
        return []
    first = record.cluster.scale_ups.filter(at=record.finding.at).first()
    return [] if first is None else list(burst_of(first, moment)[:most])


def stays_before(event: ScaleDownEvent, moment: datetime | None = None, most: int = 20) -> list[NodeStay]:
    """Why the node had stayed, latest first."""
    life = event.cluster.nodes.filter(name=event.node, start__lte=event.at).order_by("-start").first()
    return [] if life is None else list(life.stays.known_at(moment).order_by("-start")[:most])


def pods_placed_by(cluster: Cluster, events: Sequence[ScaleUpEvent], moment: datetime) -> Counter[int]:
    """By scale-up id: the pending pods that were known at that moment to have got one of its new nodes.

    `events` are newest first. A node belongs to the last scale-up of its group before the node was created.
    """
    if not events:
        return Counter()
    since, until = events[-1].at.replace(microsecond=0), min(moment, events[0].at + _TIME_TO_PLACE)
    added_by = {}
    nodes = cluster.nodes.overlapping(since, until).filter(created__gte=since)
    shares = [(event, share.group_id) for event in events for share in event.shares.all()]
    for name, group, created in nodes.values_list("name", "group", "created"):
        for event, grown in shares:
            if grown == group and created and event.at.replace(microsecond=0) <= created <= event.at + _TIME_TO_PLACE:
                added_by[name] = event.pk
                break
    waits = cluster.pod_waits.filter(until__range=(since, until), node__in=nodes.values("name"))
    placed: Counter[int] = Counter()
    for node, pods in waits.exclude(end_recorded_at__gt=moment).values_list("node").annotate(Count("pk")):
        if node in added_by:
            placed[added_by[node]] += pods
    return placed
