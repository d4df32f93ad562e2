"""The sentences that open a report, and that a schedule sends."""

from collections.abc import Iterator

from decisions.diagnosis.summary import fix_heading, main_fix
from decisions.diagnosis.words import counted
from decisions.reports.figures import Explanation, IncidentReport, PeriodReport, Report, Totals
from decisions.reports.target import target_line
from decisions.reports.words import amount, duration, money, percent, quantity, some, some_workloads

_NOTHING_SEEN = "Whyscale observed none of this time, so it cannot say what happened."


def incident_summary(report: IncidentReport) -> Iterator[str]:
    totals, waits = report.totals, report.totals.waits
    if waits is None:
        yield _NOTHING_SEEN
        return
    if pods := waits.scheduled + waits.gone + waits.still_pending:
        minutes = (totals.pod_minutes or 0) + (totals.unseen_pod_minutes or 0)
        of = f" of {some_workloads(report.workloads)}" if report.workloads else ""
        yield f"{counted(pods, 'pod')}{of} waited for a node, for {quantity(minutes, 'pod-minute')} in all."
        yield from _scale_down(report)
    else:
        yield from _scale_down(report)
        yield "No pod was seen pending."
    causes = [cause for cause in report.causes if cause.needs_action]
    if causes:
        lead = "Cause" if causes[0].workloads or causes[0].nodes else "Found"
        lead = "Main cause" if len(causes) > 1 and causes[1].workloads else lead
        yield f"{lead} ({causes[0].certainty}): {causes[0].label}. {causes[0].summary}"
        yield from _fix(causes[0])
    elif pods:
        yield "No pod was seen stuck: every wait was an expected one."
    if others := list(dict.fromkeys(cause.label for cause in causes[1:])):
        yield f"Also: {'; '.join(others[:6])}{'; and more' if len(others) > 6 else ''}."
    yield from _failures(totals)
    yield from _excess(report)
    if pods:
        outcomes = {
            f"got {'a node' if waits.scheduled == 1 else 'nodes'}": waits.scheduled,
            "left without being seen on a node": waits.gone,
            f"{'was' if waits.still_pending == 1 else 'were'} still pending {at_last(report)}": waits.still_pending,
        }
        ending = some([f"{counted(number, 'pod')} {outcome}" for outcome, number in outcomes.items() if number])
        yield f"{'Not resolved' if waits.still_pending else 'Outcome'}: {ending}."
    yield from _unseen(report)


def period_summary(report: PeriodReport) -> Iterator[str]:
    totals, waits = report.totals, report.totals.waits
    if waits is None:
        yield _NOTHING_SEEN
        if report.since == report.until:
            yield "A single moment has no period. Use an incident report for that moment."
        return
    if report.time_to_schedule.target_percent:
        has_gaps = any(observation.gaps for observation in report.observations)
        yield target_line(report.time_to_schedule, "the time that was observed" if has_gaps else "")
    yield from _unseen(report)
    if waits.scheduled:
        yield (
            f"{counted(waits.scheduled, 'pending pod')} got a node, in a median of {duration(waits.median_seconds)} "
            f"(p95 {duration(waits.p95_seconds)}{_before(report)})."
        )
    if waits.still_pending:
        verb = "was" if waits.still_pending == 1 else "were"
        yield f"{counted(waits.still_pending, 'pod')} {verb} still pending {at_last(report)}."
    stuck = [cause for cause in report.causes if cause.needs_action]
    if stuck:
        yield (
            f"Pods were stuck for {quantity(totals.stuck_pod_minutes, 'pod-minute')}. "
            f"The top cause, with {amount(stuck[0].pod_minutes)}: {report.label(stuck[0].cause)}."
        )
    else:
        yield "No pod was seen stuck."
    yield from _failures(totals)
    yield from _excess(report)
    if report.idle and totals.idle_core_hours:
        cost = f" ({_cost(report, totals.idle_cost)})" if totals.idle_cost else ""
        yield (
            f"Nodes that stayed left {quantity(totals.idle_core_hours, 'core-hour')} idle{cost}. "
            f"The top reason, with {amount(report.idle[0].core_hours)}: {report.label(report.idle[0].cause)}."
        )
    if full := [group for group in report.groups if group.hours_at_max]:
        names = [group.display_name if report.cluster else f"{group.display_name} in {group.cluster}" for group in full]
        lengths = [duration((group.hours_at_max or 0) * 3600) for group in full]
        named = [f"{name} ({length})" for name, length in zip(names, lengths, strict=True)]
        bound = "limit" if all(group.kind == "NodePool" for group in full) else "maximum"
        yield f"At {'its' if len(full) == 1 else 'their'} {bound}: {some(named)}."
    if totals.zone_imbalance_hours:
        yield f"Zones were out of balance for {duration(totals.zone_imbalance_hours * 3600)}."


def _scale_down(report: IncidentReport) -> Iterator[str]:
    if kept := [f"{cause.label} ({cause.subject})" for cause in report.causes if cause.nodes]:
        yield f"Nodes that were not removed, by reason: {'; '.join(kept)}."
    if report.nodes_removed:
        yield f"The autoscaler removed {counted(report.nodes_removed, 'node')}."


def _fix(cause: Explanation) -> Iterator[str]:
    if fix := main_fix(cause.fixes):
        yield f"{fix_heading(fix)}: {fix.summary}"


def _before(report: PeriodReport) -> str:
    waits = report.previous.waits
    if not (report.comparable and waits and waits.scheduled):
        return ""
    return f", against {duration(waits.p95_seconds)} in the period before"


def _failures(totals: Totals) -> Iterator[str]:
    if totals.failed_scale_ups:
        yield f"{totals.failed_scale_ups:,} of {counted(totals.scale_ups or 0, 'scale-up')} failed or timed out."


def _excess(report: Report) -> Iterator[str]:
    if not report.overshoots:
        return
    requested, needed = (sum(getattr(burst, name) for burst in report.overshoots) for name in ("requested", "needed"))
    hours, cost = report.totals.excess_node_hours, report.totals.excess_cost
    text = f"Over-provisioning asked for {counted(requested, 'node')} where {needed:,} would do"
    if hours is None:
        yield f"{text}. The extra nodes were not seen running."
        return
    text += f": {quantity(hours, 'excess node-hour')}{f' ({_cost(report, cost)})' if cost else ''}"
    lasting = any(burst.node_hours is not None and burst.until is None for burst in report.overshoots)
    yield f"{text}, and extra nodes were still running {at_last(report)}." if lasting else f"{text}."


def _cost(report: Report, value: float | None) -> str:
    cost = money(value, report.currency)
    return f"at least {cost}" if report.unpriced else cost


def _unseen(report: Report) -> Iterator[str]:
    with_gaps = [observation.cluster for observation in report.observations if observation.gaps]
    if with_gaps:
        where = "" if report.cluster else f", with gaps in {some(with_gaps)}"
        share = percent(report.totals.observed_share) if report.totals.observed_share else "only single moments"
        yield f"Whyscale observed {share} of this time{where}. The rest is unknown."


def at_last(report: Report) -> str:
    ends_unseen = any(seen.gaps and seen.gaps[-1].end == report.until for seen in report.observations)
    return "when last seen" if ends_unseen else "at the end"
