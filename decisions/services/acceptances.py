"""Accepts risks and withdraws acceptances. The stored risks follow at once, with no new check."""

from django.db import transaction
from django.utils import timezone

from decisions.cluster.errors import InputError
from decisions.diagnosis.risks import RiskCode, RisksSection
from decisions.models import Cluster, RiskAcceptance
from decisions.models.text import NAME_LENGTH, storable
from decisions.queries.base import now_of
from decisions.services.record.risks import record_acceptances

LONGEST_REASON = 1000


@transaction.atomic
def accept_risk(cluster: Cluster, code: str, subject: str, reason: str, created_by: str = "") -> RiskAcceptance:
    """It replaces an earlier acceptance of the same code and subject."""
    if code not in list(RiskCode):
        raise InputError(f"The risk must be one of {', '.join(RiskCode)}.")
    if subject.count("/") != 1 or not all(subject.split("/")) or " " in subject or not subject.isprintable():
        raise InputError("The subject must be `namespace/name`, in which * stands for any text.")
    if not 0 < len(reason.strip()) <= LONGEST_REASON:
        raise InputError(f"Give a reason for accepting the risk, of up to {LONGEST_REASON:,} characters.")
    cluster = _locked(cluster.pk)
    given = {"reason": storable(reason.strip()), "created_by": created_by, "created_at": timezone.now()}
    row, _ = cluster.acceptances.update_or_create(code=code, subject=storable(subject, NAME_LENGTH), defaults=given)
    record_acceptances(cluster, now_of(cluster))
    return row


@transaction.atomic
def withdraw_acceptance(acceptance: RiskAcceptance) -> None:
    if acceptance.cluster_id is None:
        raise InputError("This risk is accepted by the configuration file. Change it there, and restart.")
    cluster = _locked(acceptance.cluster_id)
    acceptance.delete()
    record_acceptances(cluster, now_of(cluster))


@transaction.atomic
def declare_acceptances(section: RisksSection) -> None:
    """Those of the configuration file."""
    wanted = [
        {
            "cluster_name": storable(one.cluster or ""),
            "code": one.risk.value,
            "subject": storable(one.subject, NAME_LENGTH),
            "reason": storable(one.reason),
        }
        for one in section.accept
    ]
    stored = RiskAcceptance.objects.filter(cluster=None)
    if list(stored.order_by("pk").values("cluster_name", "code", "subject", "reason")) == wanted:
        return
    stored.delete()
    RiskAcceptance.objects.bulk_create(RiskAcceptance(**row) for row in wanted)
    for cluster in Cluster.objects.select_for_update():
        record_acceptances(cluster, now_of(cluster))


def _locked(pk: int) -> Cluster:
    return Cluster.objects.select_for_update().get(pk=pk)
