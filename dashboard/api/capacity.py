"""Nodes, what keeps them, and zones."""

from datetime import datetime

from django.db.models import QuerySet
from msgspec import Struct
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.base import copy
from dashboard.api.history import AtFilter, History, InHistory, IntervalEntry, IntervalFilters, record_id
from dashboard.api.inputs import any_of, text
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.cost_figures import Cost
from decisions.models import BlockerTotal, NodeStay, WorkloadSpread, ZoneSize
from decisions.queries.cost import cost_at

_TOPIC = "Nodes and zones"
_BLOCKERS = [cause for cause in Cause if cause.section == Section.NODE]


class Stay(IntervalEntry, kw_only=True):
    cause: Cause | None
    """None while the node starts or is being removed."""
    certainty: Certainty | None
    summary: str
    pod: str | None
    """The pod behind the blocker, as `namespace/name`."""
    fix: str | None
    ready: bool | None
    idle_cpu: int | None
    idle_memory: int | None
    hourly: float | None
    currency: str | None
    price_source: str | None
    """metrics, aws, configuration or file."""


class NodeEntry(Struct, kw_only=True):
    name: str
    group_id: int | None
    group: str | None
    zone: str | None
    instance_type: str | None
    capacity_type: str | None
    created_at: datetime | None
    cpu: int | None
    memory: int | None
    stay: Stay


class BlockerEntry(IntervalEntry, kw_only=True):
    """The idle capacity of all the nodes that stay for one cause."""

    cause: Cause
    nodes: int
    idle_cpu: int | None
    idle_memory: int | None


class ZoneEntry(IntervalEntry, kw_only=True):
    name: str
    nodes: int
    cpu: int
    memory: int
    requested_cpu: int
    requested_memory: int
    pending_pods: int
    """Pending pods that can run in this zone alone."""


class SpreadEntry(IntervalEntry, kw_only=True):
    namespace: str
    kind: str
    name: str
    pods: dict[str, int]
    """By zone."""
    skew: int
    max_skew: int | None
    """From its own zone spread constraint."""


class BlockerFilters(IntervalFilters):
    cause = any_of(_BLOCKERS, "Why a node stays.")
    lookups = {"cause": "cause__in"}


class NodeFilters(BlockerFilters):
    name = text("The node's name.")
    zone = text("The node's zone.")
    group_id = record_id("The id of the node's group.")
    lookups = {"cause": "cause__in", "name": "node__name", "zone": "node__zone", "group_id": "node__group"}


class ZoneFilters(IntervalFilters):
    name = text("The zone's name.")
    lookups = {"name": "name"}


class SpreadFilters(IntervalFilters):
    namespace = text("The workload's namespace.")
    name = text("The workload's name.")
    lookups = {"namespace": "namespace", "name": "name"}


class NodeList(History[NodeStay]):
    """Each node and why it stays. In a range, a node has an entry for each period."""

    topic, item, filters = _TOPIC, NodeEntry, NodeFilters

    def rows(self) -> QuerySet[NodeStay]:
        stays = self.cluster.node_stays.overlapping(*self.span)
        return stays.select_related("node__group").defer("node__group__detail")

    def present(self, row: NodeStay) -> NodeEntry:
        node = row.node
        return copy(
            NodeEntry, node, group=node.group and node.group.name, created_at=node.created, stay=copy(Stay, row)
        )


class BlockerList(History[BlockerTotal]):
    """What each reason to stay leaves idle."""

    topic, item, filters = _TOPIC, BlockerEntry, BlockerFilters

    def rows(self) -> QuerySet[BlockerTotal]:
        return self.cluster.blockers.overlapping(*self.span)


class CostAnswer(Struct, kw_only=True):
    at: datetime
    observed: bool
    cost: Cost | None
    """None where nothing was recorded."""


class ClusterCost(InHistory):
    """What the nodes cost in a month, what could be saved, and stranded capacity."""

    topic, answer, filters = _TOPIC, CostAnswer, AtFilter

    def get(self, request: Request, cluster: str) -> Response:
        cost = cost_at(self.cluster, self.time("at"))
        return Response(CostAnswer(at=self.span.end, observed=self.observed, cost=cost))


class ZoneList(History[ZoneSize]):
    """Each zone's nodes and load. The reason for an imbalance is among the findings."""

    topic, item, filters, order = _TOPIC, ZoneEntry, ZoneFilters, ("name", "id")

    def rows(self) -> QuerySet[ZoneSize]:
        return self.cluster.zone_sizes.overlapping(*self.span)


class SpreadList(History[WorkloadSpread]):
    """Each workload's pods by zone."""

    topic, item, filters = _TOPIC, SpreadEntry, SpreadFilters

    def rows(self) -> QuerySet[WorkloadSpread]:
        return self.cluster.workload_spreads.overlapping(*self.span)
