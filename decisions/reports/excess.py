"""Scale-ups, and the node-hours that over-provisioning cost."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import Prefetch, QuerySet

from decisions.models import GroupSize, ScaleUpEvent, ScaleUpShare
from decisions.queries.scaling import oversized_bursts
from decisions.reports.figures import Overshoot, ScaleUpLine
from decisions.reports.prices import PURCHASE_COLUMNS, PriceTable, Purchase
from decisions.reports.window import HOUR, Window, known_sum, summed

LONGEST = timedelta(days=1)
"""Nodes that outlast this are in use, or are idle capacity with a blocker of its own."""
_ARRIVAL = timedelta(minutes=20)
"""A little more than the autoscaler waits for a node by default."""


def with_shares(events: QuerySet[ScaleUpEvent]) -> QuerySet[ScaleUpEvent]:
    shares = ScaleUpShare.objects.select_related("group").defer("group__detail").order_by("pk")
    return events.prefetch_related(Prefetch("shares", shares)).order_by("at", "pk")


def scale_up_lines(window: Window, events: QuerySet[ScaleUpEvent]) -> tuple[ScaleUpLine, ...]:
    return tuple(
        ScaleUpLine(
            cluster=window.cluster.name,
            id=event.pk,
            at=event.at,
            plan={share.group.name: share.nodes for share in event.shares.all()},
            requested=event.requested,
            rerun=event.rerun,
            needed=event.needed,
            outcome=event.outcome,
            finished_at=event.finished_at,
            summary=event.summary,
        )
        for event in with_shares(events)
    )


def overshoots(window: Window, price_table: PriceTable, events: QuerySet[ScaleUpEvent]) -> tuple[Overshoot, ...]:
    """The over-provisioned bursts of these scale-ups that began in the range, or whose nodes lasted into it."""
    recent = events.filter(at__gte=window.since - LONGEST, at__lte=window.until)
    judged = oversized_bursts(recent.order_by("at", "pk").values_list("burst", "burst_requested", "burst_needed"))
    if not judged:
        return ()
    bursts: dict[str, list[ScaleUpEvent]] = defaultdict(list)
    for event in with_shares(window.cluster.scale_ups.filter(burst__in=judged)):
        bursts[event.burst].append(event)
    history = _History(window, [event for burst in bursts.values() for event in burst])
    found = (_overshoot(window, price_table, history, burst, *judged[key]) for key, burst in bursts.items())
    return tuple(overshoot for overshoot in found if overshoot.at >= window.since or overshoot.node_hours)


class _History:
    """The sizes and scale-ups of some scale-ups' groups, read once."""

    def __init__(self, window: Window, events: Sequence[ScaleUpEvent]) -> None:
        groups = {share.group_id for event in events for share in event.shares.all()}
        since = min(event.at for event in events)
        self._sizes: dict[int, list[tuple[datetime, datetime | None, int | None]]] = defaultdict(list)
        sizes = GroupSize.objects.filter(group__in=groups).overlapping(since, window.until).order_by("start")
        for group, start, end, nodes in sizes.values_list("group", "start", "end", "registered"):
            self._sizes[group].append((start, end, nodes))
        self._scale_ups: dict[int, list[datetime]] = defaultdict(list)
        shares = ScaleUpShare.objects.filter(group__in=groups, at__range=(since, window.until)).order_by("at")
        for group, at in shares.values_list("group", "at"):
            self._scale_ups[group].append(at)
        self._stays = window.cluster.node_stays.overlapping(since, window.until).filter(node__group__in=groups)

    @cached_property
    def _purchases(self) -> dict[int, list[tuple[datetime, datetime | None, Purchase]]]:
        found = defaultdict(list)
        rows = self._stays.values_list("node__group", "node__start", "node__end", *PURCHASE_COLUMNS).distinct()
        for group, start, end, *bought in rows:
            found[group].append((start, end, Purchase(*bought)))
        return found

    def purchases(self, group: int, since: datetime, until: datetime) -> list[Purchase]:
        """The group's nodes of that time."""
        return [
            one for start, end, one in self._purchases.get(group, ()) if start <= until and (not end or end > since)
        ]

    def nodes(
        self, group: int, since: datetime, until: datetime
    ) -> Iterator[tuple[datetime, datetime | None, int | None]]:
        sizes = self._sizes[group]
        first, last = (bisect_right(sizes, moment, key=lambda size: size[0]) for moment in (since, until))
        return (
            (max(start, since), end, nodes)
            for start, end, nodes in sizes[max(0, first - 1) : last]
            if not end or end > since
        )

    def next_scale_up(self, groups: Iterable[int], after: datetime) -> datetime | None:
        later = (self._scale_ups[group][bisect_right(self._scale_ups[group], after) :][:1] for group in groups)
        return min((at for first in later for at in first), default=None)


def _overshoot(
    window: Window,
    price_table: PriceTable,
    history: _History,
    burst: Sequence[ScaleUpEvent],
    requested: int,
    needed: int,
) -> Overshoot:
    shares = [share for event in burst for share in event.shares.all()]
    before = {share.group_id: share.before for share in reversed(shares)}
    start, last = burst[0].at, burst[-1].at
    stop = min(filter(None, (history.next_scale_up(before, last), start + LONGEST)))
    hours, until = None, None
    if None not in before.values():
        enough = sum(filter(None, before.values())) + needed
        totals = _totals(history, list(before), start, stop)
        hours, until = _count(window, totals, enough, requested - needed, last + _ARRIVAL, stop)
    planned = sum(share.nodes for share in shares)
    costs = []
    for share in shares if planned and price_table.currency else ():
        hourly = _mean_price(price_table, share, history.purchases(share.group_id, start, until or stop))
        costs.append(None if hourly is None else hourly * (hours or 0) * share.nodes / planned)
    return Overshoot(
        cluster=window.cluster.name,
        scale_up=burst[0].pk,
        at=start,
        workloads=tuple(sorted({name for event in burst for name in event.workloads})),
        requested=requested,
        needed=needed,
        node_hours=hours,
        cost=known_sum(costs) if hours is not None and planned else None,
        until=until,
    )


def _mean_price(price_table: PriceTable, share: ScaleUpShare, bought: Sequence[Purchase]) -> float | None:
    """A group may mix types, and spot with on-demand."""
    prices = map(price_table.price, bought or [Purchase(None, share.group.instance_type)])
    known = [price for price in prices if price is not None]
    return sum(known) / len(known) if known else None


def _totals(
    history: _History, groups: Sequence[int], since: datetime, until: datetime
) -> list[tuple[datetime, datetime | None, int]]:
    """The groups' total nodes, for the times at which every group's count is known."""
    sizes = [size for group in groups for size in history.nodes(group, since, until)]
    nodes = summed((start, end, count or 0) for start, end, count in sizes)
    known = summed((start, end, 0 if count is None else 1) for start, end, count in sizes)
    return [total for total, (_, _, seen) in zip(nodes, known, strict=True) if seen == len(groups)]


def _count(
    window: Window,
    totals: Sequence[tuple[datetime, datetime | None, int]],
    enough: int,
    most: int,
    arrived: datetime,
    stop: datetime,
) -> tuple[float | None, datetime | None]:
    """Once the nodes have arrived the excess can only shrink: later growth has another reason."""
    hours = None
    for start, end, nodes in totals:
        excess = min(nodes - enough, most)
        if excess <= 0 and hours is not None:
            return hours, start
        if excess > 0:
            hours = (hours or 0) + excess * window.seen(start, min(end or stop, stop)) / HOUR
            most = excess if end is None or end > arrived else most
    return hours, stop if hours is not None and stop <= window.until else None
