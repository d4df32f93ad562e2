"""A request for a report, as the command, the page and the API all take it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Max, Min
from django.utils import timezone

from decisions.cluster.errors import InputError
from decisions.cluster.garbage import without_collection
from decisions.models import Cluster
from decisions.queries.base import Span, now_of
from decisions.queries.clusters import cluster_named, whole_history
from decisions.queries.times import When, resolve
from decisions.reports import scope
from decisions.reports.figures import IncidentReport, PeriodReport
from decisions.reports.incident import incident_report
from decisions.reports.period import period_report
from decisions.reports.prices import PriceTable
from decisions.reports.words import moment

LONGEST = timedelta(days=400)
_USUAL_PERIOD, _USUAL_INCIDENT = timedelta(days=7), timedelta(hours=6)


@dataclass(frozen=True, kw_only=True)
class ReportRequest:
    cluster: str | None = None
    since: When | None = None
    until: When | None = None
    workload: str | None = None
    decision: int | None = None
    scale_up: int | None = None

    @property
    def subjects(self) -> int:
        return sum(1 for subject in (self.workload, self.decision, self.scale_up) if subject is not None)


@dataclass(frozen=True)
class BuiltReport:
    """A report, and the records behind it."""

    report: IncidentReport | PeriodReport
    scopes: list[scope.Scope]


def build_report(kind: str, request: ReportRequest, price_table: PriceTable) -> BuiltReport:
    if any(pk is not None and not 0 < pk < 2**63 for pk in (request.decision, request.scale_up)):
        raise InputError("A decision's or scale-up's id is the number in its page's address.")
    return _period(request, price_table) if kind == "period" else _incident(request, price_table)


def _period(request: ReportRequest, price_table: PriceTable) -> BuiltReport:
    if request.subjects:
        raise InputError(
            "A period report is about a cluster or the fleet. For a workload or scale-up, ask for an incident report."
        )
    cluster = _cluster(request.cluster) if request.cluster else None
    since, until = _range(request, cluster, _USUAL_PERIOD)
    with without_collection():
        report = period_report(cluster, since, until, price_table)
    clusters = Cluster.objects.filter(name__in=[observation.cluster for observation in report.observations])
    return BuiltReport(report, [scope.time_range(each, since, until) for each in clusters])


def _incident(request: ReportRequest, price_table: PriceTable) -> BuiltReport:
    about = _scope(request)
    return BuiltReport(incident_report(about, price_table), [about])


def _scope(request: ReportRequest) -> scope.Scope:
    if not request.cluster:
        raise InputError("An incident report needs a cluster.")
    if request.subjects > 1:
        raise InputError("Give only one of a workload, a decision and a scale-up.")
    cluster = _cluster(request.cluster)
    if request.workload is not None and request.since is None:
        return scope.latest_of_workload(cluster, request.workload, _until(request, now_of(cluster)))
    if request.workload is not None:
        return scope.workload(cluster, request.workload, *_range(request, cluster, _USUAL_INCIDENT))
    if request.subjects and (request.since is not None or request.until is not None):
        raise InputError("A decision or a scale-up has its own time range. Leave out since and until.")
    if request.decision is not None:
        return scope.decision(cluster, request.decision)
    if request.scale_up is not None:
        return scope.scale_up(cluster, request.scale_up)
    since, until = _range(request, cluster, _USUAL_INCIDENT)
    if request.since is None and not cluster.is_live:
        since = min(since, cluster.pod_waits.aggregate(first=Min("start", default=since))["first"])
    return scope.time_range(cluster, since, until)


def _cluster(name: str) -> Cluster:
    if cluster := cluster_named(name):
        return cluster
    names = ", ".join(Cluster.objects.values_list("name", flat=True)[:10])
    raise InputError(
        f"There is no cluster named {name[:100]!r}. " + (f"Some are: {names}." if names else "None is stored.")
    )


def _until(request: ReportRequest, now: datetime) -> datetime:
    return now if request.until is None else min(resolve(request.until, now), now)


def _range(request: ReportRequest, cluster: Cluster | None, usual: timedelta) -> tuple[datetime, datetime]:
    recorded = _recorded(cluster)
    now = now_of(cluster) if cluster else timezone.now()
    if recorded:
        now = recorded.end
    until = _until(request, now)
    if request.since is None:
        return (recorded.start if recorded and recorded.start <= until else until - usual), until
    since = resolve(request.since, now)
    if since > now:
        raise InputError(f"The range starts after the history ends, at {moment(now)} UTC.")
    if since >= until and until < now:
        raise InputError("The range must start before it ends.")
    if until - since > LONGEST:
        raise InputError(f"A report covers at most {LONGEST.days} days.")
    return since, until


def _recorded(cluster: Cluster | None) -> Span | None:
    """The history of an imported cluster, or of a fleet that has no other kind."""
    if cluster:
        return None if cluster.is_live else whole_history(cluster)
    if Cluster.objects.filter(kind=Cluster.Kind.LIVE).exists():
        return None
    first, last = Cluster.objects.aggregate(Min("first_observed_at"), Max("observed_at")).values()
    return Span(max(first, last - LONGEST), last) if first and last else None
