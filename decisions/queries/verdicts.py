"""Decisions and findings: those that hold at a moment, those of a time range, and the history of one."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from django.db.models import Count, Min, OuterRef, Q, QuerySet, Subquery

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.summary import NO_ACTION_CAUSES, summarise
from decisions.models import Cluster, Decision, FindingRecord, Outcome, PodCount, PodWait
from decisions.models.base import FOREVER, Intervals
from decisions.models.text import storable
from decisions.queries.base import Span, now_of

_CAUSE_ORDER = {cause.value: place for place, cause in enumerate(Cause)}
_Verdict = TypeVar("_Verdict", Decision, FindingRecord)


class Pending(NamedTuple):
    """One workload's pods under one cause."""

    decision: Decision
    """The one with the most pods, if several differ only in certainty or subject."""
    pods: int
    waited: timedelta
    """By the oldest pod, up to the moment or the last collection, whichever is earlier."""

    @property
    def cause(self) -> str:
        return self.decision.cause

    @property
    def subject(self) -> str:
        return self.decision.subject

    @property
    def namespace(self) -> str:
        return self.decision.namespace

    @property
    def kind(self) -> str:
        return self.decision.kind

    @property
    def name(self) -> str:
        return self.decision.name


def _in_clusters(rows: QuerySet[_Verdict], clusters: Sequence[Cluster]) -> list[_Verdict]:
    """Shares the given clusters, where a join would decode one for each row."""
    by_id = {cluster.pk: cluster for cluster in clusters}
    found = list(rows.filter(cluster__in=by_id))
    for row in found:
        row.cluster = by_id[row.cluster_id]
    return found


def last_seen(record: Decision | FindingRecord, moment: datetime | None = None) -> datetime:
    """The latest time at which it is known to have held."""
    cluster = record.cluster
    return min(record.end or cluster.observed_at or now_of(cluster), moment or FOREVER)


def _oldest_waits(waits: Intervals[PodWait], moment: datetime | None) -> dict[int, datetime]:
    """The start of each decision's oldest wait. A decision's `since` may be of a pod that is already running."""
    return dict(waits.at(moment).values_list("decisions" if moment else "decision").annotate(Min("start")))


def waited_for(decision: Decision) -> timedelta:
    """How long its oldest pod has waited or, once it has ended, the time from its first pod to its end."""
    oldest = {} if decision.end else _oldest_waits(PodWait.objects.filter(decision=decision), None)
    return last_seen(decision) - oldest.get(decision.pk, min(decision.since or decision.start, decision.start))


def pending_at(clusters: Sequence[Cluster], moment: datetime | None = None) -> list[Pending]:
    """The most pods first, then the longest wait."""
    decisions = _in_clusters(Decision.objects.at(moment), clusters)
    counts: dict[int, int] = {}
    if moment is not None:
        counts.update(PodCount.objects.filter(decision__in=decisions).at(moment).values_list("decision_id", "pods"))
    # By cluster, a past moment would scan every wait that ended after it.
    waits = PodWait.objects.filter(decisions__in=decisions) if moment else PodWait.objects.filter(cluster__in=clusters)
    oldest = _oldest_waits(waits, moment)
    alike: dict[object, list[Pending]] = defaultdict(list)
    for decision in decisions:
        waited = last_seen(decision, moment) - oldest.get(decision.pk, decision.start)
        key = decision.cluster_id, decision.namespace, decision.kind, decision.name, decision.cause
        alike[key].append(Pending(decision, counts.get(decision.pk, decision.pods), waited))
    rows = (
        Pending(
            max(parts, key=lambda part: part.pods).decision,
            sum(part.pods for part in parts),
            max(part.waited for part in parts),
        )
        for parts in alike.values()
    )
    return sorted(rows, key=lambda row: (-row.pods, -row.waited, row.decision.name))


def findings_at(clusters: Sequence[Cluster], moment: datetime | None = None) -> list[FindingRecord]:
    """In the order of the causes, which puts the autoscaler's own faults first."""
    found = _in_clusters(FindingRecord.objects.at(moment), clusters)
    return sorted(found, key=lambda finding: (_CAUSE_ORDER.get(finding.cause, 0), finding.subject))


def decisions_in(
    cluster: Cluster,
    span: Span,
    *,
    text: str = "",
    cause: str = "",
    needs_person: bool | None = None,
    ended: bool | None = None,
) -> QuerySet[Decision]:
    """Those that still hold, then the most recently ended.

    `text` is a namespace, part of a name, or `namespace/name`, which matches one workload alone if it can.
    """
    rows = cluster.decisions.overlapping(*span)
    namespace, slash, name = storable(text).rpartition("/")
    order = ["-until", "-start", "-pk"]
    if slash and cluster.decisions.filter(name=name, namespace=namespace).exists():
        rows = rows.filter(name=name, namespace=namespace)
        order.remove("-start")  # It is not in the index by name, which SQLite would then pass over.
    elif slash:
        rows = rows.filter(namespace=namespace.lower(), name__icontains=name)
    elif name:
        rows = rows.filter(Q(name__icontains=name) | Q(namespace__iexact=name))
    if cause:
        rows = rows.filter(cause=storable(cause))
    if needs_person is not None:
        rows = rows.exclude(cause__in=NO_ACTION_CAUSES) if needs_person else rows.filter(cause__in=NO_ACTION_CAUSES)
    if ended is not None:
        rows = rows.filter(until__lt=FOREVER) if ended else rows.filter(until=FOREVER)
    return rows.order_by(*order)


