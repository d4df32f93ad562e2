"""The Risks page, with accepting and withdrawing."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboard.alerts.actions import author, found, reads_and_writes, refusals
from dashboard.views.base import explains_bad_input, paged, read_page_request
from decisions.diagnosis.risks import RiskCode, acceptance_of
from decisions.models import Cluster
from decisions.queries.groups import group_ids
from decisions.queries.risks import acceptances_for, risks_at
from decisions.services.acceptances import LONGEST_REASON, accept_risk, withdraw_acceptance

_UNFOLDED = 3


@reads_and_writes
@explains_bad_input
def risks(request: HttpRequest, name: str) -> HttpResponse:
    page_request = read_page_request(request, name)
    cluster, at = page_request.cluster, page_request.scope.at
    if request.method == "POST":
        with refusals(request):
            _change(request, cluster)
        return redirect(request.get_full_path())
    status, rows = risks_at(cluster, at)
    text, code = page_request.text("q").lower(), page_request.text("risk")
    open_rows = [row for row in rows if not row.accepted_in]
    accepted = [row for row in rows if row.accepted_in]
    own = [one for one in acceptances_for(cluster) if one.cluster_id and at is None]
    covering = {
        row.pk: next((one for one in own if acceptance_of(row.risk, [one.acceptance])), None)
        for row in accepted
        if row.accepted_in == "page"
    }
    page = paged(request, [row for row in open_rows if text in row.subject.lower() and code in ("", row.code)])
    context = {
        "status": status,
        "report": status.report,
        "open_count": len(open_rows),
        "page": page,
        "unfolded": len(page.rows) if len(page.rows) <= _UNFOLDED else 1,
        "codes": [one for one in RiskCode if any(row.code == one for row in open_rows)],
        "accepted": [(row, covering.get(row.pk)) for row in accepted],
        "unused": [one for one in own if one not in covering.values()],
        "group_ids": group_ids(cluster),
        "longest_reason": LONGEST_REASON,
    }
    return page_request.render("pages/risks.html", context)


def _change(request: HttpRequest, cluster: Cluster) -> None:
    form = request.POST
    if "withdraw" in form:
        chosen = (one for one in cluster.acceptances.all() if str(one.pk) == form["withdraw"])
        withdraw_acceptance(found(next(chosen, None), "acceptance"))
        messages.success(request, "The acceptance is withdrawn.")
    else:
        row = accept_risk(
            cluster, form.get("risk", ""), form.get("subject", ""), form.get("reason", ""), author(request)
        )
        messages.success(request, f"The risk {row.code} of {row.subject} is accepted.")
