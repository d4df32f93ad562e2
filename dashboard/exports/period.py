"""A period report: the headline figures beside those of the period before, then what lies behind each."""

from collections.abc import Callable, Iterator
from functools import partial

from dashboard.exports import sections
from dashboard.exports.document import Block, Bullets, Column, Document, Heading, Link, Paragraph, Table, numbers
from dashboard.exports.sections import CLUSTER, COST, table, time_in, whole
from decisions import links
from decisions.diagnosis.pool_use import pool_use
from decisions.diagnosis.words import counted
from decisions.queries.scheduling import TimeToSchedule
from decisions.reports.figures import PeriodReport, Totals
from decisions.reports.period import COMPARABLE_SHARE
from decisions.reports.words import UNKNOWN, amount, duration, money, percent, plan

_NO_SOURCE = "Unknown: neither the autoscaler's log nor events were read."


def lay_out(report: PeriodReport, base_url: str) -> Document:
    fleet = [counted(len(report.clusters), "cluster")] if report.cluster is None else []
    return Document(report.title, sections.subtitle(report, *fleet), list(_blocks(report, base_url)))


def _blocks(report: PeriodReport, base_url: str) -> Iterator[Block]:
    yield Heading("Summary")
    yield Bullets(report.summary, "summary")
    if report.totals.waits is not None:
        for section in (
            _headline,
            _clusters,
            _causes,
            _risks,
            _scale_ups,
            _idle,
            _groups,
            _pools,
            sections.karpenter_tables,
            _zones,
        ):
            yield from section(report)
    yield from sections.gaps(report)
    notes = [
        "Time to schedule runs from a pod's becoming pending to its getting a node, by its own timestamps, "
        "for pods that were seen pending and got one in this period. p95 is by nearest rank.",
        "Stuck pods are those whose cause needs action. Minutes and hours count observed time only.",
        "Idle capacity is what pods did not request, on nodes that stayed for any reason but being in use.",
    ]
    if report.time_to_schedule.target_percent:
        notes.append(_target_note(report.time_to_schedule))
    if report.currency:
        notes.append("An idle node costs its price times the smaller of its idle shares of CPU and memory.")
    yield from sections.method(report, *notes)
    if base_url:
        page = links.between(links.cluster(report.cluster), report.since, report.until) if report.cluster else "/"
        yield Link("Open in Whyscale", base_url + page)


def _target_note(result: TimeToSchedule) -> str:
    note = "The target also counts pods that were never seen pending. Pods that never got a node count against it."
    if result.excluded_namespaces:
        note += f" Excluded namespaces: {', '.join(result.excluded_namespaces)}."
    if result.excluded_causes:
        note += f" Excluded causes: {', '.join(result.excluded_causes)}."
    return note


def _wait(totals: Totals, name: str) -> float | None:
    return getattr(totals.waits, name, None)


def _time_taken(seconds: float | None) -> str:
    return "none scheduled" if seconds is None else duration(seconds)


def _headline(report: PeriodReport) -> Iterator[Block]:
    cost = partial(money, currency=report.currency) if report.currency else None
    measures: list[tuple[str, Callable[[Totals], float | None], Callable[[float | None], str] | None]] = [
        ("Pending pods that got a node", partial(_wait, name="scheduled"), amount),
        ("Time to schedule, median", partial(_wait, name="median_seconds"), _time_taken),
        ("Time to schedule, p95", partial(_wait, name="p95_seconds"), _time_taken),
        ("Pod-minutes pending", lambda totals: totals.pod_minutes, amount),
        ("Pod-minutes stuck", lambda totals: totals.stuck_pod_minutes, amount),
        ("Scale-ups", lambda totals: totals.scale_ups, amount),
        ("Failed scale-ups", lambda totals: totals.failed_scale_ups, amount),
        ("Excess node-hours", lambda totals: totals.excess_node_hours, amount),
        ("Cost of the excess", lambda totals: totals.excess_cost, cost),
        ("Idle core-hours", lambda totals: totals.idle_core_hours, amount),
        ("Cost of idle capacity", lambda totals: totals.idle_cost, cost),
        ("Hours with zones out of balance", lambda totals: totals.zone_imbalance_hours, amount),
    ]
    periods = [report.totals] if report.previous.waits is None else [report.totals, report.previous]
    rows = [
        ["Time observed", *(percent(totals.observed_share) for totals in periods), *([""] if report.comparable else [])]
    ]
    for label, figure, words in measures:
        if words is None:
            continue
        values = [figure(totals) for totals in periods]
        rows.append([label, *map(words, values), *([_change(*values)] if report.comparable else [])])
    yield Heading("Key figures")
    yield Table([Column("Figure"), *numbers("This period", "Period before", "Change")][: len(rows[0])], rows)
    if len(periods) == 1:
        yield Paragraph("The period before was not observed, so there is nothing to compare with.", style="note")
    elif not report.comparable:
        least = percent(COMPARABLE_SHARE)
        text = f"No change is given, since a cluster was observed for under {least} of one of the periods."
        yield Paragraph(text, style="note")
    yield from sections.pending_chart(report)


def _change(now: float | None, before: float | None) -> str:
    if now is None or before is None:
        return ""
    if not before:
        return "up from 0" if now else "same"
    share = abs(now / before - 1)
    return "same" if share < 0.005 else f"{'up' if now > before else 'down'} {share:,.0%}"


