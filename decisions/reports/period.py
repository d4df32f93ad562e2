"""How a cluster or the fleet did over a period, beside the period before."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from decisions.diagnosis.analysis import FAILED
from decisions.diagnosis.codes import Cause
from decisions.models import Cluster
from decisions.queries.base import Span
from decisions.queries.scheduling import time_to_schedule
from decisions.reports.capacity import group_use, zone_use
from decisions.reports.excess import scale_up_lines
from decisions.reports.figures import ChartSegment, ClusterTotals, IdleCapacity, PeriodReport
from decisions.reports.karpenter import disruption_totals, launch_totals
from decisions.reports.pending import pending_steps, together
from decisions.reports.prices import PriceTable
from decisions.reports.risks import not_fully_checked, risk_lines, risk_summary
from decisions.reports.summary import period_summary
from decisions.reports.totals import ClusterFigures, measure_all, totals_of
from decisions.reports.window import Window, known_sum, summed, thinned

COMPARABLE_SHARE = 0.9


def period_report(cluster: Cluster | None, since: datetime, until: datetime, price_table: PriceTable) -> PeriodReport:
    earlier = since - (until - since)
    clusters = [cluster] if cluster else _fleet(since, until)
    price_table.take_currency(clusters, since, until)
    parts = [measure_all(Window(each, since, until), price_table) for each in clusters]
    # A separate price table, so that the earlier period's unpriced instance types are not listed for this one.
    former_prices = PriceTable(price_table.hourly, price_table.currency, price_table.spot)
    former = [measure_all(Window(each, earlier, since), former_prices) for each in clusters]
    totals, previous = totals_of(parts, price_table), totals_of(former, former_prices)
    seen = [part for part in parts if part.is_observed]
    groups = [group for part in seen for group in group_use(part.window)]
    kinds = {kind for each in clusters for kind in each.autoscaler_kinds.split() or ["cluster-autoscaler"]}
    report = PeriodReport(
        title=f"Period report: {cluster.name if cluster else 'all clusters'}",
        cluster=cluster.name if cluster else None,
        since=since,
        until=until,
        totals=totals,
        time_to_schedule=time_to_schedule(clusters, Span(since, until)),
        previous=previous,
        comparable=bool(parts) and all(part.window.observed_share >= COMPARABLE_SHARE for part in (*parts, *former)),
        observations=tuple(part.window.observation() for part in parts),
        clusters=tuple(
            ClusterTotals(
                cluster=part.window.cluster.name, totals=totals if cluster else totals_of([part], price_table)
            )
            for part in parts
        ),
        pending=_pending(seen, since, until),
        causes=together([part.pending for part in seen]).causes,
        failed_scale_ups=tuple(
            line for part in seen for line in scale_up_lines(part.window, part.scale_ups.filter(outcome__in=FAILED))
        ),
        overshoots=tuple(burst for part in seen for burst in part.overshoots),
        idle=_idle(seen),
        groups=tuple(sorted(groups, key=lambda group: (-(group.hours_at_max or 0), -(group.peak or 0)))),
        zones=tuple(zone for part in seen for zone in zone_use(part.window)),
        autoscaler_kinds=" ".join(sorted(kinds)),
        launches=tuple(total for part in seen for total in launch_totals(part.window, part.scale_ups)),
        disruptions=tuple(total for part in seen for total in disruption_totals(part.window)),
        risks=risk_lines(clusters, since, until),
        risks_unknown=not_fully_checked(clusters, until),
        currency=price_table.currency,
        unpriced=tuple(sorted(price_table.unpriced)),
        unpriced_nodes=len(price_table.unpriced_nodes),
        assumed_on_demand=len(price_table.assumed_on_demand),
        price_sources=tuple(sorted(price_table.sources)),
    )
    return replace(report, summary=(*period_summary(report), *risk_summary(report)))


def _fleet(since: datetime, until: datetime) -> list[Cluster]:
    """The clusters that were watched in the period. One with no data is reported as a gap.

    An import may be a copy of a watched cluster, so imports count only where there is nothing else.
    """
    return [
        cluster
        for cluster in Cluster.objects.filter(kind=Cluster.Kind.LIVE) or Cluster.objects.all()
        if (cluster.is_live and cluster.watched and cluster.created_at <= until)
        or (
            cluster.first_observed_at
            and cluster.observed_at
            and cluster.first_observed_at <= until
            and cluster.observed_at >= since
        )
    ]


def _pending(parts: Sequence[ClusterFigures], since: datetime, until: datetime) -> tuple[ChartSegment, ...]:
    """Of the clusters that were observed at each time."""
    if len(parts) == 1:
        return thinned(pending_steps(parts[0].window, parts[0].pending), since, until)
    steps = [step for part in parts for step in pending_steps(part.window, part.pending)]
    pods = summed(steps)
    watching = summed((start, end, 1) for start, end, _ in steps)
    merged = (
        (start, end, value)
        for (start, end, value), (_, _, clusters) in zip(pods, watching, strict=True)
        if clusters and end
    )
    return thinned(merged, since, until)


def _idle(parts: Sequence[ClusterFigures]) -> tuple[IdleCapacity, ...]:
    by_cause: dict[Cause, list[IdleCapacity]] = defaultdict(list)
    for part in parts:
        for entry in part.idle or ():
            by_cause[entry.cause].append(entry)
    merged = (
        IdleCapacity(
            cause=cause,
            node_hours=sum(entry.node_hours for entry in entries),
            core_hours=known_sum(entry.core_hours for entry in entries),
            gib_hours=known_sum(entry.gib_hours for entry in entries),
            cost=known_sum(entry.cost for entry in entries),
        )
        for cause, entries in by_cause.items()
    )
    return tuple(sorted(merged, key=lambda entry: (-(entry.core_hours or 0), entry.cause)))
