"""/metrics. Its labels are a cluster's name and codes from fixed lists, never a workload's, pod's or group's name."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from decisions.diagnosis.frame import Source
from decisions.models import Cluster
from decisions.queries.base import is_stale
from decisions.queries.clusters import ClusterOverview, cluster_overviews, last_listed, sources_being_read
from decisions.queries.scaling import excess_and_failures

METRICS = {
    "last_collection_timestamp_seconds": "When its pods and nodes were last read, or 0 if they never were.",
    "collection_up": "1 while its pods and nodes are being read. At 0, the metrics about its state are left out.",
    "collection_interval_seconds": "The time between collections.",
    "collection_duration_seconds": "How long the last successful collection took.",
    "collections_total": "Collections that succeeded.",
    "collection_failures_total": "Collections that failed.",
    "source_up": "1 if the last collection read this source.",
    "evidence_gaps": "Pieces of evidence that are missing.",
    "autoscaler_state": "1 for the state that the autoscaler is in.",
    "pending_pods": "Pending pods, whatever their cause.",
    "stuck_pods": "Pending pods that need action, by cause.",
    "waiting_pods": "Pending pods that wait as expected, by cause.",
    "oldest_pending_seconds": "How long the oldest pod with this cause had been pending at the last collection.",
    "findings": "Open findings, by cause.",
    "overprovisioned_nodes": "Nodes beyond the need, in bursts of the last hour that asked for far too many.",
    "failed_scale_ups": "Scale-ups of the last hour that failed or timed out.",
}
_RECENT = timedelta(hours=1)
_Sample = tuple[str, dict[str, str], float]


@dataclass
class _Fleet(Collector):
    listed_at: Mapping[Cluster, datetime | None]

    def collect(self) -> Iterator[Metric]:
        clusters = list(self.listed_at)
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(f"whyscale_{name}", meaning)
            for name, meaning in METRICS.items()
        }
        read = sources_being_read(clusters)
        excess, failed = excess_and_failures(clusters, timezone.now() - _RECENT)
        for overview in cluster_overviews(clusters):
            cluster = overview.cluster
            samples = list(_collection(overview, self.listed_at[cluster], read))
            if overview.seen:
                samples += _state(overview)
            if overview.seen and read & {(cluster.pk, Source.LOG), (cluster.pk, Source.EVENTS)}:
                samples += (
                    ("overprovisioned_nodes", {}, excess[cluster.pk]),
                    ("failed_scale_ups", {}, failed[cluster.pk]),
                )
            for name, labels, value in samples:
                families[name].add_sample(f"whyscale_{name}", {"cluster": cluster.name, **labels}, value)
        yield from families.values()


def _collection(overview: ClusterOverview, listed_at: datetime | None, read: set[tuple[int, str]]) -> Iterator[_Sample]:
    cluster = overview.cluster
    yield "last_collection_timestamp_seconds", {}, listed_at.timestamp() - cluster.clock_skew if listed_at else 0
    yield "collection_up", {}, overview.seen
    yield "collection_interval_seconds", {}, cluster.interval
    yield "collections_total", {}, cluster.collections
    yield "collection_failures_total", {}, cluster.failures
    if cluster.collection_seconds is not None:
        yield "collection_duration_seconds", {}, cluster.collection_seconds
    for source in Source:
        yield "source_up", {"source": source.value}, (cluster.pk, source) in read and not is_stale(cluster)


def _state(overview: ClusterOverview) -> Iterator[_Sample]:
    yield "evidence_gaps", {}, len(overview.gaps)
    yield "autoscaler_state", {"state": overview.autoscaler.state if overview.autoscaler else "unknown"}, 1
    yield "pending_pods", {}, overview.stuck_pods + overview.waiting_pods
    for name, rows in (("stuck_pods", overview.stuck), ("waiting_pods", overview.waiting)):
        by_cause = defaultdict(list)
        for row in rows:
            by_cause[row.decision.cause].append(row)
        for cause, alike in by_cause.items():
            yield name, {"cause": cause}, sum(row.pods for row in alike)
            yield "oldest_pending_seconds", {"cause": cause}, max(row.waited for row in alike).total_seconds()
    for cause, findings in Counter(finding.cause for finding in overview.findings).items():
        yield "findings", {"cause": cause}, findings


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Of watched clusters only: an imported one would look stale for ever."""
    return HttpResponse(generate_latest(_Fleet(last_listed())), content_type="text/plain; version=0.0.4; charset=utf-8")
