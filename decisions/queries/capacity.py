"""Nodes, what keeps them, and zones. A `moment` of None is now."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Case, F, Max, Q, QuerySet, When

from decisions.diagnosis.codes import Cause
from decisions.models import BlockerTotal, Cluster, FindingRecord, NodeStay, WorkloadSpread, ZonePeak, ZoneSize
from decisions.models.revisions import values_at
from decisions.models.text import storable
from decisions.queries.base import Span, covered
from decisions.queries.steps import SizeStep, joined_steps, split_for_peaks

STAYS_AS_MEANT = (
    Cause.UTILIZATION_HIGH,
    Cause.NOT_AUTOSCALED,
    Cause.MIN_SIZE_REACHED,
    Cause.SCALE_DOWN_DISABLED,
    Cause.SCALE_DOWN_PENDING,
)
_ZONE_CAUSES = (Cause.ZONE_IMBALANCE, Cause.GROUPS_NOT_SIMILAR, Cause.MULTI_ZONE_GROUP)


def _by_waste(cause: str | None, idle_cpu: int | None) -> tuple[bool, bool, int]:
    """Sorts the most idle CPU first. What is free on a node in use is no waste, so that comes last."""
    return cause == Cause.UTILIZATION_HIGH, idle_cpu is None, -(idle_cpu or 0)


def blockers_at(cluster: Cluster, moment: datetime | None = None) -> list[BlockerTotal]:
    """The most waste first."""
    return sorted(
        cluster.blockers.at(moment), key=lambda row: (_by_waste(row.cause, row.idle_cpu), -row.nodes, row.cause)
    )


def stay_ids_at(
    cluster: Cluster, moment: datetime | None = None, *, text: str = "", cause: str = "", group: int | None = None
) -> list[int]:
    """One for each node, the most waste first. `text` is a zone, or part of a node's or blocking pod's name."""
    stays, text = cluster.node_stays.at(moment), text.lower()
    if cause:
        stays = stays.filter(cause=storable(cause))
    if group is not None:
        stays = stays.filter(node__group=group)
    ranked = []
    for row in stays.values("pk", "cause", "idle_cpu", "pod", "revisions", "node__name", "node__zone"):
        stay = {**row, **(values_at(row["revisions"], moment) if moment else {})}
        name, pod, zone = ((stay[column] or "").lower() for column in ("node__name", "pod", "node__zone"))
        if text in name or text in pod or text == zone:
            ranked.append((_by_waste(row["cause"], stay["idle_cpu"]), name, row["pk"]))
    return [pk for *_, pk in sorted(ranked)]


def stays_of(ids: Sequence[int], moment: datetime | None = None) -> list[NodeStay]:
    """In the order of `ids`, each with its node and group."""
    stays = NodeStay.objects.filter(pk__in=ids).rewound(moment).select_related("node__group")
    return sorted(stays.defer("node__group__detail"), key=lambda stay: ids.index(stay.pk))


def zones_at(cluster: Cluster, moment: datetime | None = None) -> QuerySet[ZoneSize]:
    return cluster.zone_sizes.at(moment).order_by("name")


def zone_timelines(
    cluster: Cluster, span: Span, buckets: int = 120, moment: datetime | None = None
) -> dict[str, list[SizeStep]]:
    """By zone. Each step has nodes and pending."""
    peaks = {"nodes": Max("nodes"), "pending": Max("pending_pods")}
    coarse, fine = (cluster.zone_peaks.all(), peaks), (cluster.zone_sizes.all(), peaks)
    split = split_for_peaks(cluster, span, moment, ZonePeak.SETTLE)
    return joined_steps("name", coarse, fine, span, split, covered(cluster, *span), buckets)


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
