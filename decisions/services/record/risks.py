"""Writes a check's risks as intervals. Call these in a transaction that holds the cluster's row."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from decisions.diagnosis.risks import Risk, RiskReport, acceptance_of
from decisions.models import Cluster, RiskAcceptance, RiskCheck, RiskRecord
from decisions.models.text import to_json
from decisions.queries.risks import acceptances_for
from decisions.services.record.recording import Recording
from decisions.services.record.rows import IntervalTable, Row, as_name

_RISKS = IntervalTable(RiskRecord, key=("code", "subject", "kind"))
_CHECKS = IntervalTable(RiskCheck, key=(), drifting=RiskCheck.revised, settle=timedelta(hours=1))
_MOST_SEPARATE_ALERTS = 5
"""When one check finds more new risks than this, those of each code share an alert."""


def record_risks(cluster: Cluster, report: RiskReport, at: datetime) -> None:
    """`report` was made without the acceptances of the file and the page, which may change while a check runs."""
    recording, acceptances = Recording(cluster, at, None, None), list(acceptances_for(cluster))
    stored = _RISKS.open_rows(recording)
    found = {(risk.risk.value, as_name(risk.subject), as_name(risk.kind)): risk for risk in report.risks}
    is_batch = len(found.keys() - stored.keys()) > _MOST_SEPARATE_ALERTS
    wanted = []
    for key, risk in found.items():
        row = dict(zip(_RISKS.key, key, strict=True)) | _accepted(risk, acceptances)
        row |= {"detail": to_json(risk), "gaps": _gaps(report, risk.risk), "unseen_since": None}
        if key not in stored:
            scope = f"{at:%Y%m%dT%H%M%S}" if is_batch else f"{risk.subject}/{risk.kind}"
            row["alert_key"] = f"risk/{risk.risk}/{scope}"
        wanted.append(row)
    for key, old in stored.items():
        if key not in found and Counter(_gaps(report, old["code"])) - Counter(old["gaps"]):
            wanted.append(_reconsidered(old, acceptances) | {"unseen_since": old["unseen_since"] or at})
    order = list(_RISKS.write(recording, wanted, stored=stored).ids.values())
    rest = to_json(replace(report, at=None, summary="", risks=()))
    _CHECKS.write(recording, [{"detail": rest, "order": order, "error": "", "list_from": None}])


def record_failed_check(cluster: Cluster, error: str, at: datetime) -> None:
    """The risks stay as they are."""
    recording = Recording(cluster, at, None, None)
    last = _CHECKS.open_rows(recording).get((), {"detail": "", "order": []})
    row = {"detail": last["detail"], "order": last["order"], "error": error, "list_from": cluster.risks_checked_at}
    _CHECKS.write(recording, [row])


def record_acceptances(cluster: Cluster, at: datetime) -> None:
    """Applies the acceptances as they are now to the stored risks, which needs no new check."""
    recording, acceptances = Recording(cluster, at, None, None), list(acceptances_for(cluster))
    stored = _RISKS.open_rows(recording)
    _RISKS.write(recording, [_reconsidered(old, acceptances) for old in stored.values()], stored=stored)


def _gaps(report: RiskReport, code: str) -> list[str]:
    return [code, *sorted(gap.code for gap in report.gap_details)] if code in report.unchecked else []


def _reconsidered(old: Row, acceptances: Sequence[RiskAcceptance]) -> Row:
    risk = msgspec.json.decode(old["detail"], type=Risk)
    return {name: old[name] for name in _RISKS.key} | _accepted(risk, acceptances)


def _accepted(risk: Risk, acceptances: Sequence[RiskAcceptance]) -> Row:
    if risk.accepted:
        return {"accepted_in": risk.accepted.source, "reason": risk.accepted.reason, "accepted_by": ""}
    for row in acceptances:
        if accepted := acceptance_of(risk, [row.acceptance]):
            return {"accepted_in": accepted.source, "reason": accepted.reason, "accepted_by": row.created_by}
    return {"accepted_in": "", "reason": "", "accepted_by": ""}
