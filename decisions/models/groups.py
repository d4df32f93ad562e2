"""Node groups, their sizes, and the events that changed them."""

from datetime import datetime, timedelta
from functools import cached_property

import msgspec
from django.db import models

from decisions import links
from decisions.diagnosis.analysis import Group, Launch, ScaleDown, ScaleUp
from decisions.diagnosis.codes import AutoscalerKind
from decisions.diagnosis.pool_use import ResourceUse, pool_use
from decisions.models.base import Event, Interval, Revised, cluster_key, index
from decisions.models.text import NAME_LENGTH
from decisions.providers.names import display_name


class NodeGroup(models.Model):
    """Its id outlives a change of name, such as from a label's value to the cloud's name."""

    cluster = cluster_key("groups")
    name = models.CharField(max_length=NAME_LENGTH)
    kind = models.CharField(max_length=20, default="NodeGroup", db_default="NodeGroup")
    display_name = models.CharField(max_length=NAME_LENGTH, default="", db_default="")
    aliases = models.JSONField(default=list)
    zones = models.JSONField(default=list)
    instance_type = models.CharField(max_length=NAME_LENGTH, null=True)
    managed = models.BooleanField(null=True)
    gone_at = models.DateTimeField(null=True)
    sources = models.JSONField(default=list)
    """What was read when it was last seen. It cannot be gone while one of these is unread."""
    detail = models.TextField()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_group_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def title(self) -> str:
        """A group that only an event named has no stored display name."""
        return self.display_name or display_name(self.name)

    @property
    def is_pool(self) -> bool:
        return self.kind == "NodePool"

    @property
    def autoscaler(self) -> AutoscalerKind:
        return "karpenter" if self.is_pool else "cluster-autoscaler"

    def get_absolute_url(self) -> str:
        return links.group(self.cluster.name, self.pk)

    @cached_property
    def latest(self) -> Group:
        return msgspec.json.decode(self.detail, type=Group)


class GroupSize(Interval):
    """None is unknown. All are None while the source that knows the group is unread."""

    cluster = cluster_key("group_sizes")
    group = models.ForeignKey(NodeGroup, models.CASCADE, related_name="sizes", db_index=False)
    target = models.BigIntegerField(null=True)
    ready = models.BigIntegerField(null=True)
    registered = models.BigIntegerField(null=True)
    upcoming = models.BigIntegerField(null=True)
    min = models.BigIntegerField(null=True)
    max = models.BigIntegerField(null=True)
    pending = models.BigIntegerField(null=True)
    backoff = models.BooleanField(null=True)
    healthy = models.BooleanField(null=True)
    blocked = models.CharField(max_length=NAME_LENGTH, null=True)
    limits = models.JSONField(null=True)
    """A NodePool's, by resource; likewise `usage`."""
    usage = models.JSONField(null=True)
    lasting_pending = models.BigIntegerField(null=True)
    """While short runs share decisions: `pending` without them. Their pods change `pending` in place."""
    peak_pending = models.BigIntegerField(null=True)
    """Likewise: the highest `pending` in this interval."""

    class Meta:
        indexes = [index("cluster", "until", "start"), index("group", "until", "start")]

    @cached_property
    def resources(self) -> list[ResourceUse]:
        """A NodePool's, the nearest to its limit first."""
        return [] if self.limits is None else pool_use(self.limits, self.usage or {})

    @property
    def nearest_limit(self) -> ResourceUse | None:
        return next((use for use in self.resources if use.limit is not None), None)

    @property
    def fullness(self) -> float | None:
        """Its share of its nearest limit, or of its maximum. From 1, it cannot grow."""
        use = self.nearest_limit or ResourceUse("nodes", self.target, self.max)
        return use.share

    def rewind(self, moment: datetime) -> None:
        super().rewind(moment)
        if self.peak_pending is not None:
            later = PendingByGroup.objects.filter(cluster=self.cluster_id, until__gt=moment).order_by("until")
            for row in later.rewound(moment)[:1]:
                self.pending = row.pods.get(str(self.group_id), 0)


