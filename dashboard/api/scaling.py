"""Scale-ups and scale-downs."""

from datetime import datetime
from typing import get_args

from django.db.models import QuerySet
from msgspec import Struct
from msgspec.structs import asdict
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.base import copy
from dashboard.api.capacity import Stay
from dashboard.api.history import Events, History, InHistory, found, record_id
from dashboard.api.inputs import any_of, text
from decisions import links
from decisions.diagnosis.analysis import Launch, Outcome, ScaleUp
from decisions.diagnosis.frame import Source
from decisions.models import ScaleDownEvent, ScaleUpEvent
from decisions.queries import scaling

_TOPIC = "Scale-ups and scale-downs"


class PlanEntry(Struct):
    group_id: int
    group: str
    nodes: int
    before: int | None
    """The group's target before."""


class ScaleUpEntry(Struct, kw_only=True):
    id: int
    at: datetime
    plan: list[PlanEntry]
    requested: int
    """What the autoscaler asked for."""
    rerun: int | None
    """What its algorithm gives here."""
    needed: int | None
    """What a packing that honours every constraint takes."""
    burst_requested: int | None
    """By all the scale-ups for the same pods; the same for `burst_needed`."""
    burst_needed: int | None
    outcome: Outcome
    finished_at: datetime | None
    workloads: list[str]
    launches: tuple[Launch, ...]
    """What Karpenter bought for each NodeClaim."""
    summary: str
    page: str


class ScaleUpDetail(ScaleUpEntry, kw_only=True):
    analysis: ScaleUp
    """As `whyscale explain` gives it, with the expander's options."""
    burst_ids: list[int]
    """All the scale-ups for the same pods, oldest first."""


class ScaleDownEntry(Struct, kw_only=True):
    id: int
    at: datetime
    node: str
    group_id: int | None
    group: str | None
    reason: str | None
    """Karpenter's, such as Empty, Underutilized, Drifted, Expired or Interrupted."""
    summary: str
    page: str


class ScaleDownDetail(ScaleDownEntry, kw_only=True):
    stays: list[Stay]
    """Why the node had stayed, latest first."""


class ScaleUpFilters(Events):
    group_id = record_id("The id of a group in the plan.")
    outcome = any_of(get_args(Outcome), "How it ended.")
    lookups = {"outcome": "outcome__in"}


class ScaleDownFilters(Events):
    group_id = record_id("The id of the node's group.")
    node = text("The node's name.")
    lookups = {"group_id": "group", "node": "node"}


def _scale_up(view: InHistory, row: ScaleUpEvent) -> ScaleUpEntry:
    plan = [PlanEntry(share.group_id, share.group.name, share.nodes, share.before) for share in row.shares.all()]
    return copy(ScaleUpEntry, row, plan=plan, page=view.page(links.scale_up(view.cluster.name, row.pk)))


def _scale_down(view: InHistory, row: ScaleDownEvent) -> ScaleDownEntry:
    page = view.page(links.scale_down(view.cluster.name, row.pk))
    return copy(ScaleDownEntry, row, group=row.group and row.group.name, page=page)


class ScaleUpList(History[ScaleUpEvent]):
    """Newest first."""

    topic, item, filters, order = _TOPIC, ScaleUpEntry, ScaleUpFilters, ("-at", "-id")
    told_by = (Source.LOG, Source.EVENTS)

    def rows(self) -> QuerySet[ScaleUpEvent]:
        return scaling.scale_ups_in(self.cluster, self.span, group=self.given.get("group_id"))

    def present(self, row: ScaleUpEvent) -> ScaleUpEntry:
        return _scale_up(self, row)


class OneScaleUp(InHistory):
    """Requested, re-run and needed, and why the expander chose as it did."""

    topic, answer = _TOPIC, ScaleUpDetail

    def get(self, request: Request, cluster: str, id: int) -> Response:
        row = found(scaling.scale_up_of(self.cluster, id))
        burst = list(scaling.burst_of(row).values_list("pk", flat=True))
        return Response(ScaleUpDetail(**asdict(_scale_up(self, row)), analysis=row.scale_up, burst_ids=burst))


class ScaleDownList(History[ScaleDownEvent]):
    """Newest first."""

    topic, item, filters, order = _TOPIC, ScaleDownEntry, ScaleDownFilters, ("-at", "-id")

    def rows(self) -> QuerySet[ScaleDownEvent]:
        return scaling.scale_downs_in(self.cluster, self.span)

    def present(self, row: ScaleDownEvent) -> ScaleDownEntry:
        return _scale_down(self, row)


class OneScaleDown(InHistory):
    """A node's removal, and what had kept it until then."""

    topic, answer = _TOPIC, ScaleDownDetail

    def get(self, request: Request, cluster: str, id: int) -> Response:
        row = found(scaling.scale_down_of(self.cluster, id))
        stays = [copy(Stay, stay) for stay in scaling.stays_before(row)]
        return Response(ScaleDownDetail(**asdict(_scale_down(self, row)), stays=stays))
