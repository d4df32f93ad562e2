"""Intervals as a series of bounded length, thinned by the database.

The range is cut into buckets. Intervals that lie within one bucket merge into a step that holds their peaks; every
other interval keeps its exact times. So a series has at most two steps in each bucket, and no peak is lost.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Aggregate, F, FloatField, Func, Max, Min

from decisions.models import Cluster
from decisions.models.base import Intervals
from decisions.queries.base import Span


class SizeStep(NamedTuple):
    """Times are Unix seconds. A step that does not start where the one before ends follows unseen time."""

    start: float
    end: float
    values: dict[str, int | None]


class _Seconds(Func):
    template = "EXTRACT(EPOCH FROM %(expressions)s)::float8"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="((julianday(%(expressions)s) - 2440587.5) * 86400)")


class _Bucket(Func):
    """Django's Floor would call back into Python for each row on SQLite."""

    function = "FLOOR"

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="CAST(%(expressions)s AS INTEGER)")


def steps_by(
    key: str, rows: Intervals[Any], peaks: Mapping[str, Aggregate], span: Span, seen: Sequence[Span], buckets: int
) -> dict[Any, list[SizeStep]]:
    """A series for each value of the column `key`, oldest step first, cut to the `seen` parts of the span."""
    origin = span.start.timestamp()
    width = max(span.end.timestamp() - origin, 1) / buckets
    merged = (
        rows.overlapping(*span)
        .values(
            series=F(key),
            first=_Bucket((_Seconds("start") - origin) / width),
            last=_Bucket((_Seconds("until") - origin) / width),
        )
        .annotate(
            begins=_Seconds(Min("start")),
            ends=_Seconds(Max("until")),
            **{f"peak_{name}": peak for name, peak in peaks.items()},
        )
        .values_list("series", "begins", "ends", *(f"peak_{name}" for name in peaks))
    )
    intervals = [(round(interval.start.timestamp(), 3), round(interval.end.timestamp(), 3)) for interval in seen]
    interval_ends = [end for _, end in intervals]
    series = defaultdict(list)
    for name, begins, ends, *figures in merged:
        values, begins, ends = dict(zip(peaks, figures, strict=True)), round(begins, 3), round(ends, 3)
        for place in range(bisect_left(interval_ends, begins), len(intervals)):
            start, end = intervals[place]
            if start >= ends:
                break
            series[name].append(SizeStep(max(begins, start), min(ends, end), values))
    return {name: sorted(steps, key=lambda step: step[:2]) for name, steps in series.items()}


def split_for_peaks(cluster: Cluster, span: Span, moment: datetime | None, settle: timedelta) -> datetime:
    """Up to when the span is drawn from peaks. At a past moment, peaks younger than `settle` hold later values too."""
    if not reads_peaks(cluster, span):
        return span.start
    return max(span.start, min(span.end, moment - settle)) if moment else span.end


def joined_steps(
    key: str,
    coarse: tuple[Intervals[Any], Mapping[str, Aggregate]],
    fine: tuple[Intervals[Any], Mapping[str, Aggregate]],
    span: Span,
    split: datetime,
    seen: Sequence[Span],
    buckets: int,
) -> dict[Any, list[SizeStep]]:
    """`steps_by` of the coarse rows up to `split`, and of the fine rows from there."""
    if split == span.start:
        return steps_by(key, *fine, span, seen, buckets)
    series: dict[Any, list[SizeStep]] = defaultdict(list)
    for source, part in ((coarse, Span(span.start, split)), (fine, Span(split, span.end))):
        if part.start < part.end:
            cut = [Span(max(start, part.start), min(end, part.end)) for start, end in seen]
            share = max(1, round(buckets * ((part.end - part.start) / (span.end - span.start))))
            for name, steps in steps_by(
                key, *source, part, [one for one in cut if one.start <= one.end], share
            ).items():
                series[name] += steps
    return dict(series)


def reads_peaks(cluster: Cluster, span: Span) -> bool:
    """Whether to draw from the coarse copy that a live cluster keeps."""
    return cluster.is_live and span.end - span.start > timedelta(days=7)


def peak_of(steps: Sequence[SizeStep], name: str) -> int | None:
    return max((value for step in steps if (value := step.values[name]) is not None), default=None)
