"""An incident report, in the order in which a post-mortem asks: what, how bad, why, the fix, and when."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dashboard.exports import sections
from dashboard.exports.document import (
    Block,
    Bullets,
    Chart,
    Code,
    Column,
    Document,
    Heading,
    Line,
    Link,
    Paragraph,
    Table,
    Tile,
    Tiles,
    numbers,
)
from dashboard.exports.sections import time_in
from decisions.diagnosis.analysis import FAILED, GroupFit
from decisions.diagnosis.summary import fix_heading, fixes_in_order
from decisions.diagnosis.verdict import Fix, subject_in_words
from decisions.diagnosis.words import counted
from decisions.providers.names import display_name
from decisions.reports.figures import Explanation, IncidentReport, TimelineEvent
from decisions.reports.summary import at_last
from decisions.reports.words import amount, duration, moment, money, quantity, some, some_workloads
from decisions.terms import terms_of

_MOST_GROUPS = 8


def lay_out(report: IncidentReport, base_url: str) -> Document:
    return Document(report.title, sections.subtitle(report, *report.autoscalers), list(_blocks(report, base_url)))


def _blocks(report: IncidentReport, base_url: str) -> Iterator[Block]:
    yield Heading("Summary")
    yield Bullets(report.summary, "summary")
    if report.totals.waits is not None:
        yield from _impact(report)
        yield from _causes(report, base_url)
        yield from _changes(report)
    if report.timeline:
        yield Heading("Timeline")
        yield _events(report, report.timeline)
        yield from sections.left_out(report.timeline_left_out, "Ask for a shorter range to see them.")
    yield from _scaling(report)
    yield from sections.karpenter_tables(report)
    yield from sections.gaps(report)
    yield from sections.method(
        report,
        "In a gap, a pod counts as pending only as far as its own timestamps show it, and under no cause.",
        "The re-run is Whyscale's own run of that autoscaler version's simulation. A fix is verified when a re-run "
        "with the change gave the pods a node. Each cause is in the words last recorded for it.",
        "A cause is confirmed by direct evidence or when the autoscaler and the re-run agree, likely when only one "
        "of them supports it, and possible when it depends on an assumption.",
    )


def _impact(report: IncidentReport) -> Iterator[Block]:
    totals, waits = report.totals, report.totals.waits
    assert waits is not None
    unseen = totals.unseen_pod_minutes or 0
    pods = waits.scheduled + waits.gone + waits.still_pending
    excess = counted(totals.excess_nodes, "node") if totals.excess_nodes else ""
    if totals.excess_cost:
        excess = ", ".join(filter(None, (excess, money(totals.excess_cost, report.currency))))
    tiles = [
        Tile("Pods that waited", f"{pods:,}", f"{waits.still_pending:,} still pending" if waits.still_pending else ""),
        Tile(
            "Pod-minutes pending",
            amount((totals.pod_minutes or 0) + unseen),
            f"{amount(unseen)} of them in gaps" if unseen else "",
        ),
        Tile("Longest wait", duration(waits.longest_seconds) if pods else "none"),
        Tile("Excess node-hours", amount(totals.excess_node_hours), excess),
    ]
    yield Heading("Impact")
    yield Tiles(tiles)
    yield from sections.pending_chart(report)


def _causes(report: IncidentReport, base_url: str) -> Iterator[Block]:
    serious = [cause for cause in report.causes if cause.needs_action]
    expected = [cause for cause in report.causes if not (cause.needs_action or cause.nodes)]
    if serious:
        yield Heading("Cause, evidence and fix" if len(serious) == 1 else "Causes, evidence and fixes")
    if len(serious) > 2:
        rows = [(cause.label, _affected(cause), cause.certainty.capitalize()) for cause in serious]
        yield Table([Column("Cause"), Column("Of"), Column("Certainty")], rows)
    for cause in serious:
        yield from _cause(report, cause, base_url)
    yield from sections.left_out(report.causes_left_out, "Ask for one workload, or a shorter range, to see them.")
    if expected:
        yield Heading("Expected, or not caused by the autoscaler")
        rows = [(cause.label, some_workloads(cause.workloads), amount(cause.pod_minutes)) for cause in expected]
        yield Table([Column("Reason"), Column("Workloads"), *numbers("Pod-minutes")], rows)


def _affected(cause: Explanation) -> str:
    subject = subject_in_words(display_name(cause.subject), cause.cause, cause.autoscaler)
    return some_workloads(cause.workloads) or subject


def _cause(report: IncidentReport, cause: Explanation, base_url: str) -> Iterator[Block]:
    held = f"to {time_in(report, cause.end)}" if cause.end else f"and still {at_last(report)}"
    facts = [f"`{cause.cause}`", cause.certainty.capitalize(), f"Seen from {time_in(report, cause.start)} {held}"]
    if cause.pod_minutes:
        facts.append(quantity(cause.pod_minutes, "pod-minute"))
    yield Heading(f"{cause.label}: {_affected(cause)}", minor=True)
    yield Paragraph(" · ".join(facts), style="note")
    yield Paragraph(cause.summary)
    for fix in fixes_in_order(cause.fixes):
        yield from _fix(fix)
    evidence = [
        (item.source.capitalize(), item.text, time_in(report, item.at) if item.at else "") for item in cause.evidence
    ]
    quoted = " ".join(item.text for item in cause.evidence)
    statements = (("Autoscaler", cause.said), ("Re-run", cause.rerun))
    if evidence := [*evidence, *((who, text, "") for who, text in statements if text and text not in quoted)]:
        yield Table([Column("Source", "time"), Column("Evidence", "quote"), Column("UTC", "time")], evidence)
    if cause.groups:
        alike = defaultdict(list)
        for fit in sorted(cause.groups, key=lambda fit: (len(fit.failures), fit.blocked is not None)):
            alike[_fit(fit, cause.autoscaler)].append(fit.name)
        rows = [(some(names), answer) for answer, names in alike.items()]
        yield Table(
            [
                Column(terms_of(cause.autoscaler).group_title),
                Column("The pod on a new node"),
            ],
            rows[:_MOST_GROUPS],
        )
        yield from sections.left_out(len(rows) - _MOST_GROUPS, "The JSON form has them all.")
    if base_url:
        yield Link("Open in Whyscale", base_url + cause.page)


def _fix(fix: Fix) -> Iterator[Block]:
    yield Paragraph(fix.summary, lead=fix_heading(fix, unverified="not verified") + ":")
    if fix.command:
        yield Code(fix.command, "sh")
    elif fix.patch:
        yield Code(fix.patch.rstrip(), "yaml")


def _fit(fit: GroupFit, autoscaler: str) -> str:
    if fit.fits is None:
        answer = "Unknown: what a new node would be was not seen"
    elif fit.fits:
        answer = "Fits"
    else:
        answer = "Does not fit: " + "; ".join(failure.detail for failure in fit.failures)
    return f"{answer.rstrip('.')}." + (f" {fit.blocked.label_for(autoscaler)}." if fit.blocked else "")


def _changes(report: IncidentReport) -> Iterator[Block]:
    yield Heading("What changed just before")
    length, seen = (report.since - report.changes_since).total_seconds(), report.changes_observed_seconds
    watched = "the autoscaler's version and flags, groups' limits and DaemonSets' requests"
    if report.terms.only_pools:
        watched = "Karpenter's version and settings, NodePools' limits and DaemonSets' requests"
    if report.changes_before:
        yield _events(report, report.changes_before[-sections.MOST_ROWS :])
        yield from sections.left_out(len(report.changes_before) - sections.MOST_ROWS)
    if not seen:
        yield Paragraph("Unknown: Whyscale was not collecting in the 24 hours before.")
        return
    time = "the 24 hours before" if seen >= length else f"the {duration(seen)} that it observed of the 24 hours before"
    found = "no other change" if report.changes_before else "no change"
    yield Paragraph(f"In {time}, Whyscale saw {found} to {watched}.")


def _events(report: IncidentReport, events: Sequence[TimelineEvent]) -> Table:
    one_day = {entry.at.date() for entry in events} == {report.since.date()}
    rows = [(time_in(report, entry.at) if one_day else moment(entry.at), entry.text) for entry in events]
    return Table([Column("UTC", "time"), Column("What happened")], rows)


def _scaling(report: IncidentReport) -> Iterator[Block]:
    moved = [group for group in report.groups if len(group.target) > 1 or len(group.ready) > 1]
    if report.scale_ups or report.overshoots or moved:
        yield Heading("Scale-ups and NodePools" if report.terms.only_pools else "Scale-ups and node groups")
    if report.scale_ups:
        yield from sections.scale_up_table(report, report.scale_ups)
        notable = [line for line in report.scale_ups if len(report.scale_ups) == 1 or line.outcome in FAILED]
        yield from (Paragraph(line.summary, lead=f"{time_in(report, line.at)}:") for line in notable[:3])
    if report.overshoots:
        yield Paragraph("", lead="Over-provisioning")
        yield from sections.overshoot_table(report)
    for group in moved:
        lines = [
            Line("Ready", group.ready, "area"),
            Line(report.terms.target_title, group.target, "solid"),
        ]
        peak = max(step.value for line in lines for step in line.steps)
        # A far maximum would flatten the rest.
        if group.max and min(step.value for step in group.max) <= 2 * peak:
            lines.append(Line("Maximum", group.max, "dashed"))
        yield Chart(
            f"Nodes in {group.display_name}", report.since, report.until, lines, sections.unseen_intervals(report)
        )
