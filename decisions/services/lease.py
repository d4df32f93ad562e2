"""One collection of a cluster at a time. A lease is short and renewed, so that a dead worker's soon runs out."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import Error, connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from decisions.models import Cluster
from decisions.services.record.context import record_failed_collection

log = logging.getLogger(__name__)
# Past this, a collection is taken to hang, and another may replace it.
_LONGEST_SECONDS = 600


class LeaseLostError(Exception):
    pass


def is_free(now: datetime) -> Q:
    return Q(lease_until=None) | Q(lease_until__lte=now)


@dataclass(frozen=True)
class CollectionLease:
    cluster: Cluster

    @property
    def _row(self) -> QuerySet[Cluster]:
        return Cluster.objects.filter(pk=self.cluster.pk, lease=self.cluster.lease)

    @contextmanager
    def renewed(self) -> Iterator[None]:
        done = threading.Event()
        threading.Thread(target=self._renew_until, args=(done,), daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _renew_until(self, done: threading.Event) -> None:
        term, deadline = _term(self.cluster), time.monotonic() + _LONGEST_SECONDS
        while not done.wait(term.total_seconds() / 3) and time.monotonic() < deadline:
            try:
                self._row.update(lease_until=timezone.now() + term)
            except Error as error:
                log.warning("The lease on %s could not be renewed: %s", self.cluster, error)
            finally:
                connection.close()

    @contextmanager
    def ending(self, **columns: object) -> Iterator[None]:
        """A transaction that gives the lease up and sets the columns. Raises LeaseLostError if another holds it."""
        with transaction.atomic():
            if connection.vendor == "postgresql":
                # If this machine vanishes, the server would otherwise keep its locks for hours.
                with connection.cursor() as cursor:
                    cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '60s'")
            # This locks the row, so no other process can take the lease before the commit.
            if not self._row.update(lease="", lease_until=None, **columns):
                raise LeaseLostError
            self.cluster.refresh_from_db(fields=list(columns))
            yield


def take_lease(cluster: Cluster) -> CollectionLease | None:
    """None if it is held, or if any collection has started since `cluster` was read."""
    now, token = timezone.now(), secrets.token_hex(16)
    row = Cluster.objects.filter(is_free(now), pk=cluster.pk, lease=cluster.lease, attempted_at=cluster.attempted_at)
    with transaction.atomic():
        if not row.update(lease=token, lease_until=now + _term(cluster), attempted_at=now):
            return None
        abandoned = cluster.attempted_at if cluster.lease else None
        cluster.refresh_from_db()
        if abandoned:
            record_failed_collection(cluster, abandoned, "a collection was cut short.")
    return CollectionLease(cluster)


def expire_leases() -> None:
    """Releases the leases of a process that is known to have ended. A holder that still runs commits nothing."""
    now = timezone.now()
    Cluster.objects.exclude(lease="").update(lease_until=now, due_at=now)
    Cluster.objects.exclude(risks_lease="").update(risks_lease="", risks_lease_until=None, risks_due_at=now)


def _term(cluster: Cluster) -> timedelta:
    return timedelta(seconds=min(max(2 * cluster.interval, 5), 60))
