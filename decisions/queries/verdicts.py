"""Decisions and findings: those that hold at a moment, those of a time range, and the history of one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from django.db.models import BigIntegerField, Case, Count, Exists, F, Min, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.summary import NO_ACTION_CAUSES, summarise
from decisions.models import Cluster, Decision, FindingRecord, Outcome, PodCount, PodWait, WaitVerdict
from decisions.models.base import FOREVER, Intervals
from decisions.models.fields import MicrosField
from decisions.models.text import storable
from decisions.models.verdicts import PodWaits, workload_of
from decisions.queries.base import Span, now_of
from decisions.terms import ANY_NAME

_CAUSE_ORDER = {cause.value: place for place, cause in enumerate(Cause)}
_KEPT_IN_POD_NAME = 50
"""Kubernetes cuts a long workload's name to make its pods' names, but not to less than this."""
_Verdict = TypeVar("_Verdict", Decision, FindingRecord)


class Pending(NamedTuple):
    """One workload's pods under one cause."""

    decision: Decision
    """The one with the most pods, if several differ only in subject."""
    pods: int
    waited: timedelta
    """By the oldest pod, up to the moment or else the last collection."""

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
    latest = min(moment, now_of(cluster)) if moment else cluster.observed_at or now_of(cluster)
    return min(record.end or FOREVER, latest)


def _still_waiting(moment: datetime) -> Q:
    """As far as was known at that moment."""
    return Q(until__gt=moment) | Q(end_recorded_at__gt=moment)


def _waits_under(decisions: Iterable[Decision], moment: datetime) -> PodWaits:
    """Those that had been given one of these verdicts by that moment."""
    return PodWait.objects.having(Q(decision__in=decisions, recorded_at__lte=moment))


def _oldest_waits(decisions: Sequence[Decision], moment: datetime | None) -> dict[int, datetime]:
    """The start of each decision's oldest wait. A decision's `since` may be of a pod that is already running."""
    if moment is None:
        waits = PodWait.objects.filter(cluster__in={decision.cluster_id for decision in decisions}).current()
        return dict(waits.values_list("decision").annotate(Min("start")))
    given = _waits_under(decisions, moment).filter(_still_waiting(moment)).each_verdict().filter(given_at__lte=moment)
    later = WaitVerdict.objects.filter(podwait=OuterRef("pk"), recorded_at__gt=OuterRef("given_at"))
    own = [decision.pk for decision in decisions if not decision.shape]
    given = given.filter(Q(verdict__in=own) | ~Exists(later.filter(recorded_at__lte=moment)))
    return dict(given.values_list("verdict").annotate(Min("start")))


def waited_for(decision: Decision, moment: datetime | None = None) -> timedelta:
    """How long its oldest pod has waited or, once it has ended, the time from its first pod to its end."""
    oldest = {} if decision.end else _oldest_waits([decision], moment)
    return last_seen(decision, moment) - oldest.get(decision.pk, min(decision.since or decision.start, decision.start))


def pending_at(clusters: Sequence[Cluster], moment: datetime | None = None) -> list[Pending]:
    """The most pods first, then the longest wait."""
    decisions = sorted(_in_clusters(Decision.objects.at(moment), clusters), key=lambda row: row.pk)
    counts: dict[int, int] = {}
    if moment is not None:
        counts.update(PodCount.objects.filter(decision__in=decisions).at(moment).values_list("decision_id", "pods"))
    oldest = _oldest_waits(decisions, moment)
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
    return sorted(rows, key=lambda row: (-row.pods, -row.waited, row.decision.name, row.decision.pk))


def findings_at(clusters: Sequence[Cluster], moment: datetime | None = None) -> list[FindingRecord]:
    """In the order of the causes, which puts the autoscaler's own faults first."""
    found = _in_clusters(FindingRecord.objects.at(moment), clusters)
    return sorted(found, key=lambda finding: (_CAUSE_ORDER.get(finding.cause, 0), finding.subject))


def shared_waits_of(cluster: Cluster, workloads: Iterable[tuple[str, str]]) -> list[int]:
    """The ids of the waits that one-off workloads had under shared decisions. An empty namespace means any."""
    if not cluster.decisions.shared().exists():
        return []
    found: set[int] = set()
    for namespace, name in workloads:
        start = name[:_KEPT_IN_POD_NAME]
        pods = cluster.pod_waits.filter(
            name__range=(start, start + "z" * 8), **{"namespace": namespace} if namespace else {}
        )
        given = pods.each_verdict()
        nameless = Decision.objects.filter(pk__in=given.values("verdict"), name=ANY_NAME)
        kinds = dict(nameless.values_list("pk", "kind"))
        for pk, verdict, pod, stored in given.values_list("pk", "verdict", "name", "workload") if kinds else ():
            if verdict in kinds and workload_of(kinds[verdict], pod, stored) == name:
                found.add(pk)
    return sorted(found)


