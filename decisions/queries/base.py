"""What every read starts from: a cluster's now, its staleness, and the periods in which it was unseen.

The interval filters `current()`, `at(t)` and `overlapping(a, b)` are on the models' managers, as in
`cluster.decisions.at(t)`.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from decisions.diagnosis.frame import Source
from decisions.models import Cluster


class Span(NamedTuple):
    start: datetime
    end: datetime


def now_of(cluster: Cluster) -> datetime:
    """The clock for a live cluster, and the last frame for an imported one."""
    if cluster.is_live:
        return max(filter(None, (cluster.in_its_time(timezone.now()), cluster.observed_at)))
    return cluster.observed_at or cluster.created_at


def age_of(cluster: Cluster) -> timedelta | None:
    """How old the newest data is. None before the first collection."""
    return None if cluster.observed_at is None else now_of(cluster) - cluster.observed_at


def is_stale(cluster: Cluster) -> bool:
    """True for a live cluster with no data yet, or none for three intervals."""
    age = age_of(cluster)
    return cluster.is_live and (age is None or age > cluster.stale_after)


def covered(cluster: Cluster, since: datetime, until: datetime, source: Source = Source.CLUSTER) -> list[Span]:
    """The parts of the range in which the source was read, oldest first. Fresh data counts up to now."""
    now, fresh = now_of(cluster), not is_stale(cluster)
    intervals = cluster.coverage.filter(source=source, end__gte=since - cluster.stale_after, start__lte=until)
    spans = (
        Span(max(start, since), min(max(now, end) if ongoing and fresh else end, until))
        for start, end, ongoing in intervals.order_by("end").values_list("start", "end", "ongoing")
    )
    return [span for span in spans if span.start <= span.end]


def coverage_gaps(cluster: Cluster, since: datetime, until: datetime, source: Source = Source.CLUSTER) -> list[Span]:
    """The rest of the range, up to the cluster's now. The time before the first collection is a gap too."""
    until = min(until, now_of(cluster))
    edges = [since, *(edge for span in covered(cluster, since, until, source) for edge in span), until]
    return [Span(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]
