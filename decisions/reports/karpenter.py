"""What Karpenter launched and disrupted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median

import msgspec
from django.db.models import Count, QuerySet

from decisions.diagnosis.analysis import FAILED, Launch
from decisions.models import NodeGroup, ScaleUpEvent
from decisions.reports.figures import DisruptionTotal, LaunchTotal
from decisions.reports.window import Window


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
