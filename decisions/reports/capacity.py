"""Idle capacity, and how full groups and zones were."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Case, F, OuterRef, Subquery, When
from django.db.models.functions import Coalesce

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.pool_use import pool_use
from decisions.models import GroupSize
from decisions.queries.columns import Micros, plain_rows
from decisions.reports.figures import GroupUse, IdleCapacity, ZoneUse
from decisions.reports.prices import PURCHASE_COLUMNS, PriceTable, Purchase
from decisions.reports.window import HOUR, Window, summed

_CORE, _GIB = 1000, 2**30
_SIZE = Coalesce("target", "registered")
_TIMES = (Micros("start"), Micros("end"))


def idle_capacity(window: Window, price_table: PriceTable) -> list[IdleCapacity]:
    """Free capacity on nodes that are in use is not waste, since none of them could be removed."""
    totals = window.cluster.blockers.overlapping(window.since, window.until).exclude(cause=Cause.UTILIZATION_HIGH)
    intervals = defaultdict(list)
    for cause, start, end, nodes, cpu, memory in plain_rows(
        totals, "cause", *_TIMES, "nodes", "idle_cpu", "idle_memory"
    ):
        intervals[cause].append((window.seen_between(start, end) / HOUR, nodes, cpu, memory))
    costs = _idle_costs(window, price_table, list(intervals)) if price_table.currency else {}
    idle = []
    for cause, rows in intervals.items():
        hours, *amounts = zip(*rows, strict=True)
        nodes, cpu, memory = (_amount_hours(column, hours) for column in amounts)
        idle.append(
            IdleCapacity(
                cause=Cause(cause),
                node_hours=nodes or 0,
                core_hours=cpu and cpu / _CORE,
                gib_hours=memory and memory / _GIB,
                cost=costs.get(cause),
            )
        )
    return idle


def _amount_hours(amounts: Sequence[int | None], hours: Sequence[float]) -> float | None:
    known = [amount * length for amount, length in zip(amounts, hours, strict=True) if amount is not None]
    return sum(known) if known else None


def _idle_costs(window: Window, price_table: PriceTable, causes: list[str]) -> dict[str, float]:
    stays = window.cluster.node_stays.overlapping(window.since, window.until).filter(cause__in=causes)
    columns = ("cause", *_TIMES, "idle_cpu", "node__cpu", "idle_memory", "node__memory", *PURCHASE_COLUMNS)
    costs: dict[str, float] = defaultdict(float)
    for cause, start, end, idle_cpu, cpu, idle_memory, memory, *bought in stays.values_list(*columns).iterator():
        if cpu and memory and idle_cpu is not None and idle_memory is not None:
            share = max(0, min(idle_cpu / cpu, idle_memory / memory))
            hours = share * window.seen_between(start, end) / HOUR
            if hours and (hourly := price_table.price(Purchase(*bought))) is not None:
                costs[cause] += hourly * hours
    return costs


def group_use(window: Window) -> list[GroupUse]:
    sizes = window.cluster.group_sizes.overlapping(window.since, window.until)
    sizes = sizes.alias(size=_SIZE)
    latest = GroupSize.objects.overlapping(window.since, window.until).filter(group=OuterRef("pk"), max__isnull=False)
    peaks: dict[int, int | None] = {}
    full: dict[int, float] = {}
    at_max = (Case(When(size__gte=F("max"), then=time)) for time in _TIMES)
    for group, size, most, start, end in plain_rows(sizes, "group", _SIZE, "max", *at_max):
        peak = peaks.get(group)
        if peak is None or (size is not None and size > peak):
            peaks[group] = size
        if start is not None:
            full[group] = full.get(group, 0) + window.seen_between(start, end) / HOUR
        elif size is not None and most is not None:
            full.setdefault(group, 0)
    limits: dict[int, dict[str, int] | None] = {}
    peak_usage: dict[int, dict[str, int]] = defaultdict(dict)
    pool_ids = list(window.cluster.groups.filter(kind="NodePool").values_list("pk", flat=True))
    pools = sizes.filter(group__in=pool_ids, limits__isnull=False).order_by("start")
    for group, start, end, limit, usage in pools.values_list("group", "start", "end", "limits", "usage").iterator():
        if group not in limits:
            full.pop(group, None)
        limits[group], used = limit, peak_usage[group]
        used |= {name: max(amount, used.get(name, 0)) for name, amount in (usage or {}).items()}
        if (nearest := pool_use(limit or {}, usage or {})[0]).share is not None:
            full[group] = full.get(group, 0) + (window.seen(start, end) / HOUR if nearest.is_full else 0)
    groups = window.cluster.groups.annotate(limit=Subquery(latest.order_by("-until", "-start").values("max")[:1]))
    return [
        GroupUse(
            cluster=window.cluster.name,
            id=pk,
            name=name,
            display_name=window.cluster.group_title(name),
            kind=kind,
            instance_type=instance_type,
            peak=peaks[pk],
            max=limit,
            hours_at_max=full.get(pk),
            limits=limits.get(pk),
            peak_usage=peak_usage.get(pk),
        )
        for pk, name, kind, instance_type, limit in groups.values_list("pk", "name", "kind", "instance_type", "limit")
        if pk in peaks
    ]


def zone_use(window: Window) -> list[ZoneUse]:
    sizes = window.cluster.zone_sizes.overlapping(window.since, window.until)
    seconds: dict[str, float] = defaultdict(float)
    peaks: dict[str, int] = defaultdict(int)
    for name, start, end, nodes in plain_rows(sizes, "name", *_TIMES, "nodes"):
        seconds[name] += nodes * window.seen_between(start, end)
        peaks[name] = max(peaks[name], nodes)
    whole = sum(seconds.values())
    return [
        ZoneUse(
            cluster=window.cluster.name,
            name=name,
            mean_nodes=seconds[name] / window.observed_seconds if window.observed_seconds else None,
            peak_nodes=peaks[name],
            share=seconds[name] / whole if whole else None,
        )
        for name in sorted(seconds)
    ]


def imbalance_hours(window: Window) -> float:
    findings = window.cluster.findings.overlapping(window.since, window.until).filter(cause=Cause.ZONE_IMBALANCE)
    intervals = summed((start, end, 1) for start, end in findings.values_list("start", "end"))
    return sum(window.seen(start, end) for start, end, holding in intervals if holding) / HOUR
