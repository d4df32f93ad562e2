"""Time to schedule: the target, the pods that were never seen pending, and the running totals behind /metrics."""

import msgspec
from django.db import models

from decisions.models.base import cluster_key, index
from decisions.models.clusters import Cluster
from decisions.models.text import NAME_LENGTH

BUCKETS = (1, 5, 15, 30, 60, 120, 180, 300, 600, 900, 1800, 3600)
"""The histogram's upper bounds, in seconds. Stored counts go by position in this list."""
OTHER_NAMESPACES = "_other"
"""No namespace can have this name."""


class SchedulingTarget(models.Model):
    """From the configuration file. There is one row or none."""

    percent = models.FloatField()
    within_seconds = models.PositiveIntegerField()
    excluded_namespaces = models.JSONField(default=list)
    excluded_causes = models.JSONField(default=list)


class MetricNamespace(models.Model):
    """From the configuration file: a namespace that has series of its own."""

    name = models.CharField(max_length=NAME_LENGTH, primary_key=True)


class UnseenWait(models.Model):
    """Pods that a collection found on a node, and that no collection had seen pending."""

    cluster = cluster_key("unseen_waits")
    at = models.DateTimeField()
    """The collection that found them."""
    namespace = models.CharField(max_length=NAME_LENGTH)
    seconds = models.PositiveIntegerField()
    """From each pod's creation to its binding."""
    pods = models.PositiveIntegerField()

    class Meta:
        indexes = [index("cluster", "at")]


class RunningTotals(msgspec.Struct):
    buckets: list[int] = msgspec.field(default_factory=lambda: [0] * (len(BUCKETS) + 1))
    """Scheduled pods in each of `BUCKETS`, and then above the last. Not cumulative."""
    waited_seconds: float = 0
    left: int = 0
    """Pods that left without being seen on a node."""
    stuck_seconds: dict[str, float] = {}
    """By cause."""


class SchedulingCounters(models.Model):
    """Only ever added to, in the transaction that records a collection, and never pruned."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="scheduling_counters")
    since = models.DateTimeField()
    """The first collection that looked for pods that were never seen pending."""
    listed_at = models.DateTimeField(null=True)
    """The last such collection."""
    just_bound = models.JSONField(default=list)
    """The pods that it found newly bound, so that the next does not count them again."""
    totals = models.JSONField(default=dict)

    def by_namespace(self) -> dict[str, RunningTotals]:
        return msgspec.convert(self.totals, dict[str, RunningTotals])