def findings_in(cluster: Cluster, span: Span, *, text: str = "", cause: str = "") -> QuerySet[FindingRecord]:
    """In the same order as decisions. `text` is part of the subject."""
    rows = cluster.findings.overlapping(*span)
    if text:
        rows = rows.filter(subject__icontains=storable(text))
    if cause:
        rows = rows.filter(cause=storable(cause))
    return rows.order_by("-until", "-start", "-pk")


def decision_of(cluster: Cluster, pk: int) -> Decision | None:
    return cluster.decisions.with_detail().filter(pk=pk).first()


def finding_of(cluster: Cluster, pk: int) -> FindingRecord | None:
    return cluster.findings.with_detail().filter(pk=pk).first()


def verdict_history(decision: Decision, each_way: int = 6) -> list[Decision]:
    """The same workload's verdicts just before and after this one, and this one. Oldest first."""
    same = decision.cluster.decisions.filter(name=decision.name, namespace=decision.namespace, kind=decision.kind)
    until = decision.end or FOREVER
    before = same.filter(until__lt=until).order_by("-until")[:each_way]
    after = same.filter(until__gte=until).exclude(pk=decision.pk).order_by("until")[:each_way]
    return sorted([*before, decision, *after], key=lambda row: (row.start, row.pk))


def latest_verdict(decision: Decision) -> Decision | None:
    """For one that has ended: the verdict that its pods have now, or had last, if that is another."""
    waits = decision.waits.exclude(decision=decision).order_by("-until")
    pk = waits.values_list("decision_id", flat=True).first()
    return None if pk is None else decision.cluster.decisions.filter(pk=pk).first()


def with_pods_then(decisions: QuerySet[Decision], moment: datetime) -> QuerySet[Decision]:
    """Gives each `pods_then`, its number of pods at that moment."""
    counts = PodCount.objects.at(moment).filter(decision=OuterRef("pk"))
    return decisions.annotate(pods_then=Subquery(counts.values("pods")[:1]))


def pods_in(cluster: Cluster, span: Span) -> QuerySet[PodWait]:
    return cluster.pod_waits.overlapping(*span)


def pods_of(decision: Decision) -> QuerySet[PodWait]:
    """Those that still wait first."""
    return decision.waits.order_by("-until", "start", "name")


def pod_outcomes(decision: Decision) -> dict[Outcome | None, int]:
    """How many of its pods had each outcome. None counts those that still wait."""
    counts = decision.waits.values_list("outcome").annotate(pods=Count("pk")).order_by("outcome")
    return {Outcome(outcome) if outcome else None: pods for outcome, pods in counts}


def decisions_explained_by(finding: FindingRecord) -> QuerySet[Decision]:
    rows = decisions_in(finding.cluster, Span(finding.start, last_seen(finding)), cause=finding.cause)
    return rows.filter(subject=finding.subject)


def findings_beside(decision: Decision) -> QuerySet[FindingRecord]:
    """Findings about its workload while it was open, such as a slow scale-up."""
    rows = findings_in(decision.cluster, Span(decision.start, last_seen(decision)))
    return rows.filter(subject=f"{decision.namespace}/{decision.name}").exclude(cause=decision.cause)


def verdicts_about(
    cluster: Cluster, subject: str, moment: datetime | None = None, most: int = 5
) -> list[Decision | FindingRecord]:
    """The decisions and findings that need action and have this subject, such as a node group."""
    decisions = cluster.decisions.at(moment).filter(subject=subject).order_by("-pods")
    stuck = summarise(decisions, cluster.findings.at(moment).filter(subject=subject).order_by("start")).stuck
    return [*stuck.workloads[:most], *stuck.findings[:most]]


def causes_ever(clusters: Sequence[Cluster]) -> dict[int, list[Cause]]:
    """For each cluster's id, every cause that needed action. It reads the whole history, so it suits recordings."""
    found: dict[int, set[str]] = defaultdict(set)
    for model in (Decision, FindingRecord):
        rows = model.objects.filter(cluster__in=clusters).exclude(cause__in=NO_ACTION_CAUSES)
        for pk, cause in rows.values_list("cluster_id", "cause").distinct():
            found[pk].add(cause)
    return {cluster.pk: [cause for cause in Cause if cause in found[cluster.pk]] for cluster in clusters}
