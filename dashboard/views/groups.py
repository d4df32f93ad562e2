"""Node groups, their timelines, and the scale-ups and scale-downs on them."""

from django.http import HttpResponse

from dashboard.charts.groups import MOST_MARKERS, comparison, event_marks, pool_timeline, timeline
from dashboard.charts.sparkline import sparkline
from dashboard.views.base import PageRequest, cluster_page, newest_events, paged, whole_number
from decisions.queries import groups as queries
from decisions.queries import scaling
from decisions.queries.steps import peak_of
from decisions.queries.verdicts import verdicts_about

_MOST_GROUPS = 200
_FEW = 12


@cluster_page
def groups(page_request: PageRequest) -> HttpResponse:
    span, text, only = page_request.scope.charted, page_request.text("q").lower(), page_request.text("state")
    states = [
        state
        for state in queries.groups_at(page_request.cluster, page_request.scope.at, since=span.start)
        if text
        in " ".join((state.group.name, state.group.title, state.group.instance_type or "", *state.group.zones)).lower()
        and {"full": state.is_full, "troubled": state.is_troubled}.get(only, True)
    ]
    page = paged(page_request.request, states, _MOST_GROUPS)
    timelines = queries.group_timelines(page_request.cluster, span, moment=page_request.scope.at)
    series = {state.group.title: timelines.get(state.group.pk, []) for state in page.rows}
    rows = [
        (state, sparkline(steps, span), peak_of(steps, "target"))
        for state, steps in zip(page.rows, series.values(), strict=True)
    ]
    only_pools = page_request.cluster.terms.only_pools
    context = {"page": page, "rows": rows, "chart": comparison(series, span), "only_pools": only_pools}
    return page_request.render("pages/groups.html", context)


@cluster_page
def group(page_request: PageRequest, pk: int) -> HttpResponse:
    cluster, span, at = page_request.cluster, page_request.scope.charted, page_request.scope.at
    state = page_request.found(queries.group_of(cluster, pk, page_request.scope.at), "group")
    shares = list(scaling.largest_shares(state.group, span, at)[: MOST_MARKERS + 1])
    downs = list(scaling.scale_downs_in(cluster, span, group=pk, moment=at)[: MOST_MARKERS + 1])
    changes = list(queries.changes_for(state.group, span)[: MOST_MARKERS + 1])
    steps = queries.group_timeline(state.group, span)
    marks = event_marks(cluster.name, state.group.is_pool, shares, downs, changes)
    if not (steps or shares or downs):
        chart = None
    elif state.group.is_pool:
        chart = pool_timeline(steps, queries.resource_timelines(state.group, span), span, marks)
    else:
        chart = timeline(steps, span, marks)
    context = {
        "state": state,
        "group": state.group,
        "size": state.size,
        "open_verdicts": verdicts_about(cluster, state.group.name, page_request.scope.at),
        "chart": chart,
        "marks_some": MOST_MARKERS if max(len(shares), len(downs), len(changes)) > MOST_MARKERS else None,
        "events": newest_events(_FEW, scaling.scale_ups_in(cluster, span, group=pk, moment=at)[:_FEW], downs, changes),
    }
    return page_request.render("pages/group.html", context)


@cluster_page
def scale_ups(page_request: PageRequest) -> HttpResponse:
    group_id = whole_number(page_request.request, "group")
    rows = scaling.scale_ups_in(
        page_request.cluster,
        page_request.scope.span,
        group=group_id,
        outcome=page_request.text("outcome"),
        moment=page_request.scope.at,
    )
    context = {"page": paged(page_request.request, rows), "groups": queries.group_names(page_request.cluster)}
    return page_request.render("pages/scale_ups.html", context)


@cluster_page
def scale_up(page_request: PageRequest, pk: int) -> HttpResponse:
    at = page_request.scope.at
    event = page_request.record(scaling.scale_up_of, pk, "scale-up")
    context = {
        "event": event,
        "scale_up": event.scale_up,
        "most": max(event.requested, event.rerun or 0, event.needed or 0),
        "has_priorities": any(option.priority is not None for option in event.scale_up.options),
        "findings": scaling.findings_about(event, at)[:3],
        "burst": paged(page_request.request, scaling.burst_of(event, at)),
        "group_ids": queries.group_ids(page_request.cluster),
    }
    return page_request.render("pages/scale_up.html", context)


@cluster_page
def scale_downs(page_request: PageRequest) -> HttpResponse:
    rows = scaling.scale_downs_in(
        page_request.cluster,
        page_request.scope.span,
        group=whole_number(page_request.request, "group"),
        moment=page_request.scope.at,
    )
    context = {"page": paged(page_request.request, rows), "groups": queries.group_names(page_request.cluster)}
    return page_request.render("pages/scale_downs.html", context)


@cluster_page
def scale_down(page_request: PageRequest, pk: int) -> HttpResponse:
    event = page_request.record(scaling.scale_down_of, pk, "scale-down")
    return page_request.render(
        "pages/scale_down.html", {"event": event, "stays": scaling.stays_before(event, page_request.scope.at)}
    )
