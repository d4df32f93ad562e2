"""An incident as a list of moments."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby

from django.db.models import QuerySet

from decisions.diagnosis.words import counted
from decisions.models import Change, Decision, FindingRecord, NodeGroup, Outcome
from decisions.reports.figures import ScaleUpLine, TimelineEvent
from decisions.reports.totals import ClusterFigures
from decisions.reports.window import Window
from decisions.reports.words import duration, plan, some
from decisions.terms import terms_of, workload_in_words

_MOST = 200
_ENDINGS: dict[str, str] = {
    Outcome.SCHEDULED: "The last pending pod of {} got a node.",
    Outcome.DELETED: "The last pending pod of {} was deleted.",
    Outcome.UNKNOWN: "{} had no pending pods left; what became of them was not seen.",
}
_FINISHES = {"ready": "was ready", "timed-out": "timed out", "failed": "failed"}
_STATES = {"down": "down", "failing": "failing", "halted": "halted", "running": "running again"}


def of_incident(
    measures: ClusterFigures,
    decisions: Sequence[Decision],
    findings: Sequence[FindingRecord],
    scale_ups: Sequence[ScaleUpLine],
    groups: Sequence[NodeGroup] | None,
) -> tuple[tuple[TimelineEvent, ...], int]:
    """Oldest first, and how many more there were. Routine entries are the first to be left out."""
    window = measures.window
    left = {pk: share.last_left for pk, share in measures.pending.shares.items()}
    stuck = {(row.namespace, row.name) for row in decisions if row.needs_action}
    by_weight = (
        *changes(window.cluster.changes.filter(at__range=(window.since, window.until))),
        *_autoscaler(window),
        *_gaps(window),
        *_verdicts([row for row in decisions if (row.namespace, row.name) in stuck], left),
        *(
            TimelineEvent(at=row.start, kind="finding", text=f"Found: {row.label}, in {row.shown_subject}.")
            for row in findings
        ),
        *_scale_ups(scale_ups),
        *_verdicts([row for row in decisions if (row.namespace, row.name) not in stuck], left),
        *_scale_downs(window, groups),
    )
    # What was already under way keeps its own, earlier time.
    inside = [entry for entry in by_weight if entry.at <= window.until]
    order = ("change", "autoscaler", "pending", "gap", "scale-up", "verdict", "finding", "ended", "scale-down")
    kept = sorted(inside[:_MOST], key=lambda entry: (entry.at, order.index(entry.kind)))
    return tuple(kept), len(inside) - len(kept)


def changes(rows: QuerySet[Change]) -> Iterator[TimelineEvent]:
    return (TimelineEvent(at=row.at, kind="change", text=row.summary) for row in rows.order_by("at", "pk"))


def _verdicts(decisions: Sequence[Decision], left: Mapping[int, datetime | None]) -> Iterator[TimelineEvent]:
    by_workload: dict[str, list[Decision]] = defaultdict(list)
    for row in decisions:
        by_workload[workload_in_words(f"{row.namespace}/{row.name}")].append(row)
    for name, rows in by_workload.items():
        for interval in _intervals(rows):
            first, last = interval[0], max(interval, key=lambda row: (row.until, row.outcome != Outcome.CHANGED))
            began = min(first.since or first.start, first.start)
            yield TimelineEvent(at=began, kind="pending", text=f"The first pod of {name} became pending.")
            # A change of certainty alone is not listed.
            for row in (next(alike) for _, alike in groupby(interval, lambda row: (row.cause, row.subject))):
                text = f"{name}, {counted(row.peak_pods, 'pod')}"
                yield TimelineEvent(at=row.start, kind="verdict", text=f"{row.label}: {text}.")
            if last.end and last.outcome in _ENDINGS:
                ended = max(filter(None, (left.get(row.pk) for row in interval)), default=last.end)
                yield TimelineEvent(at=max(ended, last.start), kind="ended", text=_ENDINGS[last.outcome].format(name))


def _intervals(rows: Sequence[Decision]) -> Iterator[list[Decision]]:
    """Runs of verdicts with no moment between them in which nothing was pending."""
    interval, until = [rows[0]], rows[0].until
    for row in rows[1:]:
        if row.start > until:
            yield interval
            interval = []
        interval.append(row)
        until = max(until, row.until)
    yield interval


def _scale_ups(lines: Sequence[ScaleUpLine]) -> Iterator[TimelineEvent]:
    for line in lines:
        text = f"The autoscaler asked for {counted(line.requested, 'node')}: {plan(line.plan)}."
        yield TimelineEvent(at=line.at, kind="scale-up", text=text)
    for line in lines:
        if (
            line.finished_at
            and line.outcome in _FINISHES
            and (line.outcome != "ready" or line in (lines[0], lines[-1]))
        ):
            took = duration((line.finished_at - line.at).total_seconds())
            text = f"The scale-up of {plan(line.plan)} {_FINISHES[line.outcome]} after {took}."
            yield TimelineEvent(at=line.finished_at, kind="scale-up", text=text)


def _scale_downs(window: Window, groups: Sequence[NodeGroup] | None) -> Iterator[TimelineEvent]:
    events = window.cluster.scale_downs.filter(at__range=(window.since, window.until)).order_by("at")
    by_minute: dict[datetime, list[tuple[datetime, str]]] = defaultdict(list)
    for at, node in (events if groups is None else events.filter(group__in=groups)).values_list("at", "node"):
        by_minute[at.replace(second=0, microsecond=0)].append((at, node))
    for removed in by_minute.values():
        text = f"The autoscaler removed {counted(len(removed), 'node')}: {some([node for _, node in removed])}."
        yield TimelineEvent(at=removed[0][0], kind="scale-down", text=text)


def _autoscaler(window: Window) -> Iterator[TimelineEvent]:
    rows = window.cluster.autoscaler_states.overlapping(window.since, window.until).filter(state__in=_STATES)
    latest: dict[str, str] = {}
    for kind, start, state in rows.order_by("start").values_list("kind", "start", "state"):
        if state != latest.get(kind, "running"):
            name = terms_of(kind).name
            yield TimelineEvent(at=start, kind="autoscaler", text=f"Whyscale found {name} {_STATES[state]}.")
        latest[kind] = state


def _gaps(window: Window) -> Iterator[TimelineEvent]:
    first = window.cluster.first_observed_at
    for start, end in window.gaps:
        length = duration((end - start).total_seconds())
        if end == first:
            yield TimelineEvent(
                at=end, kind="gap", text=f"Whyscale's records begin. The {length} before were not observed."
            )
        else:
            yield TimelineEvent(at=start, kind="gap", text=f"Whyscale collected nothing for {length}.")
