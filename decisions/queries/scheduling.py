"""Time to schedule: how many pods got a node in time, against the target, and the totals behind /metrics."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from fractions import Fraction

from django.db.models import BigIntegerField, Count, ExpressionWrapper, F, Q, Sum

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.verdict import Record
from decisions.models import Cluster, MetricNamespace, Outcome, SchedulingCounters, SchedulingTarget
from decisions.models.fields import MICROSECONDS
from decisions.models.scheduling import OTHER_NAMESPACES, RunningTotals
from decisions.models.verdicts import has_had
from decisions.queries.base import Span

DEFAULT_SECONDS = 300


class TimeToSchedule(Record, frozen=True, kw_only=True):
    """Every pod whose wait ended in the range, and those that were overdue at its end."""

    target_percent: float | None
    """None if no target is set."""
    within_seconds: int
    """The target's time, or five minutes if none is set."""
    excluded_namespaces: tuple[str, ...]
    excluded_causes: tuple[Cause, ...]
    pods: int
    """The sum of `on_time`, `late`, `left` and `overdue`."""
    on_time: int
    late: int
    """Pods that got a node after more than `within_seconds`."""
    left: int
    """Pods that left without being seen on a node, however short their wait."""
    overdue: int
    """Pods that had been pending for more than `within_seconds` at the end, or when last seen."""
    undecided: int
    """Pods that were pending at the end, and still in time. They are not in `pods`."""
    excluded: int
    share: float | None
    """`on_time` of `pods`, from 0 to 1. None with no pods."""
    met: bool | None
    """None with no pods or no target."""
    lacks_unseen_pods: bool
    """True if part of the range was recorded by a release that counted only the pods that it saw pending."""


def time_to_schedule(clusters: Sequence[Cluster], span: Span, moment: datetime | None = None) -> TimeToSchedule:
    """With a `moment`, by what was known then."""
    stored = SchedulingTarget.objects.first()
    target = stored or SchedulingTarget(within_seconds=DEFAULT_SECONDS)
    counts: Counter[str] = Counter()
    for cluster in clusters:
        counts.update(_seen_pending(cluster, span, target, moment))
        counts.update(_never_seen_pending(cluster, span, target))
    pods = counts.total() - counts["excluded"] - counts["undecided"]
    return TimeToSchedule(
        target_percent=stored.percent if stored else None,
        within_seconds=target.within_seconds,
        excluded_namespaces=tuple(target.excluded_namespaces),
        excluded_causes=tuple(map(Cause, target.excluded_causes)),
        pods=pods,
        on_time=counts["on_time"],
        late=counts["late"],
        left=counts["left"],
        overdue=counts["overdue"],
        undecided=counts["undecided"],
        excluded=counts["excluded"],
        share=counts["on_time"] / pods if pods else None,
        # As floats, exactly 99.9% could fall short of 99.9.
        met=Fraction(100 * counts["on_time"], pods) >= Fraction(str(stored.percent)) if stored and pods else None,
        lacks_unseen_pods=_lacks_unseen_pods(clusters, span),
    )


def _seen_pending(cluster: Cluster, span: Span, target: SchedulingTarget, moment: datetime | None) -> dict[str, int]:
    last_seen = min(span.end, moment or cluster.observed_at or span.end)
    ended, scheduled = Q(until__lte=span.end), Q(outcome=Outcome.SCHEDULED)
    given = Q(decision__start__lte=span.end)
    overdue = Q(start__lt=last_seen - timedelta(seconds=target.within_seconds))
    waited = ExpressionWrapper(F("until") - F("start"), BigIntegerField())
    waits = cluster.pod_waits.overlapping(*span).alias(waited=waited)
    if moment:
        given &= Q(recorded_at__lte=moment)
        ended &= ~Q(end_recorded_at__gt=moment)
        waits = waits.filter(ended | has_had(given))
    exclusion = Q(namespace__in=target.excluded_namespaces)
    if target.excluded_causes:
        exclusion |= has_had(given & Q(decision__cause__in=target.excluded_causes))
    counts: dict[str, int] = waits.exclude(exclusion).aggregate(
        pods=Count("pk"),
        on_time=Count("pk", filter=ended & scheduled & Q(waited__lte=target.within_seconds * MICROSECONDS)),
        left=Count("pk", filter=ended & ~scheduled),
        overdue=Count("pk", filter=~ended & overdue),
        undecided=Count("pk", filter=~ended & ~overdue),
    )
    pods = counts.pop("pods")
    has_exclusions = target.excluded_namespaces or target.excluded_causes
    return counts | {"late": pods - sum(counts.values()), "excluded": waits.count() - pods if has_exclusions else 0}


def _never_seen_pending(cluster: Cluster, span: Span, target: SchedulingTarget) -> dict[str, int]:
    excluded, in_time = Q(namespace__in=target.excluded_namespaces), Q(seconds__lte=target.within_seconds)
    return cluster.unseen_waits.filter(at__gt=span.start, at__lte=span.end).aggregate(
        on_time=Sum("pods", filter=in_time & ~excluded, default=0),
        late=Sum("pods", filter=~in_time & ~excluded, default=0),
        excluded=Sum("pods", filter=excluded, default=0),
    )


def _lacks_unseen_pods(clusters: Sequence[Cluster], span: Span) -> bool:
    counted_since = dict(SchedulingCounters.objects.filter(cluster__in=clusters).values_list("cluster", "since"))
    return any(
        max(span.start, cluster.first_observed_at) < min(span.end, counted_since.get(cluster.pk, span.end))
        for cluster in clusters
        if cluster.first_observed_at
    )


def running_totals(clusters: Sequence[Cluster]) -> dict[int, dict[str, RunningTotals]]:
    """For each cluster's id, the totals of each namespace that is named for /metrics, and of all the others."""
    names = [*MetricNamespace.objects.order_by("name").values_list("name", flat=True), OTHER_NAMESPACES]
    rows = SchedulingCounters.objects.filter(cluster__in=clusters).only("totals")
    stored = {row.pk: row.by_namespace() for row in rows}
    return {
        cluster.pk: {name: stored.get(cluster.pk, {}).get(name) or RunningTotals() for name in names}
        for cluster in clusters
    }
