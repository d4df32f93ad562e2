"""Node groups, their timelines, and the scale-ups and scale-downs on them."""

from django.http import HttpResponse

from dashboard.charts.groups import MOST_MARKERS, comparison, timeline
from dashboard.charts.sparkline import sparkline
from dashboard.views.base import Visit, cluster_page, newest_events, paged, whole_number
from decisions.queries import groups as queries
from decisions.queries import scaling
from decisions.queries.steps import peak_of
from decisions.queries.verdicts import verdicts_about

_MOST_GROUPS = 200
_FEW = 12


@cluster_page
def groups(visit: Visit) -> HttpResponse:
    span, text, only = visit.scope.charted, visit.text("q").lower(), visit.text("state")
    states = [
        state
        for state in queries.groups_at(visit.cluster, visit.scope.at, since=span.start)
        if text in f"{state.group.name} {state.group.instance_type or ''} {' '.join(state.group.zones)}".lower()
        and {"full": state.is_full, "troubled": state.is_troubled}.get(only, True)
    ]
    page = paged(visit.request, states, _MOST_GROUPS)
    timelines = queries.group_timelines(visit.cluster, span)
    series = {state.group.name: timelines.get(state.group.pk, []) for state in page.rows}
    rows = [
        (state, sparkline(steps, span), peak_of(steps, "target"))
        for state, steps in zip(page.rows, series.values(), strict=True)
    ]
    return visit.render("pages/groups.html", {"page": page, "rows": rows, "chart": comparison(series, span)})


@cluster_page
def group(visit: Visit, pk: int) -> HttpResponse:
    cluster, span = visit.cluster, visit.scope.charted
    state = visit.found(queries.group_of(cluster, pk, visit.scope.at), "group")
    shares = list(scaling.largest_shares(state.group, span)[: MOST_MARKERS + 1])
    downs = list(scaling.scale_downs_in(cluster, span, group=pk)[: MOST_MARKERS + 1])
    changes = list(queries.changes_for(state.group, span)[: MOST_MARKERS + 1])
    steps = queries.group_timeline(state.group, span)
    context = {
        "state": state,
        "group": state.group,
        "size": state.size,
        "troubles": verdicts_about(cluster, state.group.name, visit.scope.at),
        "chart": timeline(cluster.name, steps, span, shares, downs, changes),
        "marks_some": MOST_MARKERS if max(len(shares), len(downs), len(changes)) > MOST_MARKERS else None,
        "events": newest_events(_FEW, scaling.scale_ups_in(cluster, span, group=pk)[:_FEW], downs, changes),
    }
    return visit.render("pages/group.html", context)


@cluster_page
def scale_ups(visit: Visit) -> HttpResponse:
    group_id = whole_number(visit.request, "group")
    rows = scaling.scale_ups_in(visit.cluster, visit.scope.span, group=group_id, outcome=visit.text("outcome"))
    context = {"page": paged(visit.request, rows), "groups": queries.group_names(visit.cluster)}
    return visit.render("pages/scale_ups.html", context)


@cluster_page
def scale_up(visit: Visit, pk: int) -> HttpResponse:
    event = visit.found(scaling.scale_up_of(visit.cluster, pk), "scale-up")
    context = {
        "event": event,
        "scale_up": event.scale_up,
        "most": max(event.requested, event.rerun or 0, event.needed or 0),
        "has_priorities": any(option.priority is not None for option in event.scale_up.options),
        "findings": scaling.findings_about(event)[:3],
        "burst": paged(visit.request, scaling.burst_of(event)),
        "group_ids": queries.group_ids(visit.cluster),
    }
    return visit.render("pages/scale_up.html", context)


@cluster_page
def scale_downs(visit: Visit) -> HttpResponse:
    rows = scaling.scale_downs_in(visit.cluster, visit.scope.span, group=whole_number(visit.request, "group"))
    context = {"page": paged(visit.request, rows), "groups": queries.group_names(visit.cluster)}
    return visit.render("pages/scale_downs.html", context)


@cluster_page
def scale_down(visit: Visit, pk: int) -> HttpResponse:
    event = visit.found(scaling.scale_down_of(visit.cluster, pk), "scale-down")
    return visit.render("pages/scale_down.html", {"event": event, "stays": scaling.stays_before(event)})
