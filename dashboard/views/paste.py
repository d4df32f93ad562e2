"""Paste: `whyscale explain` for text and files from the browser. Nothing is stored unless an admin asks."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from dashboard.access.gate import role_of
from dashboard.access.marks import Role, viewer_may_post
from decisions.cluster.errors import InputError
from decisions.cluster_autoscaler.versions import parse_version
from decisions.diagnosis.analysis import Analysis
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.replay import replay
from decisions.diagnosis.summary import summarise
from decisions.models import Cluster
from decisions.queries.clusters import all_clusters, cluster_named
from decisions.services.import_frames import import_frames
from decisions.sources.files import read_uploads


@viewer_may_post
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def paste(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = {"is_demo": all_clusters().filter(kind=Cluster.Kind.DEMO).exists()}
    if request.method != "POST":
        return render(request, "pages/paste.html", context)
    try:
        options, frame = _options(request), _frame(request)
        if name := request.POST.get("keep", "").strip():
            return redirect(_keep(request, name, frame, options))
        return render(request, "pages/paste.html", context | _answer(replay([frame], options)))
    except InputError as error:
        return render(request, "pages/paste.html", context | {"error": str(error)}, status=400)


def _options(request: HttpRequest) -> Options:
    version = request.POST.get("version", "").strip()
    if version and parse_version(version) is None:
        raise InputError("The autoscaler's version looks like 1.30 or 1.30.2.")
    return Options(autoscaler_version=version or None)


def _frame(request: HttpRequest) -> Frame:
    files = [(upload.name or "a file", upload.read()) for upload in request.FILES.getlist("files")]
    if (text := request.POST.get("text", "")).strip():
        files.append(("the text", text.encode(errors="replace")))
    if not files:
        raise InputError("Paste some text, or choose a file.")
    return read_uploads(files)


def _keep(request: HttpRequest, name: str, frame: Frame, options: Options) -> Cluster:
    if role_of(request) != Role.ADMIN:
        raise InputError("Only an admin can keep a paste. Nothing was stored.")
    if cluster_named(name):
        raise InputError(f"There is already a cluster named {name}. Choose another name.")
    return import_frames(name, [frame], options, pasted_at=timezone.now().replace(microsecond=0)).cluster


def _answer(analysis: Analysis) -> dict[str, Any]:
    summary = summarise(sorted(analysis.workloads, key=lambda one: -len(one.pods)), analysis.findings)
    return {
        "analysis": analysis,
        "workloads": summary.workloads,
        "stuck": summary.stuck.workloads,
        "not_autoscaler": len(summary.not_autoscaler.workloads) + len(summary.not_autoscaler.findings),
        "findings": summary.findings,
        "launches": [launch for scale_up in analysis.scale_ups for launch in scale_up.launches],
        "staying": [node for node in analysis.nodes if node.stays not in (None, Cause.UTILIZATION_HIGH)],
    }
