"""Counts each pod's time to schedule once, whether or not the pod was seen pending."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

import msgspec

from decisions.cluster.pods import Pod
from decisions.diagnosis.summary import NO_ACTION_CAUSES
from decisions.models import MetricNamespace, Outcome, SchedulingCounters, UnseenWait
from decisions.models.scheduling import BUCKETS, OTHER_NAMESPACES, RunningTotals
from decisions.services.record.recording import Recording
from decisions.services.record.rows import Row, as_name, batches

_OVERLAP = timedelta(minutes=2)
"""A listing may lack a pod that was bound just before it: times are in whole seconds, and clocks differ."""


def record_scheduling(recording: Recording, ended_waits: Sequence[Row]) -> None:
    cluster = recording.cluster
    counters, _ = SchedulingCounters.objects.get_or_create(cluster=cluster, defaults={"since": recording.at})
    unseen = Counter(_unseen_waits(recording, counters))
    UnseenWait.objects.bulk_create(
        UnseenWait(cluster=cluster, at=recording.at, namespace=namespace, seconds=seconds, pods=pods)
        for (namespace, seconds), pods in unseen.items()
    )
    named = set(MetricNamespace.objects.values_list("name", flat=True))
    totals = defaultdict(RunningTotals, counters.by_namespace())

    def totals_of(namespace: str) -> RunningTotals:
        return totals[namespace if namespace in named else OTHER_NAMESPACES]

    for (namespace, seconds), pods in unseen.items():
        _observe(totals_of(namespace), seconds, pods)
    for wait in ended_waits:
        if wait["outcome"] == Outcome.SCHEDULED:
            _observe(totals_of(wait["namespace"]), (wait["end"] - wait["start"]).total_seconds(), 1)
        else:
            totals_of(wait["namespace"]).left += 1
    for namespace, cause, pod_seconds in _stuck_since_the_last_collection(recording):
        stuck = totals_of(namespace).stuck_seconds
        stuck[cause] = stuck.get(cause, 0) + pod_seconds
    counters.totals = msgspec.to_builtins(dict(totals))
    counters.save()


def _observe(totals: RunningTotals, seconds: float, pods: int) -> None:
    totals.buckets[bisect_left(BUCKETS, seconds)] += pods
    totals.waited_seconds += seconds * pods


def _unseen_waits(recording: Recording, counters: SchedulingCounters) -> list[tuple[str, int]]:
    """The namespace and seconds of each newly bound pod that has no PodWait. Moves `counters` on to this listing."""
    if recording.frame is None or not recording.listed("Pod"):
        return []
    before, counted = counters.listed_at, set(counters.just_bound)
    bound = list(_bound_after(recording.frame.cluster.pods.values(), (before or recording.at) - _OVERLAP))
    counters.listed_at = recording.at
    counters.just_bound = [_identity(pod) for pod, at in bound if at > recording.at - _OVERLAP]
    if before is None:
        counters.since = recording.at
        return []
    new = [(pod, at) for pod, at in bound if _identity(pod) not in counted]
    seen_pending = set()
    for batch in batches([as_name(pod.name) for pod, _ in new]):
        waits = recording.cluster.pod_waits.filter(name__in=batch, until__gte=before - 2 * _OVERLAP)
        seen_pending |= {"/".join(names) for names in waits.values_list("namespace", "name", "uid")}
    return [
        (as_name(pod.namespace), max(0, min(int((at - pod.created).total_seconds()), 2**31 - 1)))
        for pod, at in new
        if pod.created and _identity(pod) not in seen_pending
    ]


def _bound_after(pods: Iterable[Pod], moment: datetime) -> Iterator[tuple[Pod, datetime]]:
    """A static pod does not pass through the scheduler."""
    for pod in pods:
        if pod.node_name and pod.scheduled and pod.scheduled.status == "True":
            at = pod.scheduled.last_transition_time
            if at and at > moment and not pod.pod_template.is_mirror:
                yield pod, at


def _identity(pod: Pod) -> str:
    return "/".join(map(as_name, (pod.namespace, pod.name, pod.uid)))


def _stuck_since_the_last_collection(recording: Recording) -> list[tuple[str, str, float]]:
    """Pod-seconds by namespace and cause. Time in which the pods were not read adds nothing."""
    cluster, previous = recording.cluster, recording.previous
    if previous is None or recording.at - previous > cluster.stale_after or not recording.listed("Pod"):
        return []
    stuck = cluster.pod_counts.at(previous).exclude(decision__cause__in=NO_ACTION_CAUSES)
    seconds = (recording.at - previous).total_seconds()
    rows = stuck.values_list("decision__namespace", "decision__cause", "pods")
    shared = cluster.decisions.shared().at(previous).exclude(cause__in=NO_ACTION_CAUSES)
    counts = [*rows, *((row.namespace, row.cause, row.pods) for row in shared)]
    return [(namespace, cause, pods * seconds) for namespace, cause, pods in counts]
