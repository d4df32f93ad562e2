"""Idle capacity, and how full groups and zones were."""

from collections import defaultdict

from decisions.diagnosis.codes import Cause
from decisions.reports.figures import GroupUse, IdleCapacity, ZoneUse
from decisions.reports.prices import PriceTable
from decisions.reports.window import HOUR, Window, known_sum, summed

_CORE, _GIB = 1000, 2**30


def idle_capacity(window: Window, price_table: PriceTable) -> list[IdleCapacity]:
    """Free capacity on nodes that are in use is not waste, since none of them could be removed."""
    totals = window.cluster.blockers.overlapping(window.since, window.until).exclude(cause=Cause.UTILIZATION_HIGH)
    intervals = defaultdict(list)
    for cause, start, end, *amounts in totals.values_list("cause", "start", "end", "nodes", "idle_cpu", "idle_memory"):
        hours = window.seen(start, end) / HOUR
        intervals[cause].append([None if amount is None else amount * hours for amount in amounts])
    costs = _idle_costs(window, price_table, list(intervals)) if price_table.hourly else {}
    idle = []
    for cause, rows in intervals.items():
        nodes, cpu, memory = map(known_sum, zip(*rows, strict=True))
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


def _idle_costs(window: Window, price_table: PriceTable, causes: list[str]) -> dict[str, float]:
    stays = window.cluster.node_stays.overlapping(window.since, window.until).filter(cause__in=causes)
    columns = ("cause", "start", "end", "node__instance_type", "idle_cpu", "node__cpu", "idle_memory", "node__memory")
    costs: dict[str, float] = defaultdict(float)
    for cause, start, end, instance_type, idle_cpu, cpu, idle_memory, memory in stays.values_list(*columns).iterator():
        if cpu and memory and idle_cpu is not None and idle_memory is not None:
            share = max(0, min(idle_cpu / cpu, idle_memory / memory))
            if (cost := price_table.cost(instance_type, share * window.seen(start, end) / HOUR)) is not None:
                costs[cause] += cost
    return costs


def group_use(window: Window) -> list[GroupUse]:
    sizes = window.cluster.group_sizes.overlapping(window.since, window.until).order_by("start")
    peaks: dict[int, int | None] = {}
    limits: dict[int, int] = {}
    full: dict[int, float] = {}
    for group, start, end, target, nodes, limit in sizes.values_list(
        "group", "start", "end", "target", "registered", "max"
    ).iterator():
        size = nodes if target is None else target
        peaks[group] = max((peak for peak in (peaks.get(group), size) if peak is not None), default=None)
        if limit is not None:
            limits[group] = limit
            if size is not None:
                full[group] = full.get(group, 0) + (window.seen(start, end) / HOUR if size >= limit else 0)
    return [
        GroupUse(
            cluster=window.cluster.name,
            id=pk,
            name=name,
            display_name=window.cluster.group_title(name),
            instance_type=instance_type,
            peak=peaks[pk],
            max=limits.get(pk),
            hours_at_max=full.get(pk),
        )
        for pk, name, instance_type in window.cluster.groups.values_list("pk", "name", "instance_type")
        if pk in peaks
    ]


def zone_use(window: Window) -> list[ZoneUse]:
    sizes = window.cluster.zone_sizes.overlapping(window.since, window.until)
    seconds: dict[str, float] = defaultdict(float)
    peaks: dict[str, int] = defaultdict(int)
    for name, start, end, nodes in sizes.values_list("name", "start", "end", "nodes"):
        seconds[name] += nodes * window.seen(start, end)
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
