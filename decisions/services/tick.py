"""The one schedule, with or without a broker. Each second it claims what is due, and names the jobs to run.

A claim is a conditional update of a due time, so two ticks never claim the same work, and a job that is
lost is made good when it is next due.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import Error, close_old_connections, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from decisions.alerts.sender import claim_channels, send_due
from decisions.models import Cluster, PeriodicTask
from decisions.queries.clusters import watched_clusters
from decisions.services.alerts import check_collection, prune_alerts
from decisions.services.collect import collect
from decisions.services.heartbeat import send_heartbeat
from decisions.services.lease import is_free
from decisions.services.prune import prune
from decisions.services.reports import send_due_reports
from decisions.services.risks import check_risks, is_check_free

log = logging.getLogger(__name__)
TICK_SECONDS = 1
QUEUES = {"collect": 20, "deliver": 20}
"""Each queue has threads of its own, this many to a process. They mostly wait for the network."""
# Clusters that time out can hold only half of the threads, so that the rest are never kept waiting.
_slow_cluster_slots = threading.BoundedSemaphore(QUEUES["collect"] // 2)
_SLOW_SECONDS = 10
# A check for risks holds a whole decoded cluster in memory.
_check_slots = threading.BoundedSemaphore(2)


class Job(NamedTuple):
    name: str
    """A key of `WORK`."""
    arguments: tuple[int | float | str, ...] = ()
    queue: str = "collect"


def tick() -> Iterator[Job]:
    now = timezone.now()
    yield from _due_collections(now)
    yield from _due_risk_check(now)
    yield from (Job("deliver", claim, queue="deliver") for claim in claim_channels(now))
    if claim_periodic_task("check-collection", timedelta(seconds=5), now):
        yield Job("check-collection", queue="deliver")
    if claim_periodic_task("heartbeat", timedelta(minutes=1), now):
        yield Job("heartbeat")
    if claim_periodic_task("reports", timedelta(minutes=5), now):
        yield Job("reports")
    if claim_periodic_task("prune", timedelta(hours=1), now):
        yield Job("prune")
        yield Job("prune-alerts")


def claim_periodic_task(name: str, every: timedelta, now: datetime) -> bool:
    task, _ = PeriodicTask.objects.get_or_create(name=name, defaults={"due_at": now})
    unclaimed = PeriodicTask.objects.filter(name=name, due_at=task.due_at)
    return _is_due(task.due_at, every, now) and bool(unclaimed.update(due_at=now + every))


def _is_due(due_at: datetime, period: timedelta, now: datetime) -> bool:
    """A time far ahead was set before the clock went back."""
    return not now < due_at <= now + period + timedelta(minutes=1)


def _due_collections(now: datetime) -> Iterator[Job]:
    watched = watched_clusters()
    free = watched.filter(is_free(now)).order_by("attempted_at")
    for row in free.values_list("pk", "due_at", "interval", "collections", "failures", named=True):
        period = timedelta(seconds=row.interval)
        # Counting from the due time keeps the tick's own lateness out of the interval.
        following = (row.due_at if abs(now - row.due_at) < period / 2 else now) + period
        if _is_due(row.due_at, period, now) and _claim(watched.filter(pk=row.pk, due_at=row.due_at), due_at=following):
            yield Job("collect", (row.pk, row.collections + row.failures))


def _due_risk_check(now: datetime) -> Iterator[Job]:
    """At most one, so that a fleet's checks are spread out. A snapshot that has been checked is not checked again."""
    has_news = Q(risks_checked_at=None) | Q(risks_checked_at__lt=F("observed_at"))
    waiting = Cluster.objects.filter(has_news, is_check_free(now), Q(watched=True) | ~Q(kind=Cluster.Kind.LIVE))
    for cluster in waiting.exclude(observed_at=None).only("interval", "risks_due_at").order_by("risks_due_at"):
        due_at, period = cluster.risks_due_at, cluster.between_risk_checks
        unclaimed = Cluster.objects.filter(pk=cluster.pk, risks_due_at=due_at)
        if due_at and _is_due(due_at, period, now) and _claim(unclaimed, risks_due_at=now + period):
            yield Job("risks", (cluster.pk,))
            return


@transaction.atomic
def _claim(unclaimed: QuerySet[Cluster], **following: datetime) -> bool:
    """A worker that froze in its write still locks that cluster's row. Waiting for it would stop all the others."""
    return unclaimed.select_for_update(skip_locked=True).exists() and bool(unclaimed.update(**following))


def _collect_if_still_due(cluster_id: int, attempts: int) -> None:
    """A backlog may hold several jobs for one cluster. The first makes the rest needless."""
    cluster = Cluster.objects.filter(pk=cluster_id, watched=True).first()
    if cluster is None or cluster.collections + cluster.failures != attempts:
        return
    if not (cluster.failing_since or cluster.lease or (cluster.collection_seconds or 0) > _SLOW_SECONDS):
        collect(cluster)
    elif _slow_cluster_slots.acquire(blocking=False):
        try:
            collect(cluster)
        finally:
            _slow_cluster_slots.release()
    else:
        Cluster.objects.filter(pk=cluster_id).update(due_at=timezone.now())


def _check_risks_if_room(cluster_id: int) -> None:
    row = Cluster.objects.filter(pk=cluster_id)
    if not _check_slots.acquire(blocking=False):
        row.update(risks_due_at=timezone.now())
        return
    try:
        if cluster := row.first():
            check_risks(cluster)
    finally:
        _check_slots.release()


WORK: dict[str, Callable[..., object]] = {
    "collect": _collect_if_still_due,
    "risks": _check_risks_if_room,
    "deliver": send_due,
    "check-collection": check_collection,
    "prune-alerts": prune_alerts,
    "heartbeat": send_heartbeat,
    "prune": prune,
    "reports": send_due_reports,
}


def run_job(job: Job) -> None:
    _guarded(job.name, lambda: WORK[job.name](*job.arguments))


def run_tick(dispatch: Callable[[Job], object]) -> None:
    _guarded("tick", lambda: [dispatch(job) for job in tick()])


def _guarded(name: str, work: Callable[[], object]) -> None:
    """Nothing is retried here, since the work stays due."""
    try:
        close_old_connections()
        work()
    except Error as error:
        log.error("The database failed during %s: %s", name, " ".join(str(error).split()), extra={"job": name})
    except Exception:
        log.exception("The %s job failed.", name, extra={"job": name})
