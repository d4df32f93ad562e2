"""Why not scaled, and findings: the lists and the drill-downs."""

from django.http import HttpResponse

from dashboard.views.base import PageRequest, cluster_page, paged
from decisions.diagnosis.codes import Cause, Section
from decisions.models.verdicts import workload_of
from decisions.queries import verdicts
from decisions.queries.groups import group_ids
from decisions.queries.scaling import scale_ups_behind, scale_ups_for
from decisions.terms import ANY_NAME

_MOST_PODS = 20
_STATES: dict[str, dict[str, bool]] = {
    "stuck": {"needs_action": True, "ended": False},
    "needed-a-person": {"needs_action": True},
    "expected": {"needs_action": False},
    "ended": {"ended": True},
}


def _causes(*left_out: Section) -> list[Cause]:
    return [cause for cause in Cause if cause.section not in left_out]


@cluster_page
def decisions(page_request: PageRequest) -> HttpResponse:
    state = _STATES.get(page_request.text("state"), {})
    rows = verdicts.decisions_in(
        page_request.cluster,
        page_request.scope.span,
        text=page_request.text("q"),
        cause=page_request.text("cause"),
        moment=page_request.scope.at,
        **state,
    )
    held, rest = verdicts.open_and_ended(rows, page_request.scope.at)
    context = {"page": paged(page_request.request, rest, first=held), "causes": _causes(Section.FINDING, Section.NODE)}
    return page_request.render("pages/decisions.html", context)


@cluster_page
def decision(page_request: PageRequest, pk: int) -> HttpResponse:
    record, at = page_request.record(verdicts.decision_of, pk, "decision"), page_request.scope.at
    outcomes = verdicts.pod_outcomes(record, at)
    asked = page_request.text("pod")
    found = (
        verdicts.wait_under(record, int(asked), at) if record.shape and asked.isdecimal() and len(asked) < 18 else None
    )
    pod, pod_verdicts = found or (None, [])
    run = workload_of(record.kind, pod.name, pod.workload) if pod and record.name == ANY_NAME else ""
    context = {
        "decision": record,
        "workload": record.workload,
        "waited": verdicts.waited_for(record, at),
        "latest": verdicts.latest_verdict(record, at) if record.end else None,
        "findings": verdicts.findings_beside(record, at)[:3],
        "history": verdicts.verdict_history(record, at),
        "pods": paged(page_request.request, verdicts.pods_of(record, at), _MOST_PODS),
        "outcomes": outcomes.items(),
        "scale_ups": scale_ups_for(record, at, run=run),
        "pod": pod,
        "pod_verdicts": pod_verdicts,
        "group_ids": group_ids(page_request.cluster),
    }
    return page_request.render("pages/decision.html", context)


@cluster_page
def findings(page_request: PageRequest) -> HttpResponse:
    rows = verdicts.findings_in(
        page_request.cluster,
        page_request.scope.span,
        text=page_request.text("q"),
        cause=page_request.text("cause"),
        moment=page_request.scope.at,
    )
    held, rest = verdicts.open_and_ended(rows, page_request.scope.at)
    context = {
        "page": paged(page_request.request, rest, first=held),
        "causes": _causes(Section.NOT_A_CANDIDATE, Section.NODE),
    }
    return page_request.render("pages/findings.html", context)


@cluster_page
def finding(page_request: PageRequest, pk: int) -> HttpResponse:
    record, at = page_request.record(verdicts.finding_of, pk, "finding"), page_request.scope.at
    held, rest = verdicts.open_and_ended(verdicts.decisions_explained_by(record, at), at)
    context = {
        "record": record,
        "finding": record.finding,
        "lasted": verdicts.last_seen(record, at) - record.start,
        "decisions": [*held, *rest[:20]][:20],
        "scale_ups": scale_ups_behind(record, at),
        "group_ids": group_ids(page_request.cluster),
    }
    return page_request.render("pages/finding.html", context)
