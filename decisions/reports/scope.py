"""What an incident report is about: its range, decisions and scale-ups."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from decisions.cluster.errors import InputError
from decisions.diagnosis.words import counted
from decisions.models import Cluster, Decision, PodWait, ScaleUpEvent
from decisions.models.text import storable
from decisions.queries.base import now_of
from decisions.queries.verdicts import holding, shared_waits_of
from decisions.reports.excess import LONGEST, overshoots
from decisions.reports.prices import PriceTable
from decisions.reports.window import Window
from decisions.terms import ANY_NAME, workload_in_words

_PAUSE = timedelta(minutes=10)
"""A workload's periods of pending pods that are closer than this are one incident."""


@dataclass(frozen=True)
class Scope:
    cluster: Cluster
    about: str
    since: datetime
    until: datetime
    decisions: QuerySet[Decision] | None
    """None for all."""
    scale_ups: QuerySet[ScaleUpEvent]
    shared_waits: Sequence[int] = ()
    """Its pods under decisions that they share with other runs. With any, the other runs' pods are left out."""


def time_range(cluster: Cluster, since: datetime, until: datetime) -> Scope:
    return Scope(cluster, cluster.name, since, until, None, cluster.scale_ups.all())


def workload(cluster: Cluster, name: str, since: datetime, until: datetime) -> Scope:
    name, decisions, shared = _named(cluster, name)
    return _of_workload(cluster, name, decisions, shared, since, until)


def latest_of_workload(cluster: Cluster, name: str, until: datetime) -> Scope:
    name, decisions, shared = _named(cluster, name)
    if wait := PodWait.objects.filter(pk__in=shared, start__lte=until).order_by("start").last():
        since, until = _interval(decisions, shared, wait.start, wait.start, now_of(cluster))
        return _of_workload(cluster, name, decisions, shared, since, until, to_the_end=True)
    latest = decisions.filter(Q(shape=None) if shared else Q(), start__lte=until).order_by("-until", "-start").first()
    if latest is None:
        raise InputError(f"{name} had no pending pods by that time.")
    return decision(cluster, latest.pk)


def _named(cluster: Cluster, name: str) -> tuple[str, QuerySet[Decision], list[int]]:
    """`name` is `namespace/name`, or a name that only one namespace has."""
    namespace, _, short = storable(name).strip().rpartition("/")
    shared = shared_waits_of(cluster, [(namespace, short)])
    decisions = cluster.decisions.filter(
        Q(name=short, **{"namespace": namespace} if namespace else {}) | holding(shared)
    )
    namespaces = sorted(decisions.values_list("namespace", flat=True).distinct())
    if not namespaces:
        raise InputError(f"{cluster.name} has no record of pending pods of {name[:200]!r}. Give it as NAMESPACE/NAME.")
    if len(namespaces) > 1:
        raise InputError(f"Several namespaces have a {short}. Name one, such as {namespaces[0]}/{short}.")
    return f"{namespaces[0]}/{short}", decisions, shared


def decision(cluster: Cluster, pk: int) -> Scope:
    """The workload's whole incident, through every verdict that it had."""
    row = cluster.decisions.filter(pk=pk).first()
    if row is None:
        raise InputError(f"{cluster.name} has no decision {pk}. It may have been pruned.")
    shared = shared_waits_of(cluster, [(row.namespace, row.name)])
    same = Q(pk=pk) if row.name == ANY_NAME else Q(namespace=row.namespace, name=row.name)
    decisions = cluster.decisions.filter(same | holding(shared))
    since, until = _interval(decisions, shared, row.start, row.start, now_of(cluster))
    return _of_workload(cluster, f"{row.namespace}/{row.name}", decisions, shared, since, until, to_the_end=True)


def scale_up(cluster: Cluster, pk: int) -> Scope:
    """The whole burst, from its pods' first wait until they had nodes and any excess was gone."""
    row = cluster.scale_ups.filter(pk=pk).first()
    if row is None:
        raise InputError(f"{cluster.name} has no scale-up {pk}. It may have been pruned.")
    events = cluster.scale_ups.filter(burst=row.burst) if row.burst else cluster.scale_ups.filter(pk=pk)
    burst = list(events.order_by("at"))
    names = {name for event in burst for name in event.workloads}
    shared = shared_waits_of(cluster, (name.partition("/")[::2] for name in names))
    decisions = _decisions_of(cluster, names, shared, burst[0].at - _PAUSE, burst[-1].at + _PAUSE)
    since, until = _interval(decisions, shared, burst[0].at, burst[-1].at, now_of(cluster))
    about = f"scale-up of {counted(sum(event.requested for event in burst), 'node')} in {cluster.name}"
    return Scope(cluster, about, since, _settled(cluster, events, since, until), decisions, events, shared)


def _of_workload(
    cluster: Cluster,
    name: str,
    decisions: QuerySet[Decision],
    shared: Sequence[int],
    since: datetime,
    until: datetime,
    to_the_end: bool = False,
) -> Scope:
    near = cluster.scale_ups.filter(at__range=(since - _PAUSE, until)).values_list("pk", "at", "workloads")
    times = {pk: at for pk, at, workloads in near if name in workloads}
    events = cluster.scale_ups.filter(pk__in=times)
    if to_the_end:
        since = min(since, *times.values(), until)
        until = _settled(cluster, events, since, until)
    return Scope(cluster, f"{workload_in_words(name)} in {cluster.name}", since, until, decisions, events, shared)


def _decisions_of(
    cluster: Cluster, names: Collection[str], shared: Sequence[int], since: datetime, until: datetime
) -> QuerySet[Decision]:
    near = cluster.decisions.overlapping(since, until).values_list("pk", "namespace", "name")
    return cluster.decisions.filter(
        Q(pk__in=[pk for pk, namespace, name in near if f"{namespace}/{name}" in names]) | holding(shared)
    )


def _interval(
    decisions: QuerySet[Decision], shared: Sequence[int], first: datetime, last: datetime, now: datetime
) -> tuple[datetime, datetime]:
    """Widens a range over every decision that touches it, directly or through others."""
    own = decisions.exclude(name=ANY_NAME) if shared else decisions
    waits = PodWait.objects.filter(pk__in=shared).values_list("start", "end")
    rows = [*own.values_list("start", "since", "end"), *((start, None, end) for start, end in waits)]
    spans = [(min(start, since or start), end or now) for start, since, end in rows]
    for start, end in _joined([*spans, (first, last)]):
        if start <= first <= end:
            break
    return start, end


def _joined(spans: Iterable[tuple[datetime, datetime]]) -> list[tuple[datetime, datetime]]:
    joined: list[tuple[datetime, datetime]] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1][1] <= _PAUSE:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _settled(cluster: Cluster, events: QuerySet[ScaleUpEvent], since: datetime, until: datetime) -> datetime:
    now = now_of(cluster)
    horizon = min(now, until + LONGEST)
    ends = [
        finished or (horizon if outcome == "in-progress" else until)
        for finished, outcome in events.values_list("finished_at", "outcome")
    ]
    bursts = overshoots(Window(cluster, since, horizon), PriceTable(), events)
    ends += [burst.until or horizon for burst in bursts if burst.node_hours is not None]
    return min(now, max([until, *ends]))
