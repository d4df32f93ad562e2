"""A cluster's time range, and which of it was observed. An interval stays open through a gap, so sums go by this."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from itertools import accumulate
from operator import itemgetter
from typing import TypeVar

from decisions.models import Cluster
from decisions.models.base import FOREVER
from decisions.models.fields import MICROSECONDS, from_micros, to_micros
from decisions.queries.base import Span, covered
from decisions.reports.figures import ChartSegment, Observation, TimeRange

HOUR = 3600
_MOST_STEPS = 400
_Time = TypeVar("_Time", datetime, int)
Step = tuple[int, int, int]
"""A start and an end in microseconds, and a value."""


class Window:
    def __init__(self, cluster: Cluster, since: datetime, until: datetime) -> None:
        self.cluster, self.since, self.until = cluster, since, until
        self.observed = covered(cluster, since, until)
        self.since_micros, self.until_micros = to_micros(since), to_micros(until)
        self._starts = [to_micros(span.start) for span in self.observed]
        self._ends = [to_micros(span.end) for span in self.observed]
        self._before = [0, *accumulate(end - start for start, end in zip(self._starts, self._ends, strict=True))]
        self.observed_seconds = self._before[-1] / MICROSECONDS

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
        return self.seen_between(to_micros(start), to_micros(end or self.until))

    def seen_between(self, start: int, end: int | None) -> float:
        """The observed seconds of an interval that is given in microseconds."""
        if end is None:
            end = self.until_micros
        place = bisect_right(self._starts, start)
        if place and start <= end <= self._ends[place - 1]:
            return (end - start) / MICROSECONDS
        return max(0, self._seen_by(end) - self._seen_by(start)) / MICROSECONDS

    def observes(self, start: int, end: int) -> bool:
        """Whether the interval is in the range, and was observed without a break."""
        place = bisect_right(self._starts, start)
        return place > 0 and start <= end <= self._ends[place - 1]

    def observed_around(self, moment: int) -> tuple[int, int]:
        """The start and end of the last observed span that began by that moment."""
        place = bisect_right(self._starts, moment)
        return (self._starts[place - 1], self._ends[place - 1]) if place else (0, 0)

    def unseen(self, start: datetime, end: datetime) -> float:
        inside = (min(end, self.until) - max(start, self.since)).total_seconds()
        return max(0.0, inside - self.seen(start, end))

    def _seen_by(self, moment: int) -> int:
        place = bisect_right(self._starts, moment) - 1
        if place < 0:
            return 0
        return self._before[place] + min(moment, self._ends[place]) - self._starts[place]

    def observation(self) -> Observation:
        missing = self.cluster.gaps.overlapping(self.since, self.until).values_list("text", flat=True)
        return Observation(
            cluster=self.cluster.name,
            observed_seconds=self.observed_seconds,
            gaps=tuple(TimeRange(start=start, end=end) for start, end in self.gaps),
            missing=tuple(missing.order_by("text").distinct()),
        )

    def steps(self, intervals: Iterable[tuple[datetime, datetime | None, int]]) -> Iterator[Step]:
        """The observed parts of intervals that do not overlap."""
        return self.steps_between(
            (to_micros(start), to_micros(end) if end else None, value) for start, end, value in intervals
        )

    def steps_between(self, intervals: Iterable[tuple[int, int | None, int]]) -> Iterator[Step]:
        """As `steps`, for intervals that are given in microseconds."""
        first = last = 0
        for start, end, value in intervals:
            # Most are within the same observed span as the one before.
            if end is not None and first <= start < end <= last:
                yield start, end, value
                continue
            for place in range(max(0, bisect_right(self._starts, start) - 1), len(self._starts)):
                if end is not None and self._starts[place] >= end:
                    break
                first, last = self._starts[place], self._ends[place]
                if last >= start:
                    yield max(start, first), min(end or last, last), value


def summed(intervals: Iterable[tuple[_Time, _Time | None, int]]) -> Iterator[tuple[_Time, _Time | None, int]]:
    """The sum of overlapping intervals, as ones that follow each other."""
    given = list(intervals)
    moves = [(start, value) for start, _, value in given]
    moves += [(end, -value) for _, end, value in given if end is not None]
    if not moves:
        return
    moves.sort(key=itemgetter(0))
    since, total = moves[0][0], 0
    for moment, move in moves:
        if moment != since:
            yield since, moment, total
            since = moment
        total += move
    yield since, None, total


def thinned(steps: Iterable[Step], since: datetime, until: datetime) -> tuple[ChartSegment, ...]:
    """Joins touching steps that are equal or too narrow to see, and keeps their peak."""
    narrow = round((to_micros(until) - to_micros(since)) / _MOST_STEPS)
    kept: list[list[int]] = []
    last = [-1, -1, 0]
    for start, end, value in steps:
        if last[1] == start and (end - last[0] <= narrow or last[2] == value):
            last[1] = end
            if value > last[2]:
                last[2] = value
        else:
            last = [start, end, value]
            kept.append(last)
    return tuple(ChartSegment(start=from_micros(start), end=from_micros(end), value=peak) for start, end, peak in kept)


def known_sum(values: Iterable[float | None]) -> float | None:
    """None if there are values and none is known."""
    given = list(values)
    known = [value for value in given if value is not None]
    return sum(known) if known or not given else None
