"""The parts that both kinds of report have."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from dashboard.exports.document import Block, Bullets, Chart, Column, Heading, Line, Paragraph, Table, numbers
from decisions.cluster.prices import SOURCE_NAMES
from decisions.diagnosis.words import counted, hourly_price, listed
from decisions.reports.figures import Report, ScaleUpLine, TimeRange
from decisions.reports.words import UNKNOWN, amount, between, duration, moment, money, plan, some

MOST_ROWS = 25
CLUSTER, COST = Column("Cluster", needs="fleet"), Column("Cost", "number", needs="prices")


def subtitle(report: Report, *more: str) -> str:
    length = duration((report.until - report.since).total_seconds())
    return " · ".join((between(report.since, report.until), length, *more))


def time_in(report: Report, at: datetime) -> str:
    """With no date, if the whole report is of that one day."""
    return f"{at:%H:%M:%S}" if report.since.date() == at.date() == report.until.date() else moment(at)


def whole(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def left_out(number: int, where: str = "The JSON and CSV forms have them all.") -> Iterator[Block]:
    if number > 0:
        yield Paragraph(f"{number:,} more {'is' if number == 1 else 'are'} not shown. {where}", style="note")


def table(
    report: Report, columns: Sequence[Column], rows: Sequence[Sequence[str]], bars: Sequence[float | None] = ()
) -> Iterator[Block]:
    """Drops the columns that would say nothing: the cluster in one cluster's report, and costs with no prices."""
    has = {None: True, "fleet": report.cluster is None, "prices": report.currency is not None}
    kept = [place for place, column in enumerate(columns) if has[column.needs]]
    shown = [[row[place] for place in kept] for row in rows[:MOST_ROWS]]
    yield Table([columns[place] for place in kept], shown, bars[:MOST_ROWS])
    yield from left_out(len(rows) - MOST_ROWS)


def pending_chart(report: Report) -> Iterator[Block]:
    if any(step.value for step in report.pending):
        lines = [Line("Pending pods", report.pending, "area")]
        yield Chart("Pending pods", report.since, report.until, lines, unseen_intervals(report))


def unseen_intervals(report: Report) -> list[TimeRange]:
    """When no cluster at all was observed."""
    edges = [report.since, *(edge for step in report.pending for edge in (step.start, step.end)), report.until]
    return [TimeRange(start=start, end=end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def outcome_of(line: ScaleUpLine) -> str:
    words = {"ready": "Ready", "timed-out": "Timed out", "failed": "Failed", "in-progress": "In progress"}
    took = f" after {duration((line.finished_at - line.at).total_seconds())}" if line.finished_at else ""
    return words[line.outcome] + took if line.outcome in words else UNKNOWN


def scale_up_table(report: Report, lines: Sequence[ScaleUpLine]) -> Iterator[Block]:
    counts = ("Requested",) if report.terms.only_pools else ("Requested", "Re-run", "Needed")
    columns = [Column("UTC", "time"), Column("Plan"), *numbers(*counts), Column("Outcome")]
    rows = [
        (
            time_in(report, line.at),
            plan(line.plan),
            *map(whole, (line.requested, line.rerun, line.needed)[: len(counts)]),
            outcome_of(line),
        )
        for line in lines
    ]
    return table(report, columns, rows)


def karpenter_tables(report: Report) -> Iterator[Block]:
    if report.launches:
        rows = [
            (
                total.cluster,
                total.pool or UNKNOWN,
                " ".join(filter(None, (total.capacity_type, total.instance_type))) or "no instance known",
                *map(whole, (total.claims, total.failed, total.dearer)),
                hourly_price(total.mean_hourly, total.currency),
                duration(total.median_seconds_to_ready),
            )
            for total in report.launches
        ]
        figures = numbers("NodeClaims", "Failed", "Costlier", "Price an hour", "Median to ready")
        yield Heading("What Karpenter launched")
        yield from table(report, [CLUSTER, Column("NodePool"), Column("Bought"), *figures], rows)
    if report.disruptions:
        removals = [(one.cluster, one.pool or UNKNOWN, one.reason, whole(one.nodes)) for one in report.disruptions]
        yield Heading("What Karpenter disrupted")
        yield from table(report, [CLUSTER, Column("NodePool"), Column("Reason"), *numbers("Nodes")], removals)


def overshoot_table(report: Report) -> Iterator[Block]:
    bursts = sorted(report.overshoots, key=lambda burst: -(burst.node_hours or 0))
    figures = [*numbers("Requested", "Needed", "Excess node-hours"), COST]
    rows = [
        (
            time_in(report, burst.at),
            burst.cluster,
            some(burst.workloads) or UNKNOWN,
            whole(burst.requested),
            whole(burst.needed),
            amount(burst.node_hours) + (" so far" if burst.node_hours is not None and burst.until is None else ""),
            money(burst.cost, report.currency),
        )
        for burst in bursts
    ]
    return table(report, [Column("UTC", "time"), CLUSTER, Column("For"), *figures], rows)


def gaps(report: Report) -> Iterator[Block]:
    yield Heading("Gaps in collection")
    intervals = [(observation.cluster, gap) for observation in report.observations for gap in observation.gaps]
    intervals.sort(key=lambda interval: interval[1].start - interval[1].end)
    if not report.observations:
        yield Paragraph("No cluster was being watched.")
    elif intervals:
        yield Paragraph(
            "Nothing was collected in these periods, the longest first. They count as unknown, never as healthy."
        )
        rows = [
            (
                cluster,
                time_in(report, gap.start),
                time_in(report, gap.end),
                duration((gap.end - gap.start).total_seconds()),
            )
            for cluster, gap in intervals
        ]
        columns = [CLUSTER, Column("From (UTC)", "time"), Column("To", "time"), *numbers("Length")]
        yield from table(report, columns, rows)
    else:
        yield Paragraph("Pods and nodes were collected throughout.")
    missing = [
        text if report.cluster else f"{observation.cluster}: {text}"
        for observation in report.observations
        for text in observation.missing
    ]
    if missing:
        yield Paragraph("", lead="Evidence that was missing for some or all of the time")
        yield Bullets(missing[:MOST_ROWS])
        yield from left_out(len(missing) - MOST_ROWS)


def method(report: Report, *more: str) -> Iterator[Block]:
    notes = [
        "A pod-minute is one pod pending for one minute, by its own timestamps. A pod that came and went between "
        "two collections is not seen.",
        *more,
    ]
    if report.overshoots:
        notes.append(
            "Excess node-hours count a burst's nodes beyond its need, while observed, until they were removed, "
            "their groups grew for other pods, or a day passed."
        )
    if report.currency and (report.overshoots or report.totals.idle_core_hours):
        notes += _price_notes(report)
    yield Heading("How this was measured")
    yield Bullets(notes, "note")


def _price_notes(report: Report) -> Iterator[str]:
    if report.price_sources:
        yield f"Costs use the hourly prices of {listed([SOURCE_NAMES[name] for name in report.price_sources])}."
    if report.unpriced:
        nodes = f" ({counted(report.unpriced_nodes, 'node')})" if report.unpriced_nodes else ""
        yield f"Costs leave out {some(report.unpriced, 10)}{nodes}, for lack of a price."
    if report.assumed_on_demand:
        yield f"The on-demand price is assumed for {counted(report.assumed_on_demand, 'node')} with no spot label."
