"""A cluster's time range, and which of it was observed. An interval stays open through a gap, so sums go by this."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from itertools import accumulate

from decisions.models import Cluster
from decisions.models.base import FOREVER
from decisions.queries.base import Span, covered
from decisions.reports.figures import ChartSegment, Observation, TimeRange

HOUR = 3600
_MOST_STEPS = 400


class Window:
    def __init__(self, cluster: Cluster, since: datetime, until: datetime) -> None:
        self.cluster, self.since, self.until = cluster, since, until
        self.observed = covered(cluster, since, until)
        self._starts = [span.start for span in self.observed]
        self._before = [0.0, *accumulate((span.end - span.start).total_seconds() for span in self.observed)]
        self.observed_seconds = self._before[-1]

    @property
    def observed_share(self) -> float:
        length = (self.until - self.since).total_seconds()
        return self.observed_seconds / length if length else float(bool(self.observed))

    @cached_property
    def gaps(self) -> list[Span]:
        edges = [self.since, *(edge for span in self.observed for edge in span), self.until]
        return [Span(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]

    @cached_property
    def next_observed(self) -> datetime:
        """The first observed moment at or after the range's end."""
        return next((span.start for span in covered(self.cluster, self.until, FOREVER)), FOREVER)

    def seen(self, start: datetime, end: datetime | None) -> float:
        """The observed seconds of an interval."""
        return max(0.0, self._seen_by(end or self.until) - self._seen_by(start))

    def unseen(self, start: datetime, end: datetime) -> float:
        inside = (min(end, self.until) - max(start, self.since)).total_seconds()
        return max(0.0, inside - self.seen(start, end))

    def _seen_by(self, moment: datetime) -> float:
        place = bisect_right(self._starts, moment) - 1
        if place < 0:
            return 0.0
        span = self.observed[place]
        return self._before[place] + (min(moment, span.end) - span.start).total_seconds()

    def observation(self) -> Observation:
        missing = self.cluster.gaps.overlapping(self.since, self.until).values_list("text", flat=True)
        return Observation(
            cluster=self.cluster.name,
            observed_seconds=self.observed_seconds,
            gaps=tuple(TimeRange(start=start, end=end) for start, end in self.gaps),
            missing=tuple(missing.order_by("text").distinct()),
        )

    def steps(self, intervals: Iterable[tuple[datetime, datetime | None, int]]) -> Iterator[ChartSegment]:
        """The observed parts of intervals that do not overlap."""
        for start, end, value in intervals:
            for place in range(max(0, bisect_right(self._starts, start) - 1), len(self.observed)):
                span = self.observed[place]
                if end is not None and span.start >= end:
                    break
                if span.end >= start:
                    yield ChartSegment(start=max(start, span.start), end=min(end or span.end, span.end), value=value)


def summed(
    intervals: Iterable[tuple[datetime, datetime | None, int]],
) -> list[tuple[datetime, datetime | None, int]]:
    """The sum of overlapping intervals, as ones that follow each other."""
    moves: dict[datetime, int] = defaultdict(int)
    for start, end, value in intervals:
        moves[start] += value
        if end is not None:
            moves[end] -= value
    times = sorted(moves)
    totals = accumulate(moves[moment] for moment in times)
    return list(zip(times, [*times[1:], None], totals, strict=False))


def thinned(steps: Iterable[ChartSegment], since: datetime, until: datetime) -> tuple[ChartSegment, ...]:
    """Joins touching steps that are equal or too narrow to see, and keeps their peak."""
    narrow = (until - since) / _MOST_STEPS
    kept: list[ChartSegment] = []
    for step in steps:
        last = kept[-1] if kept else None
        if last and last.end == step.start and (last.value == step.value or step.end - last.start <= narrow):
            kept[-1] = ChartSegment(start=last.start, end=step.end, value=max(last.value, step.value))
        else:
            kept.append(step)
    return tuple(kept)


def known_sum(values: Iterable[float | None]) -> float | None:
    """None if there are values and none is known."""
    given = list(values)
    known = [value for value in given if value is not None]
    return sum(known) if known or not given else None
