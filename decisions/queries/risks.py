"""A cluster's risks, and how far the list can be trusted. A `moment` of None is now."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal

from django.db.models import Count, F, Q, QuerySet

from decisions.diagnosis.risks import RiskReport
from decisions.models import Cluster, RiskAcceptance, RiskCheck, RiskRecord
from decisions.queries.base import now_of
from decisions.queries.clusters import seen_at

CheckState = Literal["checked", "outdated", "unchecked"]
_TIME_FOR_A_CHECK = timedelta(minutes=10)


@dataclass(frozen=True)
class RiskStatus:
    cluster: Cluster
    check: RiskCheck | None
    moment: datetime | None = None

    @property
    def report(self) -> RiskReport | None:
        """Without its risks. None until a check has succeeded."""
        return self.check.report if self.check else None

    @property
    def error(self) -> str:
        return self.check.error if self.check else ""

    @property
    def checked_at(self) -> datetime | None:
        """The time of the snapshot behind the list. For the past, it is kept only where checks were failing."""
        if self.check and self.check.error:
            return self.check.list_from
        latest = self.cluster.risks_checked_at if self.check else None
        return None if latest and self.moment and latest > self.moment else latest

    @property
    def age(self) -> timedelta | None:
        return (self.moment or now_of(self.cluster)) - self.checked_at if self.checked_at else None

    @cached_property
    def state(self) -> CheckState:
        if self.report is None:
            return "unchecked"
        if self.age is None:
            return "checked" if seen_at([self.cluster], self.moment) else "outdated"
        is_late = self.cluster.is_live and self.age > self.cluster.between_risk_checks + _TIME_FOR_A_CHECK
        return "outdated" if self.error or is_late else "checked"


def risk_statuses(clusters: Sequence[Cluster], moment: datetime | None = None) -> dict[int, RiskStatus]:
    checks = {check.cluster_id: check for check in RiskCheck.objects.filter(cluster__in=clusters).at(moment)}
    return {cluster.pk: RiskStatus(cluster, checks.get(cluster.pk), moment) for cluster in clusters}


def risks_at(cluster: Cluster, moment: datetime | None = None) -> tuple[RiskStatus, list[RiskRecord]]:
    """The worst first, and the accepted ones last."""
    status = risk_statuses([cluster], moment)[cluster.pk]
    places = {pk: place for place, pk in enumerate(status.check.order if status.check else ())}
    rows = cluster.risks.at(moment)
    return status, sorted(rows, key=lambda row: (bool(row.accepted_in), places.get(row.pk, len(places))))


def risk_counts(clusters: Sequence[Cluster]) -> dict[int, Counter[tuple[str, bool]]]:
    """For each cluster's id, by code and whether they are accepted."""
    counts: dict[int, Counter[tuple[str, bool]]] = defaultdict(Counter)
    rows = RiskRecord.objects.filter(cluster__in=clusters).current().values_list("cluster", "code", "accepted_in")
    for pk, code, accepted_in, count in rows.annotate(count=Count("pk")):
        counts[pk][code, bool(accepted_in)] += count
    return counts


def acceptances_for(cluster: Cluster) -> QuerySet[RiskAcceptance]:
    """In the order in which they apply: the file's, then the page's."""
    rows = RiskAcceptance.objects.filter(Q(cluster=cluster) | Q(cluster=None, cluster_name__in=("", cluster.name)))
    return rows.order_by(F("cluster").asc(nulls_first=True), "pk")