def holding(waits: Sequence[int]) -> Q:
    """Matches the decisions that have held those waits."""
    given = PodWait.objects.filter(pk__in=waits).each_verdict()
    return Q(pk__in=list(given.values_list("verdict", flat=True))) if waits else Q()


def decisions_in(
    cluster: Cluster,
    span: Span,
    *,
    text: str = "",
    cause: str = "",
    needs_action: bool | None = None,
    ended: bool | None = None,
    moment: datetime | None = None,
) -> Intervals[Decision]:
    """Those that still hold, then the most recently ended.

    `text` is a namespace, part of a name, or `namespace/name`, which matches one workload alone if it can.
    """
    rows = cluster.decisions.overlapping(*span).known_at(moment)
    namespace, slash, name = storable(text).rpartition("/")
    order = ["-until", "-start", "-pk"]
    shared = holding(shared_waits_of(cluster, [(namespace, name)] if name else []))
    if slash and shared:
        rows = rows.filter(Q(name=name, namespace=namespace) | shared)
    elif slash and cluster.decisions.filter(name=name, namespace=namespace).exists():
        rows = rows.filter(name=name, namespace=namespace)
        order.remove("-start")  # It is not in the index by name, which SQLite would then pass over.
    elif slash:
        rows = rows.filter(namespace=namespace.lower(), name__icontains=name)
    elif name:
        rows = rows.filter(Q(name__icontains=name) | Q(namespace__iexact=name) | shared)
    if cause:
        rows = rows.filter(cause=storable(cause))
    if needs_action is not None:
        rows = rows.exclude(cause__in=NO_ACTION_CAUSES) if needs_action else rows.filter(cause__in=NO_ACTION_CAUSES)
    if ended is not None:
        rows = rows.filter(until__lte=moment or now_of(cluster)) if ended else rows.at(moment)
    return rows.order_by(*order)


def findings_in(
    cluster: Cluster, span: Span, *, text: str = "", cause: str = "", moment: datetime | None = None
) -> Intervals[FindingRecord]:
    """In the same order as decisions. `text` is part of the subject."""
    rows = cluster.findings.overlapping(*span).known_at(moment)
    if text:
        rows = rows.filter(subject__icontains=storable(text))
    if cause:
        rows = rows.filter(cause=storable(cause))
    return rows.order_by("-until", "-start", "-pk")


def open_and_ended(rows: Intervals[_Verdict], moment: datetime | None) -> tuple[list[_Verdict], Intervals[_Verdict]]:
    """Splits off those that held at a past moment, so that their order does not depend on when they ended."""
    if moment is None:
        return [], rows
    # A shared decision that had ended then, and was resumed later, comes after those that held.
    unended = rows.filter(until__gt=moment).known_at(moment)
    held = sorted(unended, key=lambda row: (row.end is None, row.start, row.pk), reverse=True)
    return held, rows.filter(until__lte=moment)


def decision_of(cluster: Cluster, pk: int, moment: datetime | None = None) -> Decision | None:
    return cluster.decisions.with_detail().known_at(moment).filter(pk=pk).first()


def finding_of(cluster: Cluster, pk: int, moment: datetime | None = None) -> FindingRecord | None:
    return cluster.findings.with_detail().known_at(moment).filter(pk=pk).first()


def verdict_history(decision: Decision, moment: datetime | None = None, each_way: int = 6) -> list[Decision]:
    """The same workload's verdicts just before and after this one, and this one. Oldest first."""
    same = decision.cluster.decisions.filter(name=decision.name, namespace=decision.namespace, kind=decision.kind)
    if decision.name == ANY_NAME:
        return [decision]
    same = same.known_at(moment)
    until = decision.end or (moment + timedelta.resolution if moment else FOREVER)
    before = same.filter(until__lt=until).order_by("-until")[:each_way]
    after = same.filter(until__gte=until).exclude(pk=decision.pk).order_by("until")[:each_way]
    return sorted([*before, decision, *after], key=lambda row: (row.start, row.pk))


def latest_verdict(decision: Decision, moment: datetime | None = None) -> Decision | None:
    """For one that has ended: the verdict that its pods have now, or had last, if that is another."""
    if decision.shape:
        return None
    changed = PodWait.objects.filter(verdicts__decision=decision)
    if moment is None:
        pk = changed.exclude(decision=decision).order_by("-until").values_list("decision_id", flat=True).first()
    else:
        given = WaitVerdict.objects.filter(podwait__in=changed, recorded_at__lte=moment)
        given = given.filter(decision__until__gt=decision.until)
        given = given.filter(decision__start__lte=moment).order_by("-decision__start", "-decision_id")
        pk = given.values_list("decision_id", flat=True).first()
    return None if pk is None else decision.cluster.decisions.known_at(moment).filter(pk=pk).first()


