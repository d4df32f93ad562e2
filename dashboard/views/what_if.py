"""What-if: `whyscale what-if` against the cluster's stored snapshot. It changes and stores nothing."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.views.decorators.http import require_http_methods

from dashboard.access.marks import viewer_may_post
from dashboard.views.base import explains_bad_input, read_page_request
from decisions.cluster.errors import InputError
from decisions.cluster.manifests import Manifests
from decisions.diagnosis.whatif import Changes, parse_changes
from decisions.queries.capacity import spreads_at, zones_at
from decisions.queries.forecast import forecast_for, snapshot_time
from decisions.queries.groups import group_ids, groups_at
from decisions.sources.files import read_manifests


@viewer_may_post
@require_http_methods(["GET", "HEAD", "POST"])
@explains_bad_input
def what_if(request: HttpRequest, name: str) -> HttpResponse:
    page_request = read_page_request(request, name)
    cluster = page_request.cluster
    workload, groups = spreads_at(cluster).first(), groups_at(cluster)
    context: dict[str, Any] = {
        "snapshot_at": snapshot_time(cluster),
        "a_workload": f"{workload.namespace}/{workload.name}" if workload else "shop/web",
        "a_group": groups[0].group.title if groups else "general",
        "zones": zones_at(cluster),
        "lost_zones": request.POST.getlist("lose_zone"),
    }
    if request.method != "POST":
        return page_request.render("pages/what_if.html", context)
    context["refresh_seconds"] = None  # A refresh would replace the answer with the empty form.
    try:
        forecast = forecast_for(cluster, _changes(request.POST))
    except InputError as error:
        return page_request.render("pages/what_if.html", context | {"error": str(error)}, status=400)
    answer = {
        "forecast": forecast,
        "snapshot_at": forecast.at or context["snapshot_at"],
        "group_ids": group_ids(cluster),
    }
    return page_request.render("pages/what_if.html", context | answer)


def _changes(form: QueryDict) -> Changes:
    return parse_changes(
        manifests=_manifests(form.get("manifest", "")),
        replicas=form.get("replicas", "").splitlines(),
        requests=form.get("requests", "").splitlines(),
        maxima=form.get("max", "").splitlines(),
        groups=form.get("add_group", "").splitlines(),
        lost_zones=form.getlist("lose_zone"),
        version=form.get("to_version", "").strip(),
        minima=form.get("min", "").splitlines(),
        instance_types=form.get("instance_type", "").splitlines(),
        threshold=form.get("utilization_threshold", "").strip(),
        limits=form.get("limit", "").splitlines(),
        namespace=form.get("namespace", "").strip(),
    )


def _manifests(text: str) -> Manifests | None:
    if not text.strip():
        return None
    try:
        return read_manifests(text)
    except InputError as error:
        raise InputError(f"The manifest cannot be used: {error}") from error
