"""What Karpenter launched and disrupted, and how full its NodePools were."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median

import msgspec
from django.db.models import Count, QuerySet
from msgspec.structs import replace

from decisions.diagnosis.analysis import FAILED, Launch
from decisions.diagnosis.pool_use import pool_use
from decisions.models import NodeGroup, ScaleUpEvent
from decisions.reports.figures import DisruptionTotal, GroupUse, LaunchTotal
from decisions.reports.window import HOUR, Window


def launch_totals(window: Window, scale_ups: QuerySet[ScaleUpEvent]) -> Iterator[LaunchTotal]:
    """The most NodeClaims first."""
    alike = defaultdict(list)
    for launched in scale_ups.filter(launched__isnull=False).order_by("at").values_list("launched", flat=True):
        for launch in msgspec.convert(launched, list[Launch]):
            alike[launch.pool, launch.instance_type, launch.capacity_type].append(launch)
    for (pool, instance_type, capacity_type), launches in sorted(alike.items(), key=lambda pair: -len(pair[1])):
        prices = [one.hourly for one in launches if one.hourly is not None]
        is_priced = len(prices) == len(launches) and len({one.currency for one in launches}) == 1
        times = [one.seconds_to_ready for one in launches if one.seconds_to_ready is not None]
        yield LaunchTotal(
            cluster=window.cluster.name,
            pool=pool,
            instance_type=instance_type,
            capacity_type=capacity_type,
            claims=len(launches),
            failed=sum(one.outcome in FAILED for one in launches),
            dearer=sum(one.is_dearer for one in launches),
            mean_hourly=fmean(prices) if is_priced else None,
            currency=launches[0].currency if is_priced else None,
            median_seconds_to_ready=median(times) if times else None,
        )


def disruption_totals(window: Window, pools: Sequence[NodeGroup] | None = None) -> Iterator[DisruptionTotal]:
    events = window.cluster.scale_downs.filter(at__range=(window.since, window.until), reason__isnull=False)
    counts = (events if pools is None else events.filter(group__in=pools)).values_list("group__name", "reason")
    for pool, reason, nodes in counts.annotate(nodes=Count("pk")).order_by("-nodes", "group__name", "reason"):
        yield DisruptionTotal(cluster=window.cluster.name, pool=pool, reason=reason or "", nodes=nodes)


def with_pool_use(window: Window, groups: Sequence[GroupUse]) -> Iterator[GroupUse]:
    pools = [group.id for group in groups if group.kind == "NodePool"]
    sizes = window.cluster.group_sizes.overlapping(window.since, window.until)
    sizes = sizes.filter(group__in=pools, limits__isnull=False).order_by("start")
    latest, full = {}, defaultdict[int, float](float)
    peaks: dict[int, dict[str, int]] = defaultdict(dict)
    for pk, start, end, limits, usage in sizes.values_list("group", "start", "end", "limits", "usage").iterator():
        latest[pk] = limits
        peaks[pk] |= {name: max(amount, peaks[pk].get(name, 0)) for name, amount in (usage or {}).items()}
        if (nearest := pool_use(limits or {}, usage or {})[0]).share is not None:
            full[pk] += window.seen(start, end) / HOUR if nearest.is_full else 0
    for group in groups:
        if group.id in latest:
            yield replace(group, limits=latest[group.id], peak_usage=peaks[group.id], hours_at_max=full.get(group.id))
        else:
            yield group
