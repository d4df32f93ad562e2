"""Clusters, and what is known about watching them."""

import logging
import zlib
from datetime import datetime, timedelta
from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.utils import timezone

from decisions import links
from decisions.cluster.declared import DeclaredGroup
from decisions.diagnosis.frame import Options
from decisions.diagnosis.memory.memory import Memory
from decisions.models.text import NAME_LENGTH, to_json
from decisions.providers.names import display_name
from decisions.sources.connection import Connection
from decisions.terms import Terms, terms_of

log = logging.getLogger(__name__)
DEFAULT_INTERVAL = 15


class Cluster(models.Model):
    class Kind(models.TextChoices):
        LIVE = "live"
        IMPORTED = "imported"
        DEMO = "demo"

    class Origin(models.TextChoices):
        FILE = "file"
        COMMAND = "command"
        SERVE = "serve"

    name = models.CharField(max_length=100, unique=True)
    """Letters, digits, `.`, `_` and `-`, so that it fits in a URL."""
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.LIVE)
    title = models.TextField(default="")
    description = models.TextField(default="")

    origin = models.CharField(max_length=20, choices=Origin, default=Origin.COMMAND)
    watched = models.BooleanField(default=True)
    """False when it is not collected: it is imported, or no longer declared. Its history stays."""
    context = models.TextField(default="")
    kubeconfig = models.TextField(default="")
    """A path on the collector's machine."""
    in_cluster = models.BooleanField(default=False)
    interval = models.PositiveIntegerField(default=DEFAULT_INTERVAL)
    """Seconds between collections, or between imported frames."""
    group_label = models.TextField(default="")
    node_groups = models.JSONField(default=list)
    """As the configuration file declares them."""
    autoscaler_version = models.TextField(default="")
    metrics = models.BooleanField(default=False)
    aws = models.BooleanField(default=True)
    aws_region = models.TextField(default="")
    aws_role = models.TextField(default="")

    due_at = models.DateTimeField(default=timezone.now)
    lease = models.CharField(max_length=32, default="")
    lease_until = models.DateTimeField(null=True)
    risks_due_at = models.DateTimeField(null=True, default=timezone.now)
    """None once an imported cluster has been checked."""
    risks_lease = models.CharField(max_length=32, default="")
    risks_lease_until = models.DateTimeField(null=True)
    risks_checked_at = models.DateTimeField(null=True)
    """The time of the last snapshot that was checked for risks."""

    created_at = models.DateTimeField(default=timezone.now)
    first_observed_at = models.DateTimeField(null=True)
    """Where its kept history starts."""
    observed_at = models.DateTimeField(null=True)
    """The time of the last recorded frame."""
    is_undated = models.BooleanField(default=False, db_default=False)
    """True when that frame is a paste with no date. `observed_at` is then when it was kept."""
    autoscaler_kinds = models.TextField(default="", db_default="")
    """Those of the last recorded frame, joined by spaces. Headings and labels use their terms."""
    clock_skew = models.FloatField(default=0)
    """Seconds by which the cluster's clock is ahead of ours, when that is enough for frames to go by it."""
    attempted_at = models.DateTimeField(null=True)
    collection_seconds = models.FloatField(null=True)
    """How long the last successful collection took."""
    last_error = models.TextField(default="")
    """Empty once a collection succeeds."""
    failing_since = models.DateTimeField(null=True)
    collections = models.BigIntegerField(default=0)
    failures = models.BigIntegerField(default=0)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return links.cluster(self.name)

    @cached_property
    def group_titles(self) -> dict[str, str]:
        """Display names by full name, as they were when first asked for."""
        return {group.name: group.title for group in self.groups.only("cluster", "name", "display_name")}

    def group_title(self, name: str) -> str:
        """Only a generated name costs a query."""
        short = display_name(name)
        return name if short == name else self.group_titles.get(name, short)

    @property
    def terms(self) -> Terms:
        return terms_of(self.autoscaler_kinds)

    @property
    def is_live(self) -> bool:
        return self.kind == self.Kind.LIVE

    @property
    def options(self) -> Options:
        return Options(
            autoscaler_version=self.autoscaler_version or None,
            group_label=self.group_label or None,
            node_groups=msgspec.convert(self.node_groups, tuple[DeclaredGroup, ...]),
        )

    @property
    def connection(self) -> Connection:
        return Connection(
            context=self.context or None,
            kubeconfig=self.kubeconfig or None,
            in_cluster=self.in_cluster,
            metrics=self.metrics,
            aws=self.aws,
            aws_region=self.aws_region or None,
            aws_role=self.aws_role or None,
            aws_prices=settings.AWS_PRICES,
        )

    def in_its_time(self, ours: datetime) -> datetime:
        return ours + timedelta(seconds=self.clock_skew)

    @property
    def between_risk_checks(self) -> timedelta:
        return timedelta(seconds=max(self.interval, min(20 * self.interval, 300)))

    @property
    def stale_after(self) -> timedelta:
        """The longest time without a collection that does not count as stale or as a gap."""
        return timedelta(seconds=3 * self.interval + (self.collection_seconds or 0))


class Checkpoint(models.Model):
    """What the next collection starts from. It is large, so it is kept apart from the cluster's row."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="checkpoint")
    at = models.DateTimeField()
    packed_memory = models.BinaryField(default=b"")
    cursors = models.BinaryField(default=b"")
    snapshot = models.BinaryField(default=b"")
    """For `decisions.sources.live.frame_from_snapshot`, with the cursors."""

    @property
    def memory(self) -> Memory:
        """An unreadable Memory starts afresh."""
        try:
            return msgspec.json.decode(zlib.decompress(self.packed_memory), type=Memory)
        except (zlib.error, msgspec.DecodeError) as error:
            if self.packed_memory:
                log.warning("What was remembered of %s cannot be read, and starts afresh: %s", self.cluster, error)
            return Memory()


def pack(value: Memory) -> bytes:
    return zlib.compress(to_json(value).encode(), 1)


class Coverage(models.Model):
    """A period in which a source was read without a break. Outside it, history is unknown."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="coverage", db_index=False)
    source = models.CharField(max_length=NAME_LENGTH)
    start = models.DateTimeField()
    end = models.DateTimeField()
    """The last frame that had the source."""
    ongoing = models.BooleanField(default=True)
    """False once a collection has missed the source."""

    class Meta:
        indexes = [models.Index(fields=["cluster", "end"])]


class PeriodicTask(models.Model):
    """When work that belongs to no cluster is next due."""

    name = models.CharField(max_length=100, primary_key=True)
    due_at = models.DateTimeField()
