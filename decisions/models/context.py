"""What surrounds the decisions: the autoscaler, DaemonSets, changes to either, and missing evidence."""

from datetime import datetime

from django.db import models

from decisions.diagnosis.analysis import autoscaler_title
from decisions.models.base import Interval, Revised, cluster_key, index
from decisions.models.groups import NodeGroup
from decisions.models.text import NAME_LENGTH
from decisions.terms import Terms, terms_of


class AutoscalerState(Revised, Interval):
    revised = ("summary",)

    cluster = cluster_key("autoscaler_states")
    kind = models.CharField(max_length=20, default="cluster-autoscaler", db_default="cluster-autoscaler")
    state = models.CharField(max_length=20)
    version = models.CharField(max_length=NAME_LENGTH, null=True)
    modelled_as = models.CharField(max_length=NAME_LENGTH, null=True)
    pod = models.CharField(max_length=NAME_LENGTH, null=True)
    flags = models.JSONField(null=True)
    summary = models.TextField()
    last_loop = models.DateTimeField(null=True)
    """The latest in this interval."""

    class Meta:
        indexes = [index("cluster", "until", "start")]

    @property
    def title(self) -> str:
        return autoscaler_title(self.kind, self.version, self.state)

    def rewind(self, moment: datetime) -> None:
        super().rewind(moment)
        self.last_loop = None  # It changes with every collection, so its earlier values are not kept.

    @property
    def terms(self) -> Terms:
        return terms_of(self.kind)


class DaemonSetSize(Interval):
    cluster = cluster_key("daemonset_sizes")
    name = models.CharField(max_length=NAME_LENGTH)
    cpu = models.BigIntegerField()
    memory = models.BigIntegerField()

    class Meta:
        indexes = [index("cluster", "until", "start")]


class Change(models.Model):
    """A change from one known value to another. A value that becomes known or unknown is not a change."""

    class Kind(models.TextChoices):
        VERSION = "version"
        FLAGS = "flags"
        LIMITS = "limits"
        DAEMONSET = "daemonset"

    cluster = cluster_key("changes")
    at = models.DateTimeField()
    """When it was first seen."""
    kind = models.CharField(max_length=20, choices=Kind)
    subject = models.CharField(max_length=NAME_LENGTH)
    """`autoscaler`, `Karpenter`, a group's name, or a DaemonSet's `namespace/name`."""
    group = models.ForeignKey(NodeGroup, models.SET_NULL, null=True, related_name="changes")
    before = models.TextField()
    after = models.TextField()
    summary = models.TextField()

    class Meta:
        indexes = [index("cluster", "at")]


class GapRecord(Interval):
    """Evidence that was missing, and how to get it."""

    cluster = cluster_key("gaps")
    text = models.TextField()

    class Meta:
        indexes = [index("cluster", "until", "start")]
