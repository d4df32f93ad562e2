"""The pages of rules."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from dashboard.access.marks import admin_only
from dashboard.alerts.actions import found, reads_and_writes, refusals, warn
from dashboard.alerts.forms import RuleForm
from decisions.alerts.routing import reached
from decisions.alerts.rules import CONDITIONS, FILTERS, as_duration, rules_in_force
from decisions.alerts.warnings import rule_warning
from decisions.queries.alerts import channels
from decisions.services.alerts import add_rule, remove_rule, save_rule


@require_safe
def rule_list(request: HttpRequest) -> HttpResponse:
    known = list(channels())
    rows = [
        {
            "rule": rule,
            "origin": origin,
            "meaning": CONDITIONS[rule.when].meaning,
            "after": as_duration(rule.after),
            "filters": {name: getattr(rule, name) for name in FILTERS if getattr(rule, name)},
            "channels": [channel.name for channel in reached(rule, rule.severity, known)],
            "warning": rule_warning(rule, known),
        }
        for rule, origin in rules_in_force().values()
    ]
    return render(request, "alerts/rules.html", {"tab": "rules", "rows": rows})


@admin_only
def new_rule(request: HttpRequest) -> HttpResponse:
    return rule_page(request)


@reads_and_writes
def rule_page(request: HttpRequest, name: str = "") -> HttpResponse:
    current = found(rules_in_force().get(name), "rule") if name else None
    removing = bool(current) and "remove" in request.POST
    known = list(channels())
    names = [channel.name for channel in known]
    form = RuleForm(None if removing else request.POST or None, names, current.rule if current else None)
    if removing:
        with refusals(request):
            remove_rule(name)
            messages.success(request, f"{name} is back to its defaults." if name in CONDITIONS else f"{name} is gone.")
            return redirect("alerts:rules")
    elif form.is_valid():
        with refusals(request, form):
            (save_rule if current else add_rule)(form.spec)
            messages.success(request, f"{form.spec.name} applies from the next collection.")
            warn(request, rule_warning(rules_in_force()[form.spec.name].rule, known))
            return redirect("alerts:rules")
    warning = rule_warning(current.rule, known) if current else None
    context = {"form": form, "current": current, "is_default": name in CONDITIONS, "warning": warning}
    return render(request, "alerts/rule.html", context, status=400 if request.POST else 200)