def wait_under(decision: Decision, pk: int, moment: datetime | None = None) -> tuple[PodWait, list[Decision]] | None:
    """One pod of a shared decision, with each verdict that the pod has had."""
    wait = pods_of(decision, moment).filter(pk=pk).first()
    if wait is None:
        return None
    links = wait.verdicts.filter(recorded_at__lte=moment or FOREVER).order_by("pk")
    given = list(links.values_list("decision", flat=True)) or [wait.decision_id]
    by_id = decision.cluster.decisions.filter(pk__in=given).rewound(moment).in_bulk()
    return wait, [by_id[verdict] for verdict in given]


def with_pods_then(decisions: QuerySet[Decision], moment: datetime) -> QuerySet[Decision]:
    """Gives each `pods_then`, its number of pods at that moment."""
    counts = PodCount.objects.at(moment).filter(decision=OuterRef("pk"))
    return decisions.annotate(pods_then=Subquery(counts.values("pods")[:1]))


def pods_in(cluster: Cluster, span: Span) -> QuerySet[PodWait]:
    return cluster.pod_waits.overlapping(*span)


def pods_at(cluster: Cluster, moment: datetime) -> QuerySet[PodWait]:
    """Those that were known to wait at that moment. Each has `decision_then`, the id of its verdict."""
    decisions = cluster.decisions.at(moment)
    given = WaitVerdict.objects.filter(podwait=OuterRef("pk"), decision__in=decisions, recorded_at__lte=moment)
    waits = _waits_under(decisions, moment).filter(_still_waiting(moment)).rewound(moment)
    latest = Subquery(given.order_by("-pk").values("decision")[:1])
    return waits.annotate(decision_then=Coalesce(latest, "decision", output_field=BigIntegerField()))


def pods_of(decision: Decision, moment: datetime | None = None) -> QuerySet[PodWait]:
    """Those that still wait first."""
    if moment is None:
        return decision.waits.order_by("-until", "start", "name")
    until = Case(When(_still_waiting(moment), then=Value(FOREVER, MicrosField())), default=F("until"))
    return _waits_under([decision], moment).rewound(moment).order_by(until.desc(), "start", "name")


def pod_outcomes(decision: Decision, moment: datetime | None = None) -> dict[Outcome | None, int]:
    """How many of its pods had each outcome. None counts those that still wait."""
    known = Case(When(_still_waiting(moment), then=Value("")), default=F("outcome")) if moment else F("outcome")
    waits = pods_of(decision, moment).annotate(known=known)
    counts = waits.values_list("known").annotate(pods=Count("pk")).order_by("known")
    return {Outcome(outcome) if outcome else None: pods for outcome, pods in counts}


def decisions_explained_by(finding: FindingRecord, moment: datetime | None = None) -> Intervals[Decision]:
    rows = decisions_in(
        finding.cluster, Span(finding.start, last_seen(finding, moment)), cause=finding.cause, moment=moment
    )
    return rows.filter(subject=finding.subject)


def findings_beside(decision: Decision, moment: datetime | None = None) -> QuerySet[FindingRecord]:
    """Findings about its workload while it was open, such as a slow scale-up."""
    rows = findings_in(decision.cluster, Span(decision.start, last_seen(decision, moment)), moment=moment).order_by(
        "-start", "-pk"
    )
    return rows.filter(subject=f"{decision.namespace}/{decision.name}").exclude(cause=decision.cause)


def verdicts_about(
    cluster: Cluster, subject: str, moment: datetime | None = None, most: int = 5
) -> list[Decision | FindingRecord]:
    """The decisions and findings that need action and have this subject, such as a node group."""
    decisions = cluster.decisions.at(moment).filter(subject=subject)
    stuck = summarise(
        sorted(decisions, key=lambda row: (-row.pods, row.pk)),
        cluster.findings.at(moment).filter(subject=subject).order_by("start", "pk"),
    ).stuck
    return [*stuck.workloads[:most], *stuck.findings[:most]]


def causes_ever(clusters: Sequence[Cluster]) -> dict[int, list[Cause]]:
    """For each cluster's id, every cause that needed action. It reads the whole history, so it suits recordings."""
    found: dict[int, set[str]] = defaultdict(set)
    for model in (Decision, FindingRecord):
        rows = model.objects.filter(cluster__in=clusters).exclude(cause__in=NO_ACTION_CAUSES)
        for pk, cause in rows.values_list("cluster_id", "cause").distinct():
            found[pk].add(cause)
    return {cluster.pk: [cause for cause in Cause if cause in found[cluster.pk]] for cluster in clusters}
