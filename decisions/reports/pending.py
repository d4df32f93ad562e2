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
from typing import Any

from django.db.models import BigIntegerField, Case, Exists, F, OuterRef, Q, QuerySet, When
from msgspec import Struct

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.summary import needs_action
from decisions.models import Cluster, Decision, Outcome, WaitVerdict
from decisions.models.fields import MICROSECONDS, from_micros
from decisions.models.verdicts import PodWaits, has_had, workload_of
from decisions.queries.columns import Micros, ids_by, plain_rows
from decisions.reports.figures import CauseTotal, Waits
from decisions.reports.window import Step, Window, summed
from decisions.terms import ANY_NAME

_MOST_LOOKED_UP = 10_000
_Workload = tuple[int, str, str, str]
_Row = tuple[Any, ...]
_DecisionSpan = tuple[int, int | None]
"""A decision's start and end, in microseconds."""


class DecisionWait(Struct, gc=False):
    """One decision's part of the waiting."""

    cause: str
    workload: _Workload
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
    runs: set[tuple[str, _Workload]] = field(default_factory=set)
    """The cause and the workload of each run under a decision that has no name of its own."""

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
                needs_action=needs_action(cause),
                workloads=len(
                    {share.workload for share in shares if share.workload[3] != ANY_NAME}
                    | {run for of, run in self.runs if of == cause}
                ),
                pod_minutes=sum(share.minutes for share in shares),
            )
            for cause, shares in by_cause.items()
        )
        return tuple(sorted(totals, key=lambda total: (-total.pod_minutes, total.cause)))


def pending_in(
    window: Window, decisions: QuerySet[Decision] | None = None, shared_waits: Sequence[int] = ()
) -> PendingTotals:
    """Of the pods of those decisions, or of all."""
    waits = pod_waits(window, decisions, shared_waits)
    alike, changed = _waits_by_verdicts(waits)
    histories, lives = _histories({row[3] for row in changed})
    shares = _shares(window.cluster, {row[3] for row in alike}.union(*histories.values()))
    pending = PendingTotals(runs=_runs(window, waits))
    _add_alike(window, pending, alike, shares)
    interval = window.cluster.interval * MICROSECONDS
    for start, end, got_node, wait in changed:
        since, last = start, _add_wait(window, pending, start, end, got_node, 1)
        *earlier, decision = histories[wait]
        for pk, until in zip(earlier, _handovers(start, end, lives[wait], interval), strict=True):
            if since <= window.until_micros and (until > window.since_micros or until == last):
                pending.shares[pk] = shares[pk]
                shares[pk].minutes += window.seen_between(since, min(until, last)) / 60
            since = until
        share = shares[decision]
        if since <= window.until_micros:
            pending.shares[decision] = share
            share.minutes += window.seen_between(since, last) / 60
        share.last_left_micros = max(share.last_left_micros, end or 0)
    return pending


def _add_alike(window: Window, pending: PendingTotals, rows: Counter[_Row], shares: dict[int, DecisionWait]) -> None:
    first = last = 0
    longest = 0.0
    for (start, end, got_node, decision), pods in rows.items():
        share = pending.shares[decision] = shares[decision]
        if not first <= start <= last:
            first, last = window.observed_around(start)
        # Nearly all got a node within one observed span. For them this is `_add_wait`, without its look-ups.
        if got_node and first <= start < end <= last:
            seconds = (end - start) / MICROSECONDS
            pending.spans.append((start, end, pods))
            pending.waited += [seconds] * pods
            if seconds > longest:
                longest = seconds
        else:
            seconds = window.seen_between(start, _add_wait(window, pending, start, end, got_node, pods))
        share.minutes += pods * seconds / 60
        if end is not None and end > share.last_left_micros:
            share.last_left_micros = end
    if longest:
        pending.longest = max(longest, pending.longest or 0)


def _runs(window: Window, waits: PodWaits) -> set[tuple[str, _Workload]]:
    nameless = window.cluster.decisions.shared().overlapping(window.since, window.until).filter(name=ANY_NAME)
    decisions = {pk: rest for pk, *rest in nameless.values_list("pk", "cause", "namespace", "kind")}
    if not decisions:
        return set()
    replaced = WaitVerdict.objects.filter(
        podwait=OuterRef("pk"), recorded_at__gt=OuterRef("given_at"), recorded_at__lte=window.since
    )
    given = waits.each_verdict().filter(~Exists(replaced), given_at__lte=window.until)
    runs = set()
    for pk, pod, stored in plain_rows(given, "verdict", "name", "workload"):
        if pk in decisions:
            cause, namespace, kind = decisions[pk]
            runs.add((cause, (window.cluster.pk, namespace, kind, workload_of(kind, pod, stored))))
    return runs


