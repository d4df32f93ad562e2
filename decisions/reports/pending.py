"""How long pods waited, by their own timestamps, and under which causes."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from math import ceil
from statistics import median

from django.db.models import Exists, OuterRef, QuerySet
from msgspec import Struct

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.summary import needs_action
from decisions.models import Cluster, Decision, Outcome, PodWait
from decisions.queries.columns import MICROSECONDS, Micros, from_micros, plain_rows
from decisions.reports.figures import CauseTotal, Waits
from decisions.reports.window import Step, Window, summed

_MOST_LOOKED_UP = 10_000
_SCHEDULED = Outcome.SCHEDULED.value
_Life = tuple[int, int | None]
"""A decision's start and end, in microseconds."""


class DecisionWait(Struct, gc=False):
    """One decision's part of the waiting."""

    cause: str
    workload: tuple[int, str, str, str]
    minutes: float = 0
    last_left_micros: int = 0

    @property
    def last_left(self) -> datetime | None:
        """When the last pod that ended its wait under it did so."""
        return from_micros(self.last_left_micros) if self.last_left_micros else None


@dataclass
class PendingTotals:
    shares: dict[int, DecisionWait] = field(default_factory=dict)
    spans: list[tuple[int, int | None, int]] = field(default_factory=list)
    """Each wait's start and end in microseconds, and its pods."""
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

    @cached_property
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
    waits, pending = pod_waits(window, decisions), PendingTotals()
    histories, lives = _histories(waits)
    rows = plain_rows(waits, "pk", Micros("start"), Micros("end"), "outcome", "decision")
    # Replicas wait alike, and are worked out once.
    alike = Counter((start, end, outcome, histories.get(pk) or (last,)) for pk, start, end, outcome, last in rows)
    shares = _shares(window.cluster, {pk for *_, pks in alike for pk in pks})
    interval = window.cluster.interval * MICROSECONDS
    for (start, end, outcome, pks), pods in alike.items():
        last = _add_wait(window, pending, start, end, outcome, pods)
        since = start
        handovers = _handovers(start, end, [lives[pk] for pk in pks], interval) if len(pks) > 1 else ()
        for pk, until in zip(pks, (*handovers, last), strict=True):
            share = shares[pk]
            if since <= window.until_micros and (until > window.since_micros or until == last):
                pending.shares[pk] = share
                share.minutes += pods * window.seen_between(since, until if until < last else last) / 60
            since = until
        if end is not None and end > share.last_left_micros:
            share.last_left_micros = end
    return pending


def _histories(waits: QuerySet[PodWait]) -> tuple[dict[int, tuple[int, ...]], dict[int, _Life]]:
    """The decisions, in order, of each wait that had several; and when each of those decisions held."""
    links = PodWait.decisions.through.objects
    several = waits.filter(Exists(links.filter(podwait=OuterRef("pk")).exclude(decision=OuterRef("decision"))))
    columns = ("podwait", "decision", Micros("decision__start"), Micros("decision__end"))
    histories: dict[int, tuple[int, ...]] = defaultdict(tuple)
    lives = {}
    for wait, decision, start, end in plain_rows(links.filter(podwait__in=several).order_by("pk"), *columns):
        histories[wait] += (decision,)
        lives[decision] = start, end
    return histories, lives


def _shares(cluster: Cluster, pks: set[int]) -> dict[int, DecisionWait]:
    """Of those decisions at least. Reading a range of ids is far cheaper than looking each one up."""
    if not pks:
        return {}
    ids = {"pk__in": pks} if len(pks) <= _MOST_LOOKED_UP else {"pk__range": (min(pks), max(pks))}
    rows = plain_rows(Decision.objects.filter(**ids), "pk", "cause", "namespace", "kind", "name")
    owner = cluster.pk
    return {pk: DecisionWait(cause, (owner, space, kind, name)) for pk, cause, space, kind, name in rows if pk in pks}


def _add_wait(window: Window, pending: PendingTotals, start: int, end: int | None, outcome: str, pods: int) -> int:
    """Gives the end of the wait within the range."""
    pending.spans.append((start, end, pods))
    if end is not None and start < end and window.observes(start, end):
        seconds = (end - start) / MICROSECONDS
    else:
        began = from_micros(start)
        sure = min(_surely_until(window, None if end is None else from_micros(end), outcome), window.until)
        pending.unseen_minutes += pods * window.unseen(began, sure) / 60
        seconds = max(0, (sure - began).total_seconds())
    if pending.longest is None or seconds > pending.longest:
        pending.longest = seconds
    if end is None or end > window.until_micros:
        pending.still_pending += pods
        return window.until_micros
    if outcome == _SCHEDULED:
        pending.waited += [(end - start) / MICROSECONDS] * pods
    else:
        pending.gone += pods
    return end


def _handovers(moment: int, end: int | None, verdicts: Sequence[_Life], interval: int) -> Iterator[int]:
    """When a pod passed from each verdict to the next. If other pods kept both open, it is taken to be at once."""
    for (old_start, old_end), (new_start, _) in pairwise(verdicts):
        moment = max(moment, old_start)
        if new_start > moment:
            moment = new_start
        elif old_end and moment < old_end and (end is None or old_end < end):
            moment = old_end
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
    if len(parts) == 1:
        return parts[0]
    return PendingTotals(
        shares={pk: share for part in parts for pk, share in part.shares.items()},
        waited=[seconds for part in parts for seconds in part.waited],
        gone=sum(part.gone for part in parts),
        still_pending=sum(part.still_pending for part in parts),
        unseen_minutes=sum(part.unseen_minutes for part in parts),
        longest=max((part.longest for part in parts if part.longest is not None), default=None),
    )


def pending_steps(window: Window, pending: PendingTotals) -> Iterator[Step]:
    return window.steps_between(summed([(window.since_micros, None, 0), *pending.spans]))
