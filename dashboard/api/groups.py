"""Node groups, and how they and the zones changed over time."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, TypeVar

from django.db.models import QuerySet
from msgspec import Struct
from msgspec.structs import asdict
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.base import copy
from dashboard.api.history import AtFilter, History, InHistory, IntervalEntry, Range, found
from dashboard.api.inputs import text
from dashboard.api.paging import Paged
from decisions import links
from decisions.diagnosis.analysis import Group
from decisions.diagnosis.codes import Cause
from decisions.models import GroupSize, NodeGroup
from decisions.queries import groups
from decisions.queries.capacity import zone_timelines
from decisions.queries.steps import SizeStep
from decisions.reports.figures import TimeRange

_TOPIC = "Node groups"
_Step = TypeVar("_Step", bound=TimeRange)


class Size(IntervalEntry, kw_only=True):
    target: int | None
    ready: int | None
    registered: int | None
    upcoming: int | None
    min: int | None
    max: int | None
    pending: int | None
    """Pending pods that wait for the group's upcoming nodes, or have none and fit its template."""
    backoff: bool | None
    healthy: bool | None
    blocked: Cause | None
    """Why it cannot grow."""
    limits: dict[str, int] | None
    """A NodePool's, by resource, in millicores and bytes; likewise `usage`. Its `target` counts its NodeClaims."""
    usage: dict[str, int] | None


class GroupEntry(Struct, kw_only=True):
    id: int
    """It outlives a change of name."""
    name: str
    kind: Literal["NodeGroup", "NodePool"]
    display_name: str
    """Short, for people."""
    aliases: list[str]
    zones: list[str]
    instance_type: str | None
    managed: bool | None
    gone_at: datetime | None
    size: Size | None
    """None if the group did not exist at that moment."""
    page: str


class GroupDetail(GroupEntry, kw_only=True):
    latest: Group
    """As `whyscale explain` gave it when the group was last seen."""


class GroupStep(TimeRange, frozen=True, kw_only=True):
    target: int | None
    ready: int | None
    upcoming: int | None
    pending: int | None
    min: int | None
    max: int | None
    backoff: bool
    """Whether it was seen in backoff at any time in the step; the same for `unhealthy`."""
    unhealthy: bool


class ResourceStep(TimeRange, frozen=True, kw_only=True):
    used: int | None
    limit: int | None


class BriefStep(TimeRange, frozen=True, kw_only=True):
    target: int | None
    ready: int | None
    trouble: bool
    """Whether it was seen in backoff or unhealthy."""


class ZoneStep(TimeRange, frozen=True, kw_only=True):
    nodes: int
    pending: int


class Timeline(Struct):
    """Steps are oldest first. A merged step holds the peaks, and time between two steps was not observed."""

    since: datetime
    until: datetime


class GroupTimeline(Timeline):
    steps: list[GroupStep]
    resources: dict[str, list[ResourceStep]]
    """A NodePool's usage against its limits."""


class GroupSeries(Struct):
    id: int
    name: str
    steps: list[BriefStep]


class GroupTimelines(Timeline):
    groups: list[GroupSeries]


class ZoneTimelines(Timeline):
    zones: dict[str, list[ZoneStep]]


class GroupFilters(AtFilter, Paged):
    name = text("The group's name or display name, a unique prefix of one, or a pool's name for all its zones.")
    q = text("Part of the name.")
    lookups = {"q": "name__icontains"}


class TimelineFilters(Range):
    buckets = serializers.IntegerField(
        min_value=1, max_value=1000, default=200, help_text="The resolution: a bucket has at most two steps."
    )


def _steps(kind: type[_Step], steps: Sequence[SizeStep]) -> list[_Step]:
    def plain(values: Mapping[str, int | None]) -> dict[str, int | None]:
        return {name: bool(value) if name in _SWITCHES else value for name, value in values.items()}

    return [
        kind(start=datetime.fromtimestamp(start, UTC), end=datetime.fromtimestamp(end, UTC), **plain(values))
        for start, end, values in steps
    ]


_SWITCHES = ("backoff", "unhealthy", "trouble")


def _group_entry(view: InHistory, group: NodeGroup, size: GroupSize | None) -> GroupEntry:
    page = view.page(links.group(view.cluster.name, group.pk))
    at = view.time("at")
    gone_at = None if at and group.gone_at and group.gone_at > at else group.gone_at
    return copy(GroupEntry, group, gone_at=gone_at, display_name=group.title, size=size and copy(Size, size), page=page)


class GroupList(History[NodeGroup]):
    """The groups that exist, or did at a moment, by name."""

    topic, item, filters, order = _TOPIC, GroupEntry, GroupFilters, ("name",)

    def rows(self) -> QuerySet[NodeGroup]:
        self.sizes = {size.group_id: size for size in self.cluster.group_sizes.at(self.time("at"))}
        rows = self.cluster.groups.filter(pk__in=self.sizes).defer("detail")
        if name := self.given.get("name"):
            return rows.filter(name__in=groups.selected_names(rows, name))
        return rows

    def present(self, row: NodeGroup) -> GroupEntry:
        return _group_entry(self, row, self.sizes[row.pk])


class OneGroup(InHistory):
    """A group, even one that has gone."""

    topic, answer, filters = _TOPIC, GroupDetail, AtFilter

    def get(self, request: Request, cluster: str, id: int) -> Response:
        group, size = found(groups.group_of(self.cluster, id, self.time("at")))
        return Response(GroupDetail(**asdict(_group_entry(self, group, size)), latest=group.latest))


class OneGroupTimeline(InHistory):
    """A group's size over time. Its markers are the scale-ups, scale-downs and changes of that range."""

    topic, answer, filters = _TOPIC, GroupTimeline, TimelineFilters

    def get(self, request: Request, cluster: str, id: int) -> Response:
        group = found(self.cluster.groups.filter(pk=id).first())
        steps = groups.group_timeline(group, self.span, self.given["buckets"])
        lines = groups.resource_timelines(group, self.span, self.given["buckets"])
        resources = {name: _steps(ResourceStep, line) for name, line in lines.items()}
        return Response(GroupTimeline(*self.span, _steps(GroupStep, steps), resources))


class AllGroupTimelines(InHistory):
    """Every group's size over time, to compare them."""

    topic, answer, filters = _TOPIC, GroupTimelines, TimelineFilters

    def get(self, request: Request, cluster: str) -> Response:
        lines = groups.group_timelines(self.cluster, self.span, self.given["buckets"])
        names = groups.group_names(self.cluster)
        series = [GroupSeries(pk, name, _steps(BriefStep, lines[pk])) for pk, name in names if pk in lines]
        return Response(GroupTimelines(*self.span, series))


class AllZoneTimelines(InHistory):
    """Each zone's nodes and pending pods over time."""

    topic, answer, filters = "Nodes and zones", ZoneTimelines, TimelineFilters

    def get(self, request: Request, cluster: str) -> Response:
        lines = zone_timelines(self.cluster, self.span, self.given["buckets"])
        return Response(ZoneTimelines(*self.span, {zone: _steps(ZoneStep, lines[zone]) for zone in sorted(lines)}))