def _waits_by_verdicts(waits: PodWaits) -> tuple[Counter[_Row], list[_Row]]:
    """Those that had one decision, and those that had several. A row begins with start, end and `got_node`.

    The first then have the decision, and are counted, as replicas often wait alike. The others have their id.
    """
    # One read gives both kinds: an id is told from a decision by its sign.
    number = Case(When(recorded_at=None, then=-F("pk")), default="decision", output_field=BigIntegerField())
    alike = Counter(plain_rows(waits, "start", "end", Case(When(outcome=Outcome.SCHEDULED, then=1), default=0), number))
    changed = [row for row in alike if row[3] < 0]
    for row in changed:
        del alike[row]
    return alike, [(*row[:3], -row[3]) for row in changed]


def _histories(waits: set[int]) -> tuple[dict[int, list[int]], dict[int, list[_DecisionSpan]]]:
    """The decisions of each of those waits, in order, and when each decision held."""
    links = WaitVerdict.objects.filter(_at_least("podwait__pk", waits))
    # A shared decision may be far older than the pod.
    own = When(decision__shape=None, then=Micros("decision__start"))
    given = Case(own, default="recorded_at", output_field=BigIntegerField())
    columns = ("pk", "podwait", "decision", given, Micros("decision__end"))
    histories, lives = defaultdict(list), defaultdict(list)
    for _, wait, decision, start, end in sorted(plain_rows(links, *columns)):
        if wait in waits:
            histories[wait].append(decision)
            lives[wait].append((start, end))
    return histories, lives


def _shares(cluster: Cluster, pks: set[int]) -> dict[int, DecisionWait]:
    shares = {}
    rows = Decision.objects.filter(_at_least("pk", pks))
    for (name, namespace, kind, cause), ids in ids_by(rows, "name", "namespace", "kind", "cause"):
        workload = (cluster.pk, namespace, kind, name)
        for pk in ids:
            shares[pk] = DecisionWait(cause, workload)
    return shares


def _at_least(column: str, ids: set[int]) -> Q:
    """Matches those ids, and perhaps others: reading a range is far cheaper than looking up very many."""
    if 0 < len(ids) <= _MOST_LOOKED_UP:
        return Q((f"{column}__in", ids))
    return Q((f"{column}__range", (min(ids, default=0), max(ids, default=0))))


def _add_wait(window: Window, pending: PendingTotals, start: int, end: int | None, got_node: int, pods: int) -> int:
    """Gives the end of the wait within the range."""
    pending.spans.append((start, end, pods))
    if end is not None and start < end and window.observes(start, end):
        seconds = (end - start) / MICROSECONDS
    else:
        began = from_micros(start)
        sure = min(_surely_until(window, None if end is None else from_micros(end), got_node), window.until)
        pending.unseen_minutes += pods * window.unseen(began, sure) / 60
        seconds = max(0, (sure - began).total_seconds())
    if pending.longest is None or seconds > pending.longest:
        pending.longest = seconds
    if end is None or end > window.until_micros:
        pending.still_pending += pods
        return window.until_micros
    if got_node:
        pending.waited += [(end - start) / MICROSECONDS] * pods
    else:
        pending.gone += pods
    return end


def _handovers(moment: int, end: int | None, verdicts: Sequence[_DecisionSpan], interval: int) -> Iterator[int]:
    """When a pod passed from each verdict to the next. If other pods kept both open, the pod passes at once."""
    for (old_start, old_end), (new_start, _) in pairwise(verdicts):
        moment = max(moment, old_start)
        if new_start > moment:
            moment = new_start
        elif old_end and moment < old_end and (end is None or old_end < end):
            moment = old_end
        else:
            moment += interval
        yield moment


def pod_waits(
    window: Window, decisions: QuerySet[Decision] | None = None, shared_waits: Sequence[int] = ()
) -> PodWaits:
    waits = window.cluster.pod_waits.overlapping(window.since, window.until)
    if decisions is None:
        return waits
    given = Q(decision__in=decisions)
    if not shared_waits:
        return waits.having(given)
    return waits.having(given).filter(Q(pk__in=shared_waits) | has_had(given & ~Q(decision__name=ANY_NAME)))


def _surely_until(window: Window, end: datetime | None, got_node: int) -> datetime:
    """A pod that was found gone after a gap may have left at any time in it."""
    if end is None:
        return window.cluster.observed_at or window.since
    if got_node or (end > window.until and end > window.next_observed):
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
        runs={run for part in parts for run in part.runs},
        gone=sum(part.gone for part in parts),
        still_pending=sum(part.still_pending for part in parts),
        unseen_minutes=sum(part.unseen_minutes for part in parts),
        longest=max((part.longest for part in parts if part.longest is not None), default=None),
    )


def pending_steps(window: Window, pending: PendingTotals) -> Iterator[Step]:
    return window.steps_between(summed([(window.since_micros, None, 0), *pending.spans]))
