"""Checks a cluster's stored snapshot for risks, apart from its collections."""

import logging
import secrets
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db import Error, transaction
from django.db.models import Q
from django.utils import timezone

from decisions.cluster.errors import InputError
from decisions.diagnosis.frame import Source
from decisions.diagnosis.risks import RiskReport
from decisions.models import Checkpoint, Cluster
from decisions.queries.base import now_of
from decisions.queries.reports import declared_prices
from decisions.services.record.risks import record_failed_check, record_risks
from decisions.services.risk_process import LONGEST_SECONDS, CheckInput, report_in_background
from decisions.sources.live import is_of_another_release

log = logging.getLogger(__name__)
LEASE_TERM = timedelta(seconds=LONGEST_SECONDS + 60)
_LONGEST_ERROR = 1000


def is_check_free(now: datetime) -> Q:
    """A lease that ends far ahead was taken before the clock went back."""
    return ~Q(risks_lease_until__gt=now, risks_lease_until__lte=now + 2 * LEASE_TERM)


def check_risks(cluster: Cluster, run: Callable[[CheckInput], RiskReport] = report_in_background) -> bool:
    """True if a list was stored. A failure is stored too, and leaves the last list as it is."""
    now, token = timezone.now(), secrets.token_hex(16)
    row = Cluster.objects.filter(pk=cluster.pk)
    cursors = Checkpoint.objects.filter(cluster=cluster).values_list("cursors", flat=True).first()
    if is_of_another_release(bytes(cursors or b"")):
        row.update(risks_due_at=now + timedelta(seconds=cluster.interval))
        return False
    if not row.filter(is_check_free(now)).update(risks_lease=token, risks_lease_until=now + LEASE_TERM):
        return False
    checkpoint = Checkpoint.objects.filter(cluster=cluster).first() or Checkpoint()
    outcome = _outcome(cluster, checkpoint, run)
    with transaction.atomic():
        # This locks the row, so no other process can take the lease before the commit.
        if not row.filter(risks_lease=token).update(risks_lease="", risks_lease_until=None):
            log.warning("Another check of %s for risks took over, so this one is dropped.", cluster)
            return False
        cluster = row.get()
        if isinstance(outcome, RiskReport):
            record_risks(cluster, outcome, now_of(cluster))
            row.update(risks_checked_at=checkpoint.at)
        else:
            record_failed_check(cluster, " ".join(outcome.split())[:_LONGEST_ERROR], now_of(cluster))
        # An import that was still running leaves a newer snapshot to check.
        if not cluster.is_live and checkpoint.snapshot and checkpoint.at == cluster.observed_at:
            row.update(risks_due_at=None)
    return isinstance(outcome, RiskReport)


def _outcome(cluster: Cluster, checkpoint: Checkpoint, run: Callable[[CheckInput], RiskReport]) -> RiskReport | str:
    """The report, or why there is none."""
    if not checkpoint.snapshot:
        return "There is no snapshot of the cluster to check."
    if not cluster.coverage.filter(source=Source.CLUSTER, end__gte=checkpoint.at).exists():
        return "The snapshot does not list all the cluster's pods and nodes."
    snapshot, cursors = bytes(checkpoint.snapshot), bytes(checkpoint.cursors)
    try:
        return run(CheckInput(snapshot, cursors, checkpoint.memory, cluster.options, declared_prices()))
    except InputError as error:
        return str(error)
    except Error:
        raise
    except Exception as error:
        log.exception("Checking %s for risks failed.", cluster, extra={"cluster": cluster.name})
        return f"Whyscale failed with {type(error).__name__}. Its log has the details to report."
