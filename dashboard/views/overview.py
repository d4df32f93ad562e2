"""The fleet, the demo's first page, one cluster's overview, and search."""

from datetime import datetime

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.demo_index import demo_index
from dashboard.views.base import PageRequest, cluster_page, explains_bad_input, newest_events, paged
from dashboard.views.scope import read_scope
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.summary import by_root_cause
from decisions.models import BlockerTotal, Cluster
from decisions.models.clusters import DEFAULT_INTERVAL
from decisions.queries import search as finder
from decisions.queries.base import age_of, is_stale
from decisions.queries.capacity import STAYS_AS_MEANT, blockers_at
from decisions.queries.clusters import all_clusters, changes_in, cluster_overviews
from decisions.queries.groups import GroupState, groups_at
from decisions.queries.risks import risks_at
from decisions.queries.scaling import pods_placed_by, scale_downs_in, scale_ups_in
from decisions.queries.verdicts import causes_ever, decisions_in, findings_in

_FEW = 8
_BUILDING_SECONDS = 2


@require_safe
@explains_bad_input
def fleet(request: HttpRequest) -> HttpResponse:
    scope, clusters = read_scope(request, None), list(all_clusters())
    live = cluster_overviews([cluster for cluster in clusters if cluster.is_live], scope.at)
    watched = [overview for overview in live if overview.cluster.watched]
    recordings = [cluster for cluster in clusters if not cluster.is_live]
    demos = sorted((cluster for cluster in recordings if cluster.kind == Cluster.Kind.DEMO), key=lambda one: one.pk)
    causes = causes_ever(demos)
    incidents = [(demo, causes[demo.pk] or [Cause(row.cause) for row in _blockers_to_fix(demo)]) for demo in demos]
    leads = {name: entry.lead for name, entry in demo_index().items() if entry.lead}
    stuck = sorted((row for overview in watched for row in overview.stuck), key=lambda row: (-row.pods, -row.waited))
    unseen = [overview.cluster for overview in watched if not overview.seen]
    live.sort(key=lambda overview: (not overview.cluster.watched, overview.seen, -overview.stuck_pods))
    context = {
        "scope": scope,
        "live": [(overview, age_of(overview.cluster), is_stale(overview.cluster)) for overview in live],
        "unseen": unseen,
        "any_seen": len(unseen) < len(watched),
        "stuck": paged(request, stuck),
        "not_autoscaler": [row for overview in watched for row in overview.summary.not_autoscaler.workloads],
        "stuck_pods": sum(row.pods for row in stuck),
        "findings": [finding for overview in watched for finding in overview.summary.stuck.findings],
        "incidents": incidents,
        "leading": [(cluster, found, leads[cluster.name]) for cluster, found in incidents if cluster.name in leads],
        "others": [(cluster, found) for cluster, found in incidents if cluster.name not in leads],
        "imported": [cluster for cluster in recordings if cluster.kind != Cluster.Kind.DEMO],
        "refresh_seconds": DEFAULT_INTERVAL if (watched or not clusters) and not scope.is_past else None,
    }
    if not incidents or live:
        return render(request, "pages/fleet.html", context)
    to_come = len(demo_index()) - sum(1 for cluster, _ in incidents if cluster.title)
    building = {"to_come": to_come, "refresh_seconds": _BUILDING_SECONDS if to_come else None}
    return render(request, "pages/demo.html", context | building)


@cluster_page
def cluster_overview(page_request: PageRequest) -> HttpResponse:
    cluster, at, span = page_request.cluster, page_request.scope.at, page_request.scope.span
    (overview,) = cluster_overviews([cluster], at)
    groups = sorted(groups_at(cluster, at), key=_urgency)
    scale_ups = list(scale_ups_in(cluster, span, moment=at)[:_FEW])
    events = scale_ups, scale_downs_in(cluster, span, moment=at)[:_FEW], changes_in(cluster, span)[:_FEW]
    moment = page_request.scope.moment
    ended = [
        *decisions_in(cluster, span, needs_action=True).filter(until__lte=moment)[:_FEW],
        *findings_in(cluster, span).filter(until__lte=moment)[:_FEW],
    ]
    blockers = _blockers_to_fix(cluster, at)
    placed = pods_placed_by(cluster, scale_ups, moment)
    risk_status, risks = risks_at(cluster, at)
    context = {
        "risk_status": risk_status,
        "open_risks": [row for row in risks if not row.accepted_in],
        "overview": overview,
        "expected": overview.summary.expected,
        "not_autoscaler": overview.summary.not_autoscaler,
        "stuck": paged(page_request.request, by_root_cause(overview.stuck, lambda row: row.pods)),
        "findings": overview.summary.stuck.findings,
        "groups": groups[:_FEW],
        "blockers": blockers,
        "blocked_nodes": sum(blocker.nodes for blocker in blockers),
        "leads_with_nodes": blockers and not (overview.stuck or overview.waiting or overview.findings),
        "group_count": len(groups),
        "placed_pods": placed.total(),
        "placed_by": [event for event in scale_ups if placed[event.pk]],
        "events": newest_events(_FEW, *events),
        "ended": sorted(ended, key=lambda record: record.until, reverse=True)[:_FEW],
    }
    return page_request.render("pages/overview.html", context)


def _blockers_to_fix(cluster: Cluster, moment: datetime | None = None) -> list[BlockerTotal]:
    return [blocker for blocker in blockers_at(cluster, moment) if blocker.cause not in STAYS_AS_MEANT]


def _urgency(state: GroupState) -> tuple[bool, bool, float, bool]:
    size = state.size
    # A group with a maximum of 0 is switched off, and is not urgent.
    share = (size.fullness or 0) if size and size.max != 0 else 0
    return not state.is_troubled, not (size and size.pending), -share, not state.group.is_pool


@require_safe
def search(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()[:600]
    matches = finder.search(text)
    context = {"text": text, "matches": matches, "any": any(matches), "most": finder.MOST}
    return render(request, "pages/search.html", context)
