"""Nodes, why they stay, and zones. CPU is in millicores and memory in bytes."""

from datetime import timedelta

from django.db import models

from decisions.models.base import Interval, Revised, cluster_key, index
from decisions.models.groups import NodeGroup
from decisions.models.text import NAME_LENGTH


class NodeLife(Interval):
    """From when the node was first seen; `created` may be earlier."""

    cluster = cluster_key("nodes")
    name = models.CharField(max_length=NAME_LENGTH)
    created = models.DateTimeField(null=True)
    group = models.ForeignKey(NodeGroup, models.SET_NULL, null=True, related_name="nodes")
    zone = models.CharField(max_length=NAME_LENGTH, null=True)
    instance_type = models.CharField(max_length=NAME_LENGTH, null=True)
    capacity_type = models.CharField(max_length=NAME_LENGTH, null=True)
    cpu = models.BigIntegerField(null=True)
    memory = models.BigIntegerField(null=True)

    class Meta:
        indexes = [index("cluster", "until", "start"), index("cluster", "name")]


class NodeStay(Revised, Interval):
    """Why a node stays. `cause` is None while it starts or is being removed."""

    revised = ("certainty", "pod", "idle_cpu", "idle_memory", "summary", "fix", "hourly", "currency", "price_source")

    cluster = cluster_key("node_stays")
    node = models.ForeignKey(NodeLife, models.CASCADE, related_name="stays")
    cause = models.CharField(max_length=NAME_LENGTH, null=True)
    certainty = models.CharField(max_length=20, null=True)
    ready = models.BooleanField(null=True)
    pod = models.CharField(max_length=NAME_LENGTH, null=True)
    idle_cpu = models.BigIntegerField(null=True)
    idle_memory = models.BigIntegerField(null=True)
    summary = models.TextField()
    fix = models.TextField(null=True)
    hourly = models.FloatField(null=True)
    currency = models.CharField(max_length=10, null=True)
    price_source = models.CharField(max_length=20, null=True)

    class Meta:
        indexes = [index("cluster", "until", "start")]


class BlockerTotal(Revised, Interval):
    """The idle capacity of all the nodes that stay for one cause."""

    revised = ("idle_cpu", "idle_memory")

    cluster = cluster_key("blockers")
    cause = models.CharField(max_length=NAME_LENGTH)
    nodes = models.BigIntegerField()
    idle_cpu = models.BigIntegerField(null=True)
    idle_memory = models.BigIntegerField(null=True)

    class Meta:
        indexes = [index("cluster", "until", "start")]


class CostLine(Revised, Interval):
    """One part of an Analysis's `cost`."""

    class Kind(models.TextChoices):
        TOTAL = "total"
        SAVING = "saving"
        STRANDED = "stranded"

    revised = ("figures",)

    cluster = cluster_key("cost_lines")
    kind = models.CharField(max_length=10, choices=Kind)
    key = models.CharField(max_length=NAME_LENGTH)
    """The total's currency, a digest of the saving's holders, or the group."""
    figures = models.JSONField()

    class Meta:
        indexes = [index("cluster", "until", "start")]


class ZoneSize(Revised, Interval):
    revised = ("requested_cpu", "requested_memory")

    cluster = cluster_key("zone_sizes")
    name = models.CharField(max_length=NAME_LENGTH)
    nodes = models.BigIntegerField()
    cpu = models.BigIntegerField()
    memory = models.BigIntegerField()
    requested_cpu = models.BigIntegerField()
    requested_memory = models.BigIntegerField()
    pending_pods = models.BigIntegerField()

    class Meta:
        indexes = [index("cluster", "until", "start")]


class ZonePeak(Interval):
    """As GroupPeak, for a zone."""

    SETTLE = timedelta(hours=3)

    cluster = cluster_key("zone_peaks")
    name = models.CharField(max_length=NAME_LENGTH)
    nodes = models.BigIntegerField()
    pending_pods = models.BigIntegerField()

    class Meta:
        indexes = [index("cluster", "until", "start")]


class WorkloadSpread(Interval):
    cluster = cluster_key("workload_spreads")
    namespace = models.CharField(max_length=NAME_LENGTH)
    kind = models.CharField(max_length=NAME_LENGTH)
    name = models.CharField(max_length=NAME_LENGTH)
    pods = models.JSONField()
    """Pods by zone."""
    skew = models.BigIntegerField()
    max_skew = models.BigIntegerField(null=True)

    class Meta:
        indexes = [index("cluster", "until", "start")]
