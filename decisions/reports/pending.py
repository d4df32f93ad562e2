"""How long pods waited, by their own timestamps, and under which causes."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from math import ceil
from operator import itemgetter
from statistics import median

from django.db.models import QuerySet

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.summary import needs_action
from decisions.models import Decision, Outcome, PodWait
from decisions.models.base import FOREVER
from decisions.reports.figures import CauseTotal, ChartSegment, Waits
from decisions.reports.window import Window, summed


@dataclass(slots=True)
class DecisionWait:
    """One decision's part of the waiting."""

    cause: str
    workload: Hashable
    start: datetime
    end: datetime | None
    minutes: float = 0
    last_left: datetime | None = None
    """When the last pod that ended its wait under it did so."""


@dataclass
class PendingTotals:
    shares: dict[int, DecisionWait] = field(default_factory=dict)
    spans: Counter[tuple[datetime, datetime | None]] = field(default_factory=Counter)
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
        by_cause: dict[str, list[DecisionWait]] = defaultdict(list)
        for share in self.shares.values():
            by_cause[share.cause].append(share)
        totals = (
            CauseTotal(
                cause=Cause(cause),
                needs_person=needs_action(cause),
                workloads=len({share.workload for share in shares}),
                pod_minutes=sum(share.minutes for share in shares),
            )
            for cause, shares in by_cause.items()
        )
        return tuple(sorted(totals, key=lambda total: (-total.pod_minutes, total.cause)))


def pending_in(window: Window, decisions: QuerySet[Decision] | None = None) -> PendingTotals:
    """Of the pods of those decisions, or of all."""
    cluster, pending = window.cluster, PendingTotals()
    links = PodWait.decisions.through.objects.filter(podwait__in=pod_waits(window, decisions))
    columns = ("pk", "cause", "start", "end", "namespace", "kind", "name")
    verdicts = Decision.objects.filter(pk__in=links.values("decision")).values_list(*columns)
    shares = {pk: DecisionWait(cause, (cluster.pk, *names), start, end) for pk, cause, start, end, *names in verdicts}
    wait = ("podwait", "podwait__start", "podwait__end", "podwait__outcome")
    rows = links.order_by("podwait", "pk").values_list(*wait, "decision").iterator()
    for (_, start, end, outcome), history in groupby(rows, itemgetter(0, 1, 2, 3)):
        # A collection may land between the two queries.
        if pks := [row[-1] for row in history if row[-1] in shares]:
            last = _add_wait(window, pending, start, end, outcome)
            times = [
                start,
                *_handovers(start, end, [shares[pk] for pk in pks], timedelta(seconds=cluster.interval)),
                last,
            ]
            for pk, (since, until) in zip(pks, pairwise(times), strict=True):
                if since <= window.until and (until > window.since or until == last):
                    pending.shares[pk] = shares[pk]
                    shares[pk].minutes += window.seen(since, min(until, last)) / 60
            if end is not None:
                shares[pks[-1]].last_left = max(end, shares[pks[-1]].last_left or end)
    return pending


def _add_wait(window: Window, pending: PendingTotals, start: datetime, end: datetime | None, outcome: str) -> datetime:
    """Gives the end of the wait within the range."""
    sure = min(_surely_until(window, end, outcome), window.until)
    pending.spans[start, end] += 1
    pending.unseen_minutes += window.unseen(start, sure) / 60
    pending.longest = max(pending.longest or 0, (sure - start).total_seconds())
    if end is None or end > window.until:
        pending.still_pending += 1
        return window.until
    if outcome == Outcome.SCHEDULED:
        pending.waited.append((end - start).total_seconds())
    else:
        pending.gone += 1
    return end


def _handovers(
    moment: datetime, end: datetime | None, verdicts: Sequence[DecisionWait], interval: timedelta
) -> Iterator[datetime]:
    """When a pod passed from each verdict to the next. If other pods kept both open, it is taken to be at once."""
    for old, new in pairwise(verdicts):
        moment = max(moment, old.start)
        if new.start > moment:
            moment = new.start
        elif old.end and moment < old.end < (end or FOREVER):
            moment = old.end
        else:
            moment += interval
        yield moment


def pod_waits(window: Window, decisions: QuerySet[Decision] | None = None) -> QuerySet[PodWait]:
    waits = window.cluster.pod_waits.overlapping(window.since, window.until)
    if decisions is None:
        return waits
    return waits.filter(pk__in=PodWait.decisions.through.objects.filter(decision__in=decisions).values("podwait"))


def _surely_until(window: Window, end: datetime | None, outcome: str) -> datetime:
    """A pod that was found gone after a gap may have left at any time in it."""
    if end is None:
        return window.cluster.observed_at or window.since
    if outcome == Outcome.SCHEDULED or (end > window.until and end > window.next_observed):
        return end
    place = bisect_left(window.gaps, min(end, window.until), key=lambda gap: gap.end)
    return min(end, window.gaps[place].start) if place < len(window.gaps) else end


def together(parts: Sequence[PendingTotals]) -> PendingTotals:
    """The figures of several clusters."""
    return PendingTotals(
        shares={pk: share for part in parts for pk, share in part.shares.items()},
        waited=[seconds for part in parts for seconds in part.waited],
        gone=sum(part.gone for part in parts),
        still_pending=sum(part.still_pending for part in parts),
        unseen_minutes=sum(part.unseen_minutes for part in parts),
        longest=max((part.longest for part in parts if part.longest is not None), default=None),
    )


def pending_steps(window: Window, pending: PendingTotals) -> Iterator[ChartSegment]:
    return window.steps(summed([(window.since, None, 0), *((*span, pods) for span, pods in pending.spans.items())]))