class PendingByGroup(Revised, Interval):
    """Every value that `GroupSize.pending` had while it was changed in place, for all groups in one row."""

    revised = ("pods",)

    cluster = cluster_key("pending_by_group")
    pods = models.JSONField()
    """By group id. Groups with none are left out."""

    class Meta:
        indexes = [index("cluster", "until")]


class GroupPeak(Interval):
    """A live group's sizes merged into their peaks, so that weeks of every group can be drawn from few rows."""

    SETTLE = timedelta(hours=12)
    """For this long after its start, a row takes on higher values."""

    cluster = cluster_key("group_peaks")
    group = models.ForeignKey(NodeGroup, models.CASCADE, related_name="peaks")
    target = models.BigIntegerField(null=True)
    ready = models.BigIntegerField(null=True)
    trouble = models.SmallIntegerField()
    """1 if it was ever in backoff or unhealthy."""

    class Meta:
        indexes = [index("cluster", "until", "start")]


class ScaleUpEvent(Event):
    revised = (
        "requested",
        "rerun",
        "needed",
        "burst_requested",
        "burst_needed",
        "outcome",
        "finished_at",
        "workloads",
        "summary",
        "launched",
    )

    cluster = cluster_key("scale_ups")
    key = models.CharField(max_length=NAME_LENGTH)
    """The analysis's id for it."""
    at = models.DateTimeField()
    """When it happened or, failing that, when it was first seen."""
    requested = models.BigIntegerField()
    rerun = models.BigIntegerField(null=True)
    needed = models.BigIntegerField(null=True)
    burst = models.CharField(max_length=NAME_LENGTH, default="")
    """The key of the first scale-up for the same pods."""
    burst_requested = models.BigIntegerField(null=True)
    burst_needed = models.BigIntegerField(null=True)
    outcome = models.CharField(max_length=20)
    finished_at = models.DateTimeField(null=True)
    workloads = models.JSONField(default=list)
    launched = models.JSONField(null=True)
    """Karpenter's launches. They fill in over time, and `detail` keeps no earlier values."""
    summary = models.TextField()
    detail = models.TextField()

    class Meta:
        indexes = [index("cluster", "at"), index("cluster", "burst")]
        constraints = [models.UniqueConstraint(fields=["cluster", "key"], name="one_scale_up_per_key")]

    def get_absolute_url(self) -> str:
        return links.scale_up(self.cluster.name, self.pk)

    def rewind(self, moment: datetime) -> None:
        super().rewind(moment)
        # Older versions kept no revisions.
        if self.finished_at and self.finished_at > moment:
            self.outcome, self.finished_at, self.summary = "in-progress", None, ""

    @property
    def launches(self) -> tuple[Launch, ...]:
        return msgspec.convert(self.launched or (), tuple[Launch, ...])

    @cached_property
    def scale_up(self) -> ScaleUp:
        return msgspec.json.decode(self.detail, type=ScaleUp)


class ScaleUpShare(models.Model):
    """One group's part of a scale-up's plan."""

    event = models.ForeignKey(ScaleUpEvent, models.CASCADE, related_name="shares")
    group = models.ForeignKey(NodeGroup, models.CASCADE, related_name="scale_up_shares", db_index=False)
    at = models.DateTimeField()
    nodes = models.BigIntegerField()
    before = models.BigIntegerField(null=True)

    class Meta:
        indexes = [index("group", "at")]


class ScaleDownEvent(Event):
    revised = ("summary", "reason")

    cluster = cluster_key("scale_downs")
    key = models.CharField(max_length=NAME_LENGTH)
    at = models.DateTimeField()
    node = models.CharField(max_length=NAME_LENGTH)
    group = models.ForeignKey(NodeGroup, models.SET_NULL, null=True, related_name="scale_downs", db_index=False)
    reason = models.CharField(max_length=NAME_LENGTH, null=True)
    summary = models.TextField()
    detail = models.TextField()

    class Meta:
        indexes = [index("cluster", "at"), index("group", "at")]
        constraints = [models.UniqueConstraint(fields=["cluster", "key"], name="one_scale_down_per_key")]

    def get_absolute_url(self) -> str:
        return links.scale_down(self.cluster.name, self.pk)

    @cached_property
    def scale_down(self) -> ScaleDown:
        return msgspec.json.decode(self.detail, type=ScaleDown)
