"""Zone balance, and why each node stays."""

from django.http import HttpResponse

from dashboard.charts.zones import balance
from dashboard.views.base import Page, PageRequest, cluster_page, paged, whole_number
from decisions.diagnosis.codes import Cause, Section
from decisions.queries import capacity
from decisions.queries.cost import cost_at
from decisions.queries.groups import group_titles


@cluster_page
def zones(page_request: PageRequest) -> HttpResponse:
    cluster, at, span = page_request.cluster, page_request.scope.at, page_request.scope.charted
    sizes = list(capacity.zones_at(cluster, at))
    page = paged(page_request.request, capacity.spreads_at(cluster, at, text=page_request.text("q")))
    names = sorted({zone.name for zone in sizes}.union(*(spread.pods for spread in page.rows)))
    context = {
        "zones": sizes,
        "most_nodes": max((zone.nodes for zone in sizes), default=0),
        "reasons": capacity.zone_findings_at(cluster, at)[:10],
        "chart": balance(capacity.zone_timelines(cluster, span, moment=at), span),
        "page": page,
        "zone_names": names,
        "heat": [
            (spread, [spread.pods.get(name, 0) for name in names], sum(spread.pods.values())) for spread in page.rows
        ],
    }
    return page_request.render("pages/zones.html", context)


@cluster_page
def nodes(page_request: PageRequest) -> HttpResponse:
    cluster, at = page_request.cluster, page_request.scope.at
    blockers = capacity.blockers_at(cluster, at)
    group = whole_number(page_request.request, "group")
    ids = capacity.stay_ids_at(cluster, at, text=page_request.text("q"), cause=page_request.text("cause"), group=group)
    page = paged(page_request.request, ids)
    wasteful = [blocker for blocker in blockers if blocker.cause != Cause.UTILIZATION_HIGH]
    context = {
        "cost": cost_at(cluster, at),
        "blockers": wasteful,
        "in_use": next((blocker for blocker in blockers if blocker not in wasteful), None),
        "most_idle": max((blocker.idle_cpu or 0 for blocker in wasteful), default=0),
        "page": Page(capacity.stays_of(page.rows, at), page.previous, page.next),
        "causes": [cause for cause in Cause if cause.section == Section.NODE],
        "groups": group_titles(cluster),
    }
    return page_request.render("pages/nodes.html", context)
