"""Deletes history that is past retention, in short transactions so that collection is not held up."""

import time
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from decisions.models import Cluster, PodWait, WaitVerdict

_BATCH = 500
_PAUSE_SECONDS = 0.11


def prune() -> int:
    """Deletes old rows and returns their number. Imported clusters and open incidents are kept."""
    cutoff, deleted = timezone.now() - timedelta(days=settings.RETENTION_DAYS), 0
    for cluster in Cluster.objects.filter(kind=Cluster.Kind.LIVE):
        # Nothing will ever end what it had open.
        if not cluster.watched and cluster.observed_at and cluster.observed_at < cutoff:
            deleted += delete_history(cluster)
            continue
        deleted += sum(delete_in_batches(rows) for rows in _expired(cluster, cutoff))
        Cluster.objects.filter(pk=cluster.pk, first_observed_at__lt=cutoff).update(first_observed_at=cutoff)
    return deleted


def delete_history(cluster: Cluster) -> int:
    return sum(map(delete_in_batches, _expired(cluster, timezone.now()))) + cluster.delete()[0]


def delete_in_batches(rows: QuerySet[Any]) -> int:
    deleted = 0
    while batch := list(rows.order_by().values_list("pk", flat=True)[:_BATCH]):
        deleted += rows.model._base_manager.filter(pk__in=batch).only("pk").delete()[0]
        if len(batch) == _BATCH:
            # SQLite has no queue for its write lock: a waiting collection only tries again every 100 ms.
            time.sleep(_PAUSE_SECONDS)
    return deleted


def _still_waited_under(decision: str, cutoff: datetime) -> Q:
    """Any verdict on a pod that still waits is part of an open incident."""
    latest = PodWait.objects.filter(decision=OuterRef(decision), until__gte=cutoff)
    earlier = WaitVerdict.objects.filter(decision=OuterRef(decision), podwait__until__gte=cutoff)
    return Q(Exists(latest)) | Q(Exists(earlier))


def _expired(cluster: Cluster, cutoff: datetime) -> list[QuerySet[Any]]:
    """Children come before their parents, so that no batch cascades far."""
    over = {"until__lt": cutoff, "decision__until__lt": cutoff}
    intervals = (
        cluster.findings,
        cluster.group_sizes,
        cluster.pending_by_group,
        cluster.group_peaks,
        cluster.node_stays,
        cluster.nodes,
        cluster.blockers,
        cluster.cost_lines,
        cluster.zone_sizes,
        cluster.zone_peaks,
        cluster.workload_spreads,
        cluster.autoscaler_states,
        cluster.daemonset_sizes,
        cluster.gaps,
        cluster.risks,
        cluster.risk_checks,
    )
    return [
        cluster.pod_waits.filter(**over),
        cluster.pod_counts.filter(~_still_waited_under("decision", cutoff), **over),
        cluster.decisions.filter(~_still_waited_under("pk", cutoff), until__lt=cutoff),
        *(rows.filter(until__lt=cutoff) for rows in intervals),
        *(rows.filter(at__lt=cutoff) for rows in (cluster.scale_ups, cluster.scale_downs, cluster.changes)),
        cluster.unseen_waits.filter(at__lt=cutoff),
        cluster.coverage.filter(end__lt=cutoff),
        cluster.groups.filter(gone_at__lt=cutoff, scale_up_shares=None),
    ]
