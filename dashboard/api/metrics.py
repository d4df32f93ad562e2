"""/metrics. Labels name clusters, node groups, codes and the namespaces that are opted in, never a workload or pod."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, product
from math import inf

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.frame import Source
from decisions.diagnosis.risks import RiskCode
from decisions.models import BlockerTotal, Cluster, GroupSize
from decisions.models.scheduling import BUCKETS, RunningTotals
from decisions.queries.base import is_stale
from decisions.queries.clusters import ClusterOverview, cluster_overviews, last_listed, sources_being_read
from decisions.queries.risks import RiskStatus, risk_counts, risk_statuses
from decisions.queries.scaling import excess_and_failures
from decisions.queries.scheduling import running_totals

METRICS = {
    "last_collection_timestamp_seconds": "When its pods and nodes were last read, or 0 if they never were.",
    "collection_up": "1 while its pods and nodes are being read. At 0, the metrics about its state are left out.",
    "collection_interval_seconds": "The time between collections.",
    "collection_duration_seconds": "How long the last successful collection took.",
    "collections_total": "Collections that succeeded.",
    "collection_failures_total": "Collections that failed.",
    "source_up": "1 if the last collection read this source.",
    "evidence_gaps": "Pieces of evidence that are missing.",
    "autoscaler_state": "1 for each state that an autoscaler is in.",
    "autoscaler_info": "1 for each autoscaler, with its kind, version and state.",
    "pending_pods": "Pending pods, whatever their cause.",
    "stuck_pods": "Pending pods that need action, by cause.",
    "waiting_pods": "Pending pods that wait as expected, by cause.",
    "oldest_pending_seconds": "How long the oldest pod with this cause had been pending at the last collection.",
    "findings": "Open findings, by cause.",
    "risks": "Risks by code, open or accepted. A code with none has no series unless it was checked in full.",
    "risk_check_up": "1 while the list of risks is up to date.",
    "last_risk_check_timestamp_seconds": "The time of the last snapshot that was checked for risks, or 0.",
    "overprovisioned_nodes": "Nodes beyond the need, in bursts of the last hour that asked for far too many.",
    "failed_scale_ups": "Scale-ups of the last hour that failed or timed out.",
    "time_to_schedule_seconds": "From pending to bound, of every pod that got a node, whether or not seen pending.",
    "pods_left_unscheduled_total": "Pending pods that left without being seen on a node.",
    "stuck_pod_seconds_total": "Seconds that pods were pending for a cause that needs action, summed over the pods.",
    "node_group_target_nodes": "The node group's target size.",
    "node_group_ready_nodes": "The node group's Ready nodes.",
    "node_group_min_nodes": "The node group's minimum size.",
    "node_group_max_nodes": "The node group's maximum size.",
    "node_pool_usage": "The capacity of the NodePool's nodes, by resource: cores, bytes or a count.",
    "node_pool_limit": "The NodePool's limit, in the same units.",
    "blocked_nodes": "Nodes that stay for any reason but being in use, by what keeps them.",
    "idle_cpu_cores": "CPU that pods do not request on those nodes.",
    "idle_memory_bytes": "Memory that pods do not request on those nodes.",
}
_HISTOGRAM = "time_to_schedule_seconds"
_RECENT = timedelta(hours=1)
_Sample = tuple[str, dict[str, str], float]


@dataclass
class _Fleet(Collector):
    listed_at: Mapping[Cluster, datetime | None]

    def collect(self) -> Iterator[Metric]:
        clusters = list(self.listed_at)
        families = {name: _family(name) for name in METRICS}
        totals, capacity = running_totals(clusters), _capacity(clusters)
        read = sources_being_read(clusters)
        checks, risks = risk_statuses(clusters), risk_counts(clusters)
        excess, failed = excess_and_failures(clusters, timezone.now() - _RECENT)
        for overview in cluster_overviews(clusters):
            cluster = overview.cluster
            samples = list(_collection(overview, self.listed_at[cluster], read))
            samples += _scheduling(totals[cluster.pk])
            samples += _risks(checks[cluster.pk], risks[cluster.pk])
            if overview.seen:
                samples += (*_state(overview), *capacity[cluster.pk])
            if overview.seen and read & {(cluster.pk, Source.LOG), (cluster.pk, Source.EVENTS)}:
                samples += (
                    ("overprovisioned_nodes", {}, excess[cluster.pk]),
                    ("failed_scale_ups", {}, failed[cluster.pk]),
                )
            for name, labels, value in samples:
                family = families[_HISTOGRAM if name.startswith(_HISTOGRAM) else name]
                family.add_sample(f"whyscale_{name}", {"cluster": cluster.name, **labels}, value)
        yield from families.values()


def _family(name: str) -> Metric:
    if name == _HISTOGRAM:
        return HistogramMetricFamily(f"whyscale_{name}", METRICS[name])
    return (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(f"whyscale_{name}", METRICS[name])


def _scheduling(by_namespace: Mapping[str, RunningTotals]) -> Iterator[_Sample]:
    for namespace, totals in by_namespace.items():
        labels = {"namespace": namespace} if len(by_namespace) > 1 else {}
        for bound, pods in zip((*BUCKETS, inf), accumulate(totals.buckets), strict=True):
            yield f"{_HISTOGRAM}_bucket", labels | {"le": "+Inf" if bound == inf else f"{bound:.1f}"}, pods
        yield f"{_HISTOGRAM}_count", labels, sum(totals.buckets)
        yield f"{_HISTOGRAM}_sum", labels, totals.waited_seconds
        yield "pods_left_unscheduled_total", labels, totals.left
        for cause, seconds in totals.stuck_seconds.items():
            yield "stuck_pod_seconds_total", labels | {"cause": cause}, seconds


def _risks(status: RiskStatus, counts: Counter[tuple[str, bool]]) -> Iterator[_Sample]:
    checked_at = status.checked_at
    yield "risk_check_up", {}, status.state == "checked"
    yield (
        "last_risk_check_timestamp_seconds",
        {},
        checked_at.timestamp() - status.cluster.clock_skew if checked_at else 0,
    )
    for code, is_accepted in product(RiskCode, (False, True)):
        if counts[code, is_accepted] or (status.report and code not in status.report.unchecked):
            yield (
                "risks",
                {"risk": code.value, "state": "accepted" if is_accepted else "open"},
                counts[code, is_accepted],
            )


def _capacity(clusters: Sequence[Cluster]) -> dict[int, list[_Sample]]:
    """For each cluster's id. A figure that is unknown has no series."""
    figures: list[tuple[int, str, dict[str, str], float | None]] = []
    limits = ("target", "ready", "min", "max")
    sizes = GroupSize.objects.filter(cluster__in=clusters).current()
    for pk, group, usage, allowed, *nodes in sizes.values_list("cluster", "group__name", "usage", "limits", *limits):
        for name, amounts in (("node_pool_usage", usage), ("node_pool_limit", allowed)):
            for resource, amount in (amounts or {}).items():
                labels = {"node_pool": group, "resource": resource}
                figures.append((pk, name, labels, amount / 1000 if resource == "cpu" else amount))
        for limit, value in zip(limits, nodes, strict=True):
            figures.append((pk, f"node_group_{limit}_nodes", {"node_group": group}, value))
    blockers = BlockerTotal.objects.filter(cluster__in=clusters).current().exclude(cause=Cause.UTILIZATION_HIGH)
    for blocker in blockers:
        idle_cores = None if blocker.idle_cpu is None else blocker.idle_cpu / 1000
        values = {
            "blocked_nodes": blocker.nodes,
            "idle_cpu_cores": idle_cores,
            "idle_memory_bytes": blocker.idle_memory,
        }
        figures += ((blocker.cluster_id, name, {"cause": blocker.cause}, value) for name, value in values.items())
    samples: dict[int, list[_Sample]] = defaultdict(list)
    for pk, name, labels, figure in figures:
        if figure is not None:
            samples[pk].append((name, labels, figure))
    return samples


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
    for state in sorted({one.state for one in overview.autoscalers} or {"unknown"}):
        yield "autoscaler_state", {"state": state}, 1
    for one in overview.autoscalers:
        yield "autoscaler_info", {"kind": one.kind, "version": one.version or "", "state": one.state}, 1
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
