"""How long pods waited, and under which causes."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import ceil
from statistics import median
from typing import NamedTuple

from django.db.models import QuerySet

from decisions.diagnosis.causes import EXPECTED_WAITS, Cause
from decisions.models import Decision, Outcome, PodWait
from decisions.reports.figures import CauseTotal, Step, Waits
from decisions.reports.window import Window, summed


class Count(NamedTuple):
    start: datetime
    end: datetime | None
    pods: int
    decision: int
    cause: str
    workload: tuple[int, str, str, str]
    minutes: float


@dataclass
class Pending:
    """Adding another's lists to these gives the figures of several clusters."""

    counts: list[Count] = field(default_factory=list)
    waited: list[float] = field(default_factory=list)
    """The seconds of each pod that got a node."""
    gone: int = 0
    still_pending: int = 0
    unseen_minutes: float = 0
    longest: float | None = None

    def waits(self) -> Waits:
        ranked = sorted(self.waited)
        return Waits(
            scheduled=len(ranked),
            median_seconds=median(ranked) if ranked else None,
            p95_seconds=ranked[ceil(len(ranked) * 95 / 100) - 1] if ranked else None,
            longest_seconds=self.longest,
            gone=self.gone,
            still_pending=self.still_pending,
        )

    def causes(self) -> tuple[CauseTotal, ...]:
        by_cause: dict[str, list[Count]] = defaultdict(list)
        for count in self.counts:
            by_cause[count.cause].append(count)
        totals = (
            CauseTotal(
                cause=Cause(cause),
                needs_person=cause not in EXPECTED_WAITS,
                workloads=len({count.workload for count in counts}),
                pod_minutes=sum(count.minutes for count in counts),
            )
            for cause, counts in by_cause.items()
        )
        return tuple(sorted(totals, key=lambda total: (-total.pod_minutes, total.cause)))


def pending_in(window: Window, decisions: QuerySet[Decision] | None = None) -> Pending:
    """Of those decisions, or of all."""
    cluster, pending = window.cluster, Pending()
    counts = cluster.pod_counts.overlapping(window.since, window.until)
    if decisions is not None:
        counts = counts.filter(decision__in=decisions)
    columns = ("decision", "decision__cause", "decision__namespace", "decision__kind", "decision__name")
    for start, end, pods, decision, cause, *workload in counts.values_list("start", "end", "pods", *columns):
        minutes = pods * window.seen(start, end) / 60
        pending.counts.append(Count(start, end, pods, decision, cause, (cluster.pk, *workload), minutes))
    for start, end, outcome in pod_waits(window, decisions).values_list("start", "end", "outcome").iterator():
        last = min(_surely_until(window, end, outcome), window.until)
        pending.unseen_minutes += window.unseen(start, last) / 60
        pending.longest = max(pending.longest or 0, (last - start).total_seconds())
        if end is None or end > window.until:
            pending.still_pending += 1
        elif outcome == Outcome.SCHEDULED:
            pending.waited.append((end - start).total_seconds())
        else:
            pending.gone += 1
    return pending


def pod_waits(window: Window, decisions: QuerySet[Decision] | None = None) -> QuerySet[PodWait]:
    waits = window.cluster.pod_waits.overlapping(window.since, window.until)
    if decisions is None:
        return waits
    return waits.filter(pk__in=PodWait.decisions.through.objects.filter(decision__in=decisions).values("podwait"))


def _surely_until(window: Window, end: datetime | None, outcome: str) -> datetime:
    """A pod that was found gone after a gap may have left at any time in it."""
    if end is None:
        return window.cluster.observed_at or window.since
    if outcome == Outcome.SCHEDULED:
        return end
    place = bisect_left(window.gaps, min(end, window.until), key=lambda gap: gap.end)
    return min(end, window.gaps[place].start) if place < len(window.gaps) else end


def together(parts: Sequence[Pending]) -> Pending:
    return Pending(
        counts=[count for part in parts for count in part.counts],
        waited=[seconds for part in parts for seconds in part.waited],
        gone=sum(part.gone for part in parts),
        still_pending=sum(part.still_pending for part in parts),
        unseen_minutes=sum(part.unseen_minutes for part in parts),
        longest=max((part.longest for part in parts if part.longest is not None), default=None),
    )


def pending_steps(window: Window, pending: Pending) -> Iterator[Step]:
    return window.steps(summed([(window.since, None, 0), *(count[:3] for count in pending.counts)]))
