"""Finds pods, workloads, nodes and groups by name, in every cluster.

The start of a name is looked up in an index, through all history. Any other part of a name would need a scan, so it
is found only among current and recent records.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from django.db.models import Max, Q, QuerySet

from decisions.diagnosis.summary import NO_ACTION_CAUSES
from decisions.models import Cluster, Decision, NodeGroup, NodeLife, NodeStay, PodWait, WaitVerdict, WorkloadSpread
from decisions.models.base import FOREVER
from decisions.models.text import storable

MOST = 15
_RECENT = 2000
_Named = TypeVar("_Named", bound=Decision | PodWait | NodeLife)


class Matches(NamedTuple):
    """At most `MOST` of each kind, current ones first. Each has its cluster loaded."""

    workloads: list[Decision]
    """For each, the verdict that held its latest pods."""
    pods: list[PodWait]
    """The `decision` of each is the verdict that held it."""
    nodes: list[NodeLife]
    groups: list[NodeGroup]
    blockers: list[NodeStay]
    """Nodes that a pod of that name keeps now."""
    spreads: list[WorkloadSpread]


def search(text: str) -> Matches:
    """`text` may be written as kubectl takes it: `pod/NAME`, `NAMESPACE/NAME`."""
    *prefixes, name = storable(text).strip().rstrip("/").lower().split("/")
    if not name:
        return Matches([], [], [], [], [], [])
    clusters = list(Cluster.objects.values_list("pk", flat=True))
    groups = NodeGroup.objects.filter(Q(name__icontains=name) | Q(aliases__icontains=name)).select_related("cluster")
    found = _in_namespaces(clusters, name, prefixes)
    if prefixes and not any(found):
        # The prefix is no namespace of that name: it may be a kind, or a cluster.
        found = _in_namespaces(clusters, name, [])
    return _with_causes(found)._replace(
        nodes=_latest(NodeLife.objects.select_related("cluster"), clusters, name),
        groups=list(groups.order_by("name")[:MOST]),
    )


def _in_namespaces(clusters: list[int], name: str, namespaces: Sequence[str]) -> Matches:
    """Of the kinds that have a namespace. With no `namespaces`, in all of them."""
    there = Q(namespace__in=namespaces) if namespaces else Q()
    blocking = Q(*(Q(pod__startswith=f"{namespace}/") for namespace in namespaces), _connector=Q.OR)
    blockers = NodeStay.objects.filter(blocking, cluster__in=clusters, pod__icontains=name).current()
    spreads = WorkloadSpread.objects.filter(there, cluster__in=clusters, name__icontains=name).current()
    pods = PodWait.objects.select_related("cluster", "decision").defer("decision__detail")
    return Matches(
        workloads=_latest(Decision.objects.select_related("cluster"), clusters, name, there, "namespace", "kind"),
        pods=_latest(pods, clusters, name, there, "namespace"),
        nodes=[],
        groups=[],
        blockers=list(blockers.select_related("cluster", "node")[:MOST]),
        spreads=list(spreads.select_related("cluster")[:MOST]),
    )


def _with_causes(found: Matches) -> Matches:
    """Replaces a last verdict that needs no action, such as "A node is on its way", with the cause before it."""
    causes = WaitVerdict.objects.exclude(decision__cause__in=NO_ACTION_CAUSES).order_by("pk")
    of_pods = dict(causes.filter(podwait__in=found.pods).values_list("podwait", "decision"))
    expected = [row for row in found.workloads if not (row.needs_action or row.shape)]
    pairs = causes.filter(podwait__verdicts__decision__in=expected).values_list(
        "podwait__verdicts__decision", "decision"
    )
    of_workloads = dict(pairs.order_by("decision_id").distinct())
    by_id = Decision.objects.select_related("cluster").in_bulk({*of_pods.values(), *of_workloads.values()})
    for pod in found.pods:
        if pod.pk in of_pods and not pod.decision.needs_action:
            pod.decision = by_id[of_pods[pod.pk]]
    return found._replace(
        workloads=[by_id[of_workloads[row.pk]] if row.pk in of_workloads else row for row in found.workloads]
    )


def _latest(rows: QuerySet[_Named], clusters: list[int], name: str, only: Q | None = None, *also: str) -> list[_Named]:
    """One record for each name. `also` are further columns that tell two names apart."""
    identity = ("cluster_id", "name", *also)
    everything: QuerySet[Any] = rows.model.objects.filter(only or Q())

    def newest(candidates: QuerySet[Any]) -> list[int]:
        grouped = candidates.values(*identity).annotate(newest=Max("pk")).order_by(*identity)
        return list(grouped.values_list("newest", flat=True)[:MOST])

    last = rows.model.objects.aggregate(last=Max("pk", default=0))["last"]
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
