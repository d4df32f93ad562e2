"""What happened in one incident, why, and what it cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from msgspec.structs import replace

from decisions import links
from decisions.diagnosis.codes import AUTOSCALER_NAMES, BURST_CAUSES, Cause, Section
from decisions.diagnosis.summary import by_root_cause, needs_action, summarise
from decisions.diagnosis.verdict import Verdict
from decisions.diagnosis.wording.kubectl import fixes_in_context
from decisions.models import Decision, FindingRecord, GroupSize, NodeGroup, ScaleUpEvent
from decisions.reports import timeline
from decisions.reports.blockers import scale_down_blockers
from decisions.reports.excess import scale_up_lines, with_shares
from decisions.reports.figures import ChartSegment, Explanation, GroupTrack, IncidentReport, ScaleUpLine
from decisions.reports.karpenter import disruption_totals, launch_totals
from decisions.reports.pending import pending_steps
from decisions.reports.prices import PriceTable
from decisions.reports.scope import Scope
from decisions.reports.summary import incident_summary
from decisions.reports.totals import ClusterFigures, measure, totals_of
from decisions.reports.window import Window, thinned

LOOK_BACK = timedelta(days=1)
_MOST_CAUSES, _MOST_GROUPS = 20, 6


def incident_report(scope: Scope, price_table: PriceTable) -> IncidentReport:
    cluster, since, until = scope.cluster, scope.since, scope.until
    window = Window(cluster, since, until)
    price_table.take_currency([cluster], since, until)
    measures = measure(window, price_table, scope.decisions, scope.scale_ups, scope.shared_waits)
    chosen = cluster.decisions.all() if scope.decisions is None else scope.decisions
    decisions = list(chosen.overlapping(since, until).order_by("start", "pk"))  # type: ignore[attr-defined]
    scale_ups = scale_up_lines(window, measures.scale_ups)
    groups = _groups(scope, decisions, scale_ups)
    findings = _findings(scope, decisions, groups, with_shares(measures.scale_ups))
    causes, causes_left_out = _causes(measures, decisions, findings)
    if scope.decisions is None and not any(row.needs_action for row in decisions):
        causes += tuple(scale_down_blockers(window))
    events, left_out = timeline.of_incident(
        measures, decisions, findings, scale_ups, None if scope.decisions is None else groups
    )
    states = cluster.autoscaler_states.overlapping(since, until).exclude(version=None).order_by("start")
    versions = dict(states.reverse().values_list("kind", "version"))
    report = IncidentReport(
        title=f"Incident report: {scope.about}",
        cluster=cluster.name,
        since=since,
        until=until,
        totals=totals_of([measures], price_table),
        observations=(window.observation(),),
        workloads=tuple(dict.fromkeys(f"{row.namespace}/{row.name}" for row in decisions)),
        autoscaler_version=versions[min(versions)] if versions else None,
        autoscalers=tuple(f"{AUTOSCALER_NAMES.get(kind, kind)} {versions[kind]}" for kind in sorted(versions)),
        autoscaler_kinds=cluster.autoscaler_kinds,
        launches=tuple(launch_totals(window, measures.scale_ups)),
        disruptions=tuple(disruption_totals(window, None if scope.decisions is None else groups)),
        pending=thinned(pending_steps(window, measures.pending), since, until),
        causes=causes,
        causes_left_out=causes_left_out,
        nodes_removed=cluster.scale_downs.filter(at__range=(since, until)).count() if scope.decisions is None else 0,
        timeline=events,
        timeline_left_out=left_out,
        changes_before=tuple(timeline.changes(cluster.changes.filter(at__gte=since - LOOK_BACK, at__lt=since))),
        changes_since=since - LOOK_BACK,
        changes_observed_seconds=Window(cluster, since - LOOK_BACK, since).observed_seconds,
        scale_ups=scale_ups,
        overshoots=measures.overshoots,
        groups=tuple(_tracks(window, groups[:_MOST_GROUPS])),
        currency=price_table.currency,
        unpriced=tuple(sorted(price_table.unpriced)),
        unpriced_nodes=len(price_table.unpriced_nodes),
        assumed_on_demand=len(price_table.assumed_on_demand),
        price_sources=tuple(sorted(price_table.sources)),
    )
    return replace(report, summary=tuple(incident_summary(report)))


def _groups(scope: Scope, decisions: Sequence[Decision], scale_ups: Sequence[ScaleUpLine]) -> list[NodeGroup]:
    """Those that grew or were nearest to a pod, the most involved first."""
    added: Counter[str] = Counter()
    for line in scale_ups:
        added.update(line.plan)
    nearest = Counter(row.group_id for row in decisions)
    involved = [group for group in scope.cluster.groups.defer("detail") if group.name in added or group.pk in nearest]
    return sorted(involved, key=lambda group: (-added[group.name], -nearest[group.pk]))


def _findings(
    scope: Scope, decisions: Sequence[Decision], groups: Sequence[NodeGroup], scale_ups: QuerySet[ScaleUpEvent]
) -> list[FindingRecord]:
    """Those that repeat no decision. A report on a workload or scale-up gets only the related ones."""
    findings = scope.cluster.findings.overlapping(scope.since, scope.until).order_by("start", "pk")
    others = summarise(decisions, findings).findings
    if scope.decisions is None:
        return others
    scaled = {name for event in scale_ups for name in (*event.workloads, *(s.group.name for s in event.shares.all()))}
    involved = {name for group in groups for name in (group.name, *group.aliases)}
    involved.update(name for row in decisions for name in (row.subject, f"{row.namespace}/{row.name}"))
    return [
        row
        for row in others
        if row.subject in (scaled if row.cause in BURST_CAUSES else involved)
        or Cause(row.cause).section == Section.AUTOSCALER
    ]


def _causes(
    measures: ClusterFigures, decisions: Sequence[Decision], findings: Sequence[FindingRecord]
) -> tuple[tuple[Explanation, ...], int]:
    window = measures.window
    minutes: dict[int, float] = defaultdict(float)
    minutes.update((pk, share.minutes) for pk, share in measures.pending.shares.items())
    ranked = by_root_cause(decisions, lambda row: minutes[row.pk])
    latest = {(row.cause, row.subject): row.pk for row in findings}
    shown = ranked[:_MOST_CAUSES]
    longest_ids = [max(rows, key=lambda row: (minutes[row.pk], row.start)).pk for rows in shown]
    detailed = Decision.objects.with_detail().in_bulk(longest_ids)
    explained = [
        _of_decisions(window, rows, detailed[longest], sum(minutes[row.pk] for row in rows))
        for rows, longest in zip(shown, longest_ids, strict=True)
    ]
    found = FindingRecord.objects.with_detail().filter(pk__in=list(latest.values())[:_MOST_CAUSES]).order_by("pk")
    explained += (_of_finding(window, row) for row in found)
    explained.sort(key=lambda cause: (not cause.needs_action, not cause.workloads, cause.cause not in BURST_CAUSES))
    return tuple(explained), len(ranked) + len(latest) - len(explained)


def _of_decisions(window: Window, rows: Sequence[Decision], longest: Decision, minutes: float) -> Explanation:
    verdict, ends = longest.workload, [row.end for row in rows if row.end and row.end <= window.until]
    return Explanation(
        **_words(verdict, window),
        needs_action=longest.needs_action,
        workloads=tuple(dict.fromkeys(f"{row.namespace}/{row.name}" for row in (longest, *rows))),
        start=rows[0].start,
        end=max(ends) if len(ends) == len(rows) else None,
        pod_minutes=minutes,
        said=verdict.said,
        rerun=verdict.rerun,
        groups=verdict.groups,
        page=links.decision(window.cluster.name, longest.pk),
    )


def _of_finding(window: Window, row: FindingRecord) -> Explanation:
    return Explanation(
        **_words(row.finding, window),
        needs_action=needs_action(row.cause),
        start=row.start,
        end=row.end if row.end and row.end <= window.until else None,
        page=links.finding(window.cluster.name, row.pk),
    )


def _words(verdict: Verdict, window: Window) -> dict[str, Any]:
    words = {
        name: getattr(verdict, name) for name in ("cause", "certainty", "subject", "summary", "evidence", "autoscaler")
    }
    return words | {"fixes": fixes_in_context(verdict.fixes, window.cluster.context)}


def _tracks(window: Window, groups: Sequence[NodeGroup]) -> Iterator[GroupTrack]:
    sizes = defaultdict(list)
    for size in GroupSize.objects.filter(group__in=groups).overlapping(window.since, window.until).order_by("start"):
        sizes[size.group_id].append(size)

    def line(group: NodeGroup, column: str) -> tuple[ChartSegment, ...]:
        values = ((size.start, size.end, getattr(size, column)) for size in sizes[group.pk])
        return thinned(window.steps(row for row in values if row[2] is not None), window.since, window.until)

    for group in groups:
        yield GroupTrack(
            name=group.name,
            display_name=group.title,
            target=line(group, "target"),
            ready=line(group, "ready"),
            max=line(group, "max"),
        )
