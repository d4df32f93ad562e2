"""The headline figures, which both kinds of report share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from decisions.diagnosis.analysis import FAILED
from decisions.diagnosis.frame import Source
from decisions.models import Decision, ScaleUpEvent
from decisions.queries.base import covered
from decisions.queries.columns import plain_rows
from decisions.reports.capacity import idle_capacity, imbalance_hours
from decisions.reports.excess import overshoots
from decisions.reports.figures import IdleCapacity, Overshoot, Totals
from decisions.reports.pending import PendingTotals, pending_in, together
from decisions.reports.prices import PriceTable
from decisions.reports.window import Window, known_sum


@dataclass
class ClusterFigures:
    """Of one cluster in one range."""

    window: Window
    pending: PendingTotals
    scale_ups: QuerySet[ScaleUpEvent]
    outcomes: Counter[str]
    unjudged: int
    overshoots: tuple[Overshoot, ...]
    has_scale_up_source: bool
    """Whether a scale-up would have been noticed."""
    is_observed: bool
    """Whether enough was observed to give figures."""
    idle: Sequence[IdleCapacity] | None = None
    imbalance_hours: float | None = None


def measure(
    window: Window,
    price_table: PriceTable,
    decisions: QuerySet[Decision] | None,
    scale_ups: QuerySet[ScaleUpEvent],
    shared_waits: Sequence[int] = (),
) -> ClusterFigures:
    inside = scale_ups.filter(at__range=(window.since, window.until))
    rows = list(plain_rows(inside, "outcome", "burst_needed"))
    return ClusterFigures(
        window,
        pending_in(window, decisions, shared_waits),
        inside,
        Counter(outcome for outcome, _ in rows),
        sum(1 for _, needed in rows if needed is None),
        overshoots(window, price_table, scale_ups),
        has_scale_up_source=any(
            covered(window.cluster, window.since, window.until, source) for source in (Source.LOG, Source.EVENTS)
        ),
        is_observed=bool(window.observed),
    )


def measure_all(window: Window, price_table: PriceTable) -> ClusterFigures:
    # An event at the very end belongs to the next period, if there is one yet.
    last = window.cluster.observed_at
    later = {"at": window.until} if last and last > window.until else {}
    # With nothing observed there are no figures, so no pod is read.
    decisions = None if window.observed_seconds else Decision.objects.none()
    measures = measure(window, price_table, decisions, window.cluster.scale_ups.exclude(**later))
    measures.idle, measures.imbalance_hours = idle_capacity(window, price_table), imbalance_hours(window)
    # Rates over a single moment would all be 0.
    measures.is_observed = window.observed_seconds > 0
    return measures


def totals_of(everyone: Sequence[ClusterFigures], price_table: PriceTable) -> Totals:
    share = sum(part.window.observed_share for part in everyone) / max(1, len(everyone))
    parts = [part for part in everyone if part.is_observed]
    if not parts:
        return Totals(observed_share=0)
    pending = together([part.pending for part in parts])
    causes = pending.causes
    bursts = [burst for part in parts for burst in part.overshoots]
    idle = [entry for part in parts for entry in part.idle or ()]
    has_idle = parts[0].idle is not None
    scale_ups, unjudged = sum(part.outcomes.total() for part in parts), sum(part.unjudged for part in parts)
    is_known = bool(scale_ups) or any(part.has_scale_up_source for part in parts)
    excess_is_known = bool(bursts) or (is_known and (not unjudged or unjudged < scale_ups))
    new = (burst for burst in bursts if burst.at >= parts[0].window.since)
    return Totals(
        observed_share=share,
        waits=pending.waits(),
        pod_minutes=sum(cause.pod_minutes for cause in causes),
        stuck_pod_minutes=sum(cause.pod_minutes for cause in causes if cause.needs_action),
        unseen_pod_minutes=pending.unseen_minutes,
        scale_ups=scale_ups if is_known else None,
        failed_scale_ups=sum(part.outcomes[outcome] for part in parts for outcome in FAILED) if is_known else None,
        unjudged_scale_ups=unjudged,
        excess_nodes=sum(burst.requested - burst.needed for burst in new) if excess_is_known else None,
        excess_node_hours=known_sum(burst.node_hours for burst in bursts) if excess_is_known else None,
        excess_cost=known_sum(burst.cost for burst in bursts) if price_table.currency and excess_is_known else None,
        idle_core_hours=known_sum(entry.core_hours for entry in idle) if has_idle else None,
        idle_cost=known_sum(entry.cost for entry in idle) if has_idle and price_table.currency else None,
        zone_imbalance_hours=known_sum(part.imbalance_hours for part in parts),
    )
