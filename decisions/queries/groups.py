"""Node groups: their sizes at a moment, and over time."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from django.db.models import BigIntegerField, Case, Max, Min, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast, Coalesce

from decisions.models import Change, Cluster, GroupPeak, GroupSize, NodeGroup
from decisions.models.base import FOREVER
from decisions.providers.names import GroupNames, select_groups
from decisions.queries.base import Span, covered
from decisions.queries.clusters import changes_in
from decisions.queries.steps import SizeStep, joined_steps, split_for_peaks, steps_by


def _ever(condition: Q) -> Max:
    return Max(Case(When(condition, then=1), default=0))


_ONE_GROUP = {
    **{name: Max(name) for name in ("target", "ready", "upcoming", "max")},
    "pending": Max(Coalesce("peak_pending", "pending")),
    "min": Min("min"),
    "backoff": _ever(Q(backoff=True)),
    "unhealthy": _ever(Q(healthy=False)),
}
_EVERY_GROUP = {"target": Max("target"), "ready": Max("ready"), "trouble": _ever(Q(backoff=True) | Q(healthy=False))}
_RESOURCE = re.compile(r"[A-Za-z][\w./-]*", re.ASCII)


class GroupState(NamedTuple):
    group: NodeGroup
    size: GroupSize | None
    """None if the group did not exist at that moment."""

    @property
    def is_full(self) -> bool:
        return self.size is not None and (self.size.fullness or 0) >= 1

    @property
    def is_troubled(self) -> bool:
        return self.size is not None and (bool(self.size.backoff) or self.size.healthy is False)


def _sizes_at(cluster: Cluster, moment: datetime | None) -> QuerySet[GroupSize]:
    """One look-up for each group, where `at` would pass over all the history since that moment."""
    if moment is None:
        return cluster.group_sizes.current()
    first = GroupSize.objects.filter(group=OuterRef("pk"), until__gt=moment).order_by("until").values("pk")[:1]
    return GroupSize.objects.filter(pk__in=cluster.groups.values(size=Subquery(first))).known_at(moment)


def groups_at(cluster: Cluster, moment: datetime | None = None, since: datetime | None = None) -> list[GroupState]:
    """By name. With `since`, also those that have gone since then."""
    sizes = {size.group_id: size for size in _sizes_at(cluster, moment)}
    wanted = Q(pk__in=sizes) | Q(gone_at__range=(since, moment or FOREVER)) if since else Q(pk__in=sizes)
    groups = cluster.groups.filter(wanted).defer("detail", "sources", "aliases")
    return [GroupState(group, sizes.get(group.pk)) for group in groups]


def group_of(cluster: Cluster, pk: int, moment: datetime | None = None) -> GroupState | None:
    group = cluster.groups.filter(pk=pk).first()
    return None if group is None else GroupState(group, group.sizes.at(moment).first())


def group_ids(cluster: Cluster) -> dict[str, int]:
    """By name and by former name."""
    groups = list(cluster.groups.values_list("pk", "name", "aliases"))
    return {alias: pk for pk, _, aliases in groups for alias in aliases} | {name: pk for pk, name, _ in groups}


def group_timeline(group: NodeGroup, span: Span, buckets: int = 160) -> list[SizeStep]:
    """Each step has target, ready, upcoming, pending, min and max, and 0 or 1 for backoff and unhealthy."""
    seen = covered(group.cluster, *span)
    return steps_by("group_id", group.sizes.all(), _ONE_GROUP, span, seen, buckets).get(group.pk, [])


def resource_timelines(pool: NodeGroup, span: Span, buckets: int = 160) -> dict[str, list[SizeStep]]:
    """For CPU, memory and each resource that had a limit in the span. Each step has `used` and `limit`."""
    if not pool.is_pool:
        return {}
    limits = pool.sizes.overlapping(*span).filter(limits__isnull=False).values_list("limits", flat=True).distinct()
    limited = sorted({name for one in limits for name in one or () if _RESOURCE.fullmatch(name)})
    names = list(dict.fromkeys(("cpu", "memory", *limited)))
    peaks = {
        f"{column}_{place}": Max(Cast(KeyTextTransform(name, column), BigIntegerField()))
        for place, name in enumerate(names)
        for column in ("usage", "limits")
    }
    steps = steps_by("group_id", pool.sizes.all(), peaks, span, covered(pool.cluster, *span), buckets).get(pool.pk, [])
    return {
        name: [
            SizeStep(start, end, {"used": values[f"usage_{place}"], "limit": values[f"limits_{place}"]})
            for start, end, values in steps
        ]
        for place, name in enumerate(names)
    }


def group_timelines(
    cluster: Cluster, span: Span, buckets: int = 48, moment: datetime | None = None
) -> dict[int, list[SizeStep]]:
    """By group id. Each step has target and ready, and `trouble`: 1 if the group was in backoff or unhealthy.

    Over more than a week, a live cluster's steps are the peaks of half a day or so.
    """
    coarse = cluster.group_peaks.all(), {name: Max(name) for name in _EVERY_GROUP}
    fine = cluster.group_sizes.all(), _EVERY_GROUP
    split = split_for_peaks(cluster, span, moment, GroupPeak.SETTLE)
    return joined_steps("group_id", coarse, fine, span, split, covered(cluster, *span), buckets)


def changes_for(group: NodeGroup, span: Span) -> QuerySet[Change]:
    """To its own limits, and to what every group shares. Newest first."""
    return changes_in(group.cluster, span).filter(Q(group=group) | ~Q(kind=Change.Kind.LIMITS))


def group_names(cluster: Cluster) -> list[tuple[int, str]]:
    """Each group's id and name."""
    return list(cluster.groups.values_list("pk", "name"))


def group_titles(cluster: Cluster) -> list[tuple[int, str]]:
    """Each group's id and display name."""
    return [(group.pk, group.title) for group in cluster.groups.only("cluster", "name", "display_name")]


def selected_names(groups: Iterable[NodeGroup], text: str) -> list[str]:
    """The full names of the groups that a name, a pool's name or a unique prefix selects."""
    known = (GroupNames(group.name, group.title, group.aliases) for group in groups)
    return [group.name for group in select_groups(text, known)]
