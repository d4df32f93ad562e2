"""A report as one CSV table: a row for each figure, then one for each pod, written as they are read."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from dashboard.exports.text import printable
from decisions.reports.figures import IncidentReport, PeriodReport, Report, Totals
from decisions.reports.pending import pod_waits
from decisions.reports.request import BuiltReport
from decisions.reports.window import Window
from decisions.reports.words import plan
from decisions.terms import workload_in_words

_CHUNK = 64 * 1024
# Where a cell may start: a spreadsheet in another locale splits at semicolons too, and ignores our quotes.
_FORMULA = re.compile('(^|;)(?=[ "]{0,50}[=+@\uff1d\uff0b\uff0d\uff20-])')


class Row(NamedTuple):
    section: str
    cluster: str | None = None
    subject: str | None = None
    measure: str | None = None
    value: float | None = None
    """Empty is unknown."""
    start_utc: datetime | None = None
    end_utc: datetime | None = None
    text: str | None = None


def to_csv(built: BuiltReport) -> Iterator[bytes]:
    """With the byte order mark that tells Excel it is UTF-8."""
    buffer = io.StringIO()
    buffer.write("\ufeff")
    writer = csv.writer(buffer)
    writer.writerow(Row._fields)
    for row in _rows(built):
        writer.writerow(map(cell, row))
        if buffer.tell() >= _CHUNK:
            yield buffer.getvalue().encode()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue().encode()


def cell(value: object) -> str:
    match value:
        case None:
            return ""
        case datetime():
            return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
        case int() | float():
            return f"{value:.4f}".rstrip("0").rstrip(".")
    return _FORMULA.sub(r"\1'", " ".join(printable(str(value)).replace("\ufeff", "").split()))


def _rows(built: BuiltReport) -> Iterator[Row]:
    report = built.report
    yield Row("report", report.cluster, start_utc=report.since, end_utc=report.until, text=report.title)
    yield from (Row("summary", report.cluster, text=line) for line in report.summary)
    if report.currency:
        yield Row("currency", text=report.currency)
    yield from (Row("unpriced", subject=name) for name in report.unpriced)
    yield from _totals(Row("total", report.cluster, start_utc=report.since, end_utc=report.until), report.totals)
    yield from _period(report) if isinstance(report, PeriodReport) else _incident(report)
    yield from _shared(report)
    for scope in built.scopes:
        waits = pod_waits(
            Window(scope.cluster, scope.since, scope.until), scope.decisions, scope.shared_waits
        ).order_by("start", "pk")
        columns = ("namespace", "name", "start", "end", "outcome", "decision__cause")
        for namespace, name, start, end, outcome, cause in waits.values_list(*columns).iterator():
            seconds = (end - start).total_seconds() if end and outcome == "scheduled" else None
            text = f"{cause}, {outcome or 'pending'}"
            yield Row(
                "pod", scope.cluster.name, f"{namespace}/{name}", "seconds_to_schedule", seconds, start, end, text
            )


def _figures(row: Row, struct: Struct, names: Iterable[str]) -> Iterator[Row]:
    return (row._replace(measure=name, value=getattr(struct, name)) for name in names)


def _totals(row: Row, totals: Totals) -> Iterator[Row]:
    yield from _figures(row, totals, (name for name in totals.__struct_fields__ if name != "waits"))
    for name, value in asdict(totals.waits).items() if totals.waits else ():
        yield row._replace(measure=f"waits_{name}", value=value)


def _shared(report: Report) -> Iterator[Row]:
    for burst in report.overshoots:
        row = Row("overshoot", burst.cluster, " ".join(burst.workloads), start_utc=burst.at, end_utc=burst.until)
        yield from _figures(row, burst, ("requested", "needed", "node_hours", "cost"))
    for total in report.launches:
        bought = " ".join(filter(None, (total.capacity_type, total.instance_type, total.currency)))
        row = Row("launch", total.cluster, total.pool, text=bought)
        yield from _figures(row, total, ("claims", "failed", "dearer", "mean_hourly", "median_seconds_to_ready"))
    yield from (
        Row("disruption", one.cluster, one.pool, "nodes", one.nodes, text=one.reason) for one in report.disruptions
    )
    for seen in report.observations:
        for gap in seen.gaps:
            yield Row("gap", seen.cluster, None, "seconds", (gap.end - gap.start).total_seconds(), gap.start, gap.end)
        yield from (Row("missing_evidence", seen.cluster, text=text) for text in seen.missing)


def _period(report: PeriodReport) -> Iterator[Row]:
    before = report.since - (report.until - report.since)
    yield from _totals(Row("previous", report.cluster, start_utc=before, end_utc=report.since), report.previous)
    for entry in report.clusters if report.cluster is None else ():
        yield from _totals(Row("cluster", entry.cluster), entry.totals)
    for total in report.causes:
        yield from _figures(Row("cause", report.cluster, total.cause), total, ("workloads", "pod_minutes"))
    for line in report.failed_scale_ups:
        text = f"{line.outcome}: {line.summary}"
        yield Row(
            "failed_scale_up",
            line.cluster,
            plan(line.plan),
            "requested",
            line.requested,
            line.at,
            line.finished_at,
            text,
        )
    for risk in report.risks:
        yield Row(
            "risk", risk.cluster, risk.subject, risk.risk, None, risk.start, risk.end, f"{risk.state}: {risk.summary}"
        )
    yield from (Row("risks_unknown", name) for name in report.risks_unknown)
    for idle in report.idle:
        yield from _figures(
            Row("idle", report.cluster, idle.cause), idle, ("node_hours", "core_hours", "gib_hours", "cost")
        )
    for group in report.groups:
        row = Row("group", group.cluster, group.name, text=group.instance_type)
        yield from _figures(row, group, ("peak", "max", "hours_at_max"))
        for measure, amounts in (("limit", group.limits), ("peak_usage", group.peak_usage)):
            yield from (
                row._replace(measure=measure, value=value, text=name) for name, value in (amounts or {}).items()
            )
    for zone in report.zones:
        yield from _figures(Row("zone", zone.cluster, zone.name), zone, ("mean_nodes", "peak_nodes", "share"))


def _incident(report: IncidentReport) -> Iterator[Row]:
    for cause in report.causes:
        about = Row("cause", report.cluster, cause.cause)
        held = " ".join(map(workload_in_words, cause.workloads))
        text = f"{held or cause.subject} ({cause.certainty}): {cause.summary}"
        yield about._replace(
            measure="pod_minutes", value=cause.pod_minutes, start_utc=cause.start, end_utc=cause.end, text=text
        )
        for item in cause.evidence:
            yield about._replace(section="evidence", start_utc=item.at, text=f"{item.source}: {item.text}")
        for fix in cause.fixes:
            yield about._replace(section="fix", measure="verified", value=fix.verified, text=fix.summary)
    for section, entries in (("change_before", report.changes_before), ("timeline", report.timeline)):
        yield from (Row(section, report.cluster, entry.kind, start_utc=entry.at, text=entry.text) for entry in entries)
    for line in report.scale_ups:
        row = Row(
            "scale_up", line.cluster, plan(line.plan), start_utc=line.at, end_utc=line.finished_at, text=line.outcome
        )
        yield from _figures(row, line, ("requested", "rerun", "needed"))
