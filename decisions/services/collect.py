"""One collection: fetch and analyse with no transaction open, then store everything in one short write."""

import logging
import time
from datetime import datetime, timedelta

from django.db import Error, close_old_connections, connection
from django.db.models import F
from django.utils import timezone

from decisions.alerts.evaluate import evaluate_records
from decisions.cluster.errors import InputError
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Source
from decisions.diagnosis.memory.memory import Memory
from decisions.models import Checkpoint, Cluster
from decisions.models.clusters import pack
from decisions.models.text import storable
from decisions.queries.reports import declared_prices
from decisions.services.lease import CollectionLease, LeaseLostError, take_lease
from decisions.services.record import record
from decisions.services.record.context import record_failed_collection
from decisions.services.rerun_caches import RerunCaches
from decisions.sources import live

log = logging.getLogger(__name__)
_caches = RerunCaches()
_LONGEST_ERROR = 1000
_LARGEST_JUMP = timedelta(minutes=5)
_JUMPED = "The API server's clock has jumped ahead of this machine's. Collection resumes once that ends, or has lasted."


def collect(cluster: Cluster) -> bool:
    """True if a collection was stored. A failure is stored too, as the cluster's last error and a gap."""
    lease = take_lease(cluster)
    if lease is None:
        return False
    try:
        with lease.renewed():
            _collect(lease)
    except LeaseLostError:
        log.warning("Another collection of %s took over, so this one is dropped.", cluster)
    except InputError as error:
        _store_failure(lease, str(error))
    except Error as error:
        if not connection.in_atomic_block:
            close_old_connections()
        _store_failure(lease, f"The database refused the write: {error}")
    except Exception as error:
        log.exception("Collecting %s failed.", cluster, extra={"cluster": cluster.name})
        _store_failure(lease, f"Whyscale failed with {type(error).__name__}. Its log has the details to report.")
    else:
        return True
    return False


def _collect(lease: CollectionLease) -> None:
    cluster, started, now = lease.cluster, time.monotonic(), timezone.now()
    stored = Checkpoint.objects.filter(cluster=cluster)
    checkpoint = stored.defer("snapshot").first() or Checkpoint(cluster_id=cluster.pk)
    collection = live.collect(cluster.connection, now, bytes(checkpoint.cursors), lambda: bytes(checkpoint.snapshot))
    at = collection.frame.at or now
    _check_clock(cluster, at, now)
    if collection.is_another_cluster:
        log.warning("%s now leads to another cluster. What was learnt of the former one is dropped.", cluster)
    remembered = Memory() if collection.is_another_cluster else checkpoint.memory
    frame = collection.frame.priced(declared_prices)
    with _caches.lent(cluster.pk) as cache:
        analysis, memory = analyse(frame, remembered, cluster.options, cache)
    columns = {"at": at, "packed_memory": pack(memory), "cursors": collection.cursors}
    if collection.snapshot is not None:
        columns["snapshot"] = collection.snapshot

    was_failing, seconds = cluster.failing_since is not None, time.monotonic() - started
    with lease.ending(**_result(cluster, collection)):
        record(cluster, analysis, frame, collection.seen)
        if not stored.update(**columns):
            Checkpoint.objects.create(cluster_id=cluster.pk, **columns)
        # After the record, which uses the previous collection's duration to decide whether there was a gap.
        cluster.collection_seconds, cluster.clock_skew = seconds, (at - now).total_seconds()
        cluster.save(update_fields=["collection_seconds", "clock_skew"])
        evaluate_records(cluster, timezone.now())
    if cluster.failing_since:
        return
    level = logging.INFO if was_failing or cluster.collections == 1 else logging.DEBUG
    log.log(level, "Collected %s in %.1f s.", cluster, seconds, extra={"cluster": cluster.name, "seconds": seconds})


def _result(cluster: Cluster, collection: live.Collection) -> dict[str, object]:
    """What was read is recorded in any case, but without the pods and nodes the collection has failed."""
    if Source.CLUSTER in collection.seen:
        return {"last_error": "", "failing_since": None, "collections": F("collections") + 1}
    gaps = (gap.text for gap in collection.frame.gaps if gap.source is Source.CLUSTER and not gap.for_forecasts)
    return _failure(cluster, " ".join(gaps) or "The cluster's pods or nodes cannot be listed.")


def _failure(cluster: Cluster, reason: str) -> dict[str, object]:
    reason = storable(" ".join(reason.split()))[:_LONGEST_ERROR]
    if reason != cluster.last_error:
        log.warning("Cannot collect %s: %s", cluster, reason, extra={"cluster": cluster.name})
    since = cluster.failing_since or timezone.now()
    return {"last_error": reason, "failing_since": since, "failures": F("failures") + 1}


def _check_clock(cluster: Cluster, at: datetime, now: datetime) -> None:
    """One time from the future, once recorded, would have every collection refused until it had passed."""
    if cluster.observed_at is None:
        return
    has_held = cluster.last_error == _JUMPED and now - (cluster.failing_since or now) > cluster.stale_after
    if at - cluster.in_its_time(now) > _LARGEST_JUMP and not has_held:
        raise InputError(_JUMPED)
    if at <= cluster.observed_at:
        raise InputError(
            f"The clock is behind the last collection, at {cluster.observed_at:%Y-%m-%d %H:%M:%S} UTC. "
            "Collection resumes once the clock has passed it."
        )


def _store_failure(lease: CollectionLease, reason: str) -> None:
    cluster = lease.cluster
    # The write that failed may have changed the instance.
    cluster.refresh_from_db(fields=["last_error", "failing_since", "observed_at", "first_observed_at"])
    try:
        with lease.ending(**_failure(cluster, reason)):
            record_failed_collection(cluster, timezone.now(), cluster.last_error)
    except LeaseLostError:
        log.warning("Another collection of %s took over, so this failure is dropped.", cluster)
