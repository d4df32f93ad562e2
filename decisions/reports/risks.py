"""The risks that held in a period."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from decisions.diagnosis.risks import RiskCode
from decisions.diagnosis.words import counted
from decisions.models import Cluster, RiskRecord
from decisions.queries.risks import risk_statuses
from decisions.reports.figures import PeriodReport, RiskLine


def risk_lines(clusters: Sequence[Cluster], since: datetime, until: datetime) -> tuple[RiskLine, ...]:
    """As they were at the period's end: the open ones, then the accepted, then those that had ended."""
    names = {cluster.pk: cluster.name for cluster in clusters}
    lines = [
        RiskLine(
            cluster=names[row.cluster_id],
            risk=row.risk.risk,
            subject=row.subject,
            cause=row.risk.cause,
            summary=row.risk.summary,
            state="ended" if row.end else "accepted" if row.accepted_in else "open",
            reason=row.reason or None,
            start=row.start,
            end=row.end,
        )
        for row in RiskRecord.objects.filter(cluster__in=clusters).overlapping(since, until).rewound(until)
    ]
    states, codes = ("open", "accepted", "ended"), list(RiskCode)
    return tuple(
        sorted(lines, key=lambda one: (states.index(one.state), codes.index(one.risk), one.cluster, one.subject))
    )


def not_fully_checked(clusters: Sequence[Cluster], until: datetime) -> tuple[str, ...]:
    statuses = risk_statuses(clusters, until).values()
    return tuple(
        one.cluster.name for one in statuses if one.state != "checked" or (one.report and one.report.unchecked)
    )


def risk_summary(report: PeriodReport) -> Iterator[str]:
    if still_open := [line for line in report.risks if line.state == "open"]:
        new = sum(line.start >= report.since for line in still_open)
        verb = "was" if len(still_open) == 1 else "were"
        yield f"{counted(len(still_open), 'risk')} {verb} open at the end{f', {new:,} of them new' if new else ''}."