def _clusters(report: PeriodReport) -> Iterator[Block]:
    if report.cluster is not None:
        return
    ranked = sorted(
        report.clusters, key=lambda entry: (entry.totals.waits is not None, -(entry.totals.stuck_pod_minutes or 0))
    )
    rows = [
        (
            entry.cluster,
            percent(totals.observed_share),
            "none scheduled" if totals.waits and not totals.waits.scheduled else duration(_wait(totals, "p95_seconds")),
            *map(
                amount,
                (totals.stuck_pod_minutes, totals.failed_scale_ups, totals.excess_node_hours, totals.idle_core_hours),
            ),
        )
        for entry in ranked
        for totals in [entry.totals]
    ]
    titles = (
        "Observed",
        "p95 to schedule",
        "Pod-minutes stuck",
        "Failed scale-ups",
        "Excess node-hours",
        "Idle core-hours",
    )
    yield Heading("Clusters")
    yield Table([Column("Cluster"), *numbers(*titles)], rows)


def _causes(report: PeriodReport) -> Iterator[Block]:
    yield Heading("Top causes")
    if not report.causes:
        yield Paragraph("No pod was seen pending.")
        return
    rows = [
        (
            report.label(total.cause) if total.needs_action else f"{report.label(total.cause)} (expected)",
            f"`{total.cause}`",
            whole(total.workloads),
            amount(total.pod_minutes),
        )
        for total in report.causes
    ]
    columns = [Column("Cause"), Column("Code", "time"), *numbers("Workloads", "Pod-minutes")]
    yield from table(report, columns, rows, [total.pod_minutes for total in report.causes])


def _risks(report: PeriodReport) -> Iterator[Block]:
    yield Heading("Risks")
    rows = [
        (
            line.cluster,
            line.subject,
            f"{line.risk.label}. {line.summary}",
            time_in(report, line.start) if line.start >= report.since else "earlier",
            f"ended {time_in(report, line.end)}" if line.end else f"accepted: {line.reason}" if line.reason else "open",
        )
        for line in report.risks
    ]
    if rows:
        columns = [CLUSTER, Column("Workload"), Column("Risk"), Column("Found, UTC", "time"), Column("At the end")]
        yield from table(report, columns, rows)
    if report.risks_unknown:
        names = ", ".join(report.risks_unknown)
        yield Paragraph(f"There may be risks that are not listed: {names} had no recent and full check.", style="note")
    elif not rows:
        yield Paragraph("None was found.")


def _scale_ups(report: PeriodReport) -> Iterator[Block]:
    yield Heading("Failed scale-ups")
    if report.failed_scale_ups:
        rows = [
            (time_in(report, line.at), line.cluster, line.summary or plan(line.plan))
            for line in reversed(report.failed_scale_ups)
        ]
        columns = [Column("UTC", "time"), CLUSTER, Column("What happened")]
        yield from table(report, columns, rows)
    else:
        yield Paragraph(_NO_SOURCE if report.totals.scale_ups is None else "None was seen.")
    yield Heading("Over-provisioning")
    if report.overshoots:
        yield from sections.overshoot_table(report)
    elif report.totals.scale_ups is None:
        yield Paragraph(_NO_SOURCE)
    elif report.totals.excess_nodes is not None:
        yield Paragraph("None was seen.")
    if unjudged := report.totals.unjudged_scale_ups:
        yield Paragraph(
            f"The need behind {counted(unjudged, 'scale-up')} is unknown, and so is any excess.", style="note"
        )


def _idle(report: PeriodReport) -> Iterator[Block]:
    yield Heading("Idle capacity, by what kept the nodes")
    if not report.idle:
        yield Paragraph("None was seen.")
        return
    rows = [
        (
            report.label(entry.cause),
            *map(amount, (entry.node_hours, entry.gib_hours)),
            money(entry.cost, report.currency),
            amount(entry.core_hours),
        )
        for entry in report.idle
    ]
    columns = [Column("Reason"), *numbers("Node-hours", "Idle GiB-hours"), COST, *numbers("Idle core-hours")]
    yield from table(report, columns, rows, [entry.core_hours for entry in report.idle])


def _groups(report: PeriodReport) -> Iterator[Block]:
    groups = [group for group in report.groups if group.kind != "NodePool"]
    if groups and not report.terms.only_pools:
        rows = [
            (
                group.cluster,
                group.display_name,
                group.instance_type or UNKNOWN,
                whole(group.peak),
                whole(group.max),
                amount(group.hours_at_max),
            )
            for group in groups
        ]
        columns = [CLUSTER, Column("Group"), Column("Instance type"), *numbers("Peak", "Maximum", "Hours at maximum")]
        yield Heading("Node groups")
        yield from table(report, columns, rows)


def _pools(report: PeriodReport) -> Iterator[Block]:
    rows = [
        (
            pool.cluster,
            pool.display_name,
            ", ".join(map(str, pool_use(pool.limits or {}, pool.peak_usage or {}))),
            whole(pool.peak),
            "no limit" if pool.limits == {} else amount(pool.hours_at_max),
        )
        for pool in report.groups
        if pool.kind == "NodePool"
    ]
    if rows:
        columns = [CLUSTER, Column("NodePool"), Column("Peak usage"), *numbers("Peak nodes", "Hours at a limit")]
        yield Heading("NodePools")
        yield from table(report, columns, rows)


def _zones(report: PeriodReport) -> Iterator[Block]:
    if report.zones:
        rows = [
            (zone.cluster, zone.name, amount(zone.mean_nodes), whole(zone.peak_nodes), percent(zone.share))
            for zone in report.zones
        ]
        columns = [CLUSTER, Column("Zone"), *numbers("Mean nodes", "Peak nodes", "Share")]
        yield Heading("Zone balance")
        yield from table(report, columns, rows, [zone.share for zone in report.zones])
