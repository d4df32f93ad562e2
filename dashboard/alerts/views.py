"""The pages of alerts and of silences."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from dashboard.alerts.actions import author, found, reads_and_writes, refusals, warn
from dashboard.alerts.forms import AlertSilenceForm, SilenceForm
from dashboard.views.base import explains_bad_input, paged
from decisions.alerts.warnings import rule_warnings, silence_warnings
from decisions.models.text import storable
from decisions.queries import alerts as queries
from decisions.services.alerts import add_silence, close_alert, end_silence

_REFRESH_SECONDS = 15
_MOST_SHOWN = 50


@require_safe
@explains_bad_input
def alert_list(request: HttpRequest) -> HttpResponse:
    resolved, name = request.GET.get("state") == "resolved", storable(request.GET.get("cluster", "").strip())
    rows = queries.resolved_alerts() if resolved else queries.open_alerts()
    context = {
        "tab": "resolved" if resolved else "open",
        "page": paged(request, rows.filter(cluster__name=name) if name else rows),
        "unseen": queries.unseen_clusters(),
        "only_cluster": name,
        "channels": list(queries.channels()),
        "warnings": rule_warnings(),
        "silences": list(queries.silences(active=True)),
        "now": timezone.now(),
        "refresh_seconds": _REFRESH_SECONDS,
    }
    return render(request, "alerts/list.html", context)


@reads_and_writes
def alert_page(request: HttpRequest, uid: str) -> HttpResponse:
    alert = found(queries.alert_with_id(uid), "alert")
    if "close" in request.POST:
        close_alert(alert)
        return redirect(request.get_full_path())
    if "end" in request.POST:
        return _end_silence(request)
    form = AlertSilenceForm(request.POST or None)
    if form.is_valid():
        add_silence(**form.cleaned_data, alert=alert, created_by=author(request))
        messages.success(request, "The silence has begun. Channels still get the resolution.")
        return redirect(request.get_full_path())
    context = {
        "alert": alert,
        "content": alert.content,
        "form": form,
        "silences": queries.silences(active=True).filter(Q(pk__in=alert.silenced_by) | Q(alert=alert)),
        "refresh_seconds": None if request.POST else _REFRESH_SECONDS,
        "deliveries": queries.deliveries().filter(alert=alert)[:_MOST_SHOWN],
        "more_workloads": alert.content.workload_count - len(alert.content.workloads),
    }
    return render(request, "alerts/alert.html", context)


def _end_silence(request: HttpRequest) -> HttpResponse:
    pk = request.POST["end"]
    is_number = pk.isascii() and pk.isdigit() and len(pk) < 16
    end_silence(found(queries.silences().filter(pk=pk).first() if is_number else None, "silence"))
    messages.success(request, "The silence has ended.")
    return redirect(request.get_full_path())


@reads_and_writes
def silence_list(request: HttpRequest) -> HttpResponse:
    if "end" in request.POST:
        return _end_silence(request)
    form = SilenceForm(request.POST or None)
    if form.is_valid():
        with refusals(request, form):
            silence = add_silence(**form.cleaned_data, created_by=author(request))
            messages.success(request, "The silence has begun.")
            warn(request, *silence_warnings([silence]).values())
            return redirect(request.get_full_path())
    silences = [*queries.silences(active=True), *queries.silences(active=False)[:10]]
    warnings = silence_warnings(silences)
    context = {
        "tab": "silences",
        "form": form,
        "silences": [(silence, warnings.get(silence.pk)) for silence in silences],
        "now": timezone.now(),
    }
    return render(request, "alerts/silences.html", context, status=400 if form.errors else 200)
