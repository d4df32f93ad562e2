"""Finds pods, workloads, nodes and groups by name, in every cluster.

The start of a name is looked up in an index, through all history. Any other part of a name would need a scan, so it
is found only among current and recent records.
"""

from typing import Any, NamedTuple, TypeVar

from django.db.models import Max, Q, QuerySet

from decisions.models import Cluster, Decision, NodeGroup, NodeLife, NodeStay, PodWait, WorkloadSpread
from decisions.models.base import FOREVER
from decisions.models.text import storable

MOST = 15
_RECENT = 2000
_Named = TypeVar("_Named", bound=Decision | PodWait | NodeLife)


class Matches(NamedTuple):
    """At most `MOST` of each kind, current ones first. Each has its cluster loaded."""

    workloads: list[Decision]
    """The latest verdict on each."""
    pods: list[PodWait]
    nodes: list[NodeLife]
    groups: list[NodeGroup]
    blockers: list[NodeStay]
    """Nodes that a pod of that name keeps now."""
    spreads: list[WorkloadSpread]


def search(text: str) -> Matches:
    """`text` may be written as kubectl takes it: `pod/NAME`, `NAMESPACE/NAME`."""
    name = storable(text).strip().rstrip("/").rpartition("/")[2].lower()
    if not name:
        return Matches([], [], [], [], [], [])
    clusters = list(Cluster.objects.values_list("pk", flat=True))
    groups = NodeGroup.objects.filter(
        Q(name__icontains=name) | Q(display_name__icontains=name) | Q(aliases__icontains=name)
    ).select_related("cluster")
    blockers = NodeStay.objects.filter(cluster__in=clusters, pod__icontains=name).current()
    spreads = WorkloadSpread.objects.filter(cluster__in=clusters, name__icontains=name).current()
    return Matches(
        workloads=_latest(Decision.objects.select_related("cluster"), clusters, name, "namespace"),
        pods=_latest(PodWait.objects.select_related("cluster", "decision").defer("decision__detail"), clusters, name),
        nodes=_latest(NodeLife.objects.select_related("cluster"), clusters, name),
        groups=list(groups.order_by("name")[:MOST]),
        blockers=list(blockers.select_related("cluster", "node")[:MOST]),
        spreads=list(spreads.select_related("cluster")[:MOST]),
    )


def _latest(rows: QuerySet[_Named], clusters: list[int], name: str, *also: str) -> list[_Named]:
    """One record for each name. `also` are further columns that tell two names apart."""
    identity = ("cluster_id", "name", *also)
    everything: QuerySet[Any] = rows.model.objects.all()

    def newest(candidates: QuerySet[Any]) -> list[int]:
        grouped = candidates.values(*identity).annotate(newest=Max("pk")).order_by(*identity)
        return list(grouped.values_list("newest", flat=True)[:MOST])

    last = everything.aggregate(last=Max("pk", default=0))["last"]
    recent = everything.filter(pk__gt=last - _RECENT, name__icontains=name).order_by("-pk")
    current = everything.filter(cluster__in=clusters, until=FOREVER, name__icontains=name)
    # A range can use the index on both databases, which LIKE cannot. No character of a name sorts after z.
    starting = everything.filter(cluster__in=clusters, name__range=(name, name + "z" * 8), name__startswith=name)
    ids = [*current.values_list("pk", flat=True)[:MOST], *recent.values_list("pk", flat=True)[: 3 * MOST]]
    found = sorted(
        rows.filter(pk__in=[*ids, *newest(starting)]), key=lambda row: (row.name != name, row.end is not None, -row.pk)
    )
    unique: dict[object, _Named] = {}
    for row in found:
        unique.setdefault(tuple(getattr(row, column) for column in identity), row)
    return list(unique.values())[:MOST]
