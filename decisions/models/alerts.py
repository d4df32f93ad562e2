"""Alerts, the rules and silences that shape them, and the outbox that carries them to channels."""

from datetime import datetime
from functools import cached_property
from typing import Literal

import msgspec
from django.db import models
from django.db.models import Q

from decisions.diagnosis.verdict import Fix, Record
from decisions.models.clusters import Cluster
from decisions.models.text import NAME_LENGTH

Severity = Literal["page", "ticket"]


class HeldWorkload(Record, frozen=True, kw_only=True):
    namespace: str
    kind: str
    name: str
    pods: int
    url: str


class Content(Record, frozen=True, kw_only=True):
    """What an alert says. It is part of the webhook's body, and cut to fit the smallest receiver."""

    cluster: str
    severity: Severity
    rule: str
    title: str
    cause: str | None = None
    certainty: str | None = None
    subject: str | None = None
    summary: str = ""
    waiting: str | None = None
    fixes: tuple[Fix, ...] = ()
    workloads: tuple[HeldWorkload, ...] = ()
    workload_count: int = 0
    pods: int = 0
    url: str = ""


class Origin(models.TextChoices):
    DASHBOARD = "dashboard", "the dashboard"
    FILE = "file", "the configuration file"
    ENVIRONMENT = "environment", "a flag or variable"
    DEFAULT = "default", "default"


class _InUse(models.Manager["Channel"]):
    def get_queryset(self) -> models.QuerySet["Channel"]:
        return super().get_queryset().filter(removed_at=None)


class Channel(models.Model):
    class Takes(models.TextChoices):
        ALL = "all", "Pages and tickets"
        PAGES = "pages", "Pages only"
        NAMED = "named", "Only rules that name it"

    name = models.CharField(max_length=100, unique=True)
    kind = models.CharField(max_length=20)
    takes = models.CharField(max_length=20, choices=Takes)
    origin = models.CharField(max_length=20, choices=Origin, default=Origin.DASHBOARD)
    sealed = models.TextField()
    """The URL and secret, encrypted."""

    disabled = models.BooleanField(default=False)
    """The receiver answered that it no longer exists. Deliveries wait until the channel is changed or tested."""
    paused_until = models.DateTimeField(null=True)
    failures = models.IntegerField(default=0)
    """Consecutive failures."""
    last_error = models.TextField(default="")
    last_error_at = models.DateTimeField(null=True)
    last_sent_at = models.DateTimeField(null=True)
    repeat_at = models.DateTimeField(null=True)
    """When firing alerts are next repeated to a receiver that expires them."""
    lease = models.CharField(max_length=32, default="")
    lease_until = models.DateTimeField(null=True)
    removed_at = models.DateTimeField(null=True)
    """A removed channel gets nothing new, and stays under another name to send what it still has."""
    former_name = models.CharField(max_length=100, default="")

    with_removed = models.Manager["Channel"]()
    objects = _InUse()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def read_only(self) -> bool:
        return self.origin != Origin.DASHBOARD or self.removed_at is not None

    @property
    def state(self) -> Literal["disabled", "failing", "working", "untried"]:
        if self.disabled:
            return "disabled"
        if self.failures:
            return "failing"
        return "working" if self.last_sent_at else "untried"


class StoredRule(models.Model):
    """A rule from the dashboard or the file. It takes the place of a default rule of its name."""

    name = models.CharField(max_length=100)
    origin = models.CharField(max_length=20, choices=Origin)
    detail = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "origin"], name="one_rule_per_name_and_origin")]


class Alert(models.Model):
    """One root cause in one cluster, from when a rule first matches it until it is over."""

    class State(models.TextChoices):
        PENDING = "pending"
        FIRING = "firing"
        RESOLVED = "resolved"

    uid = models.CharField(max_length=40, unique=True)
    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, related_name="alerts")
    """An alert outlives its cluster, so that its resolution is still sent."""
    key = models.CharField(max_length=NAME_LENGTH)
    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    severity = models.CharField(max_length=20)
    detail = models.TextField()
    members = models.JSONField(default=list)
    """Every workload that it affects, as `namespace/kind/name`."""
    rules = models.JSONField(default=list)
    """The names of the rules that last matched it at its severity."""
    sequence = models.IntegerField(default=0)

    started_at = models.DateTimeField()
    fired_at = models.DateTimeField(null=True)
    silenced = models.BooleanField(default=False)
    silenced_by = models.JSONField(default=list)
    """The ids of the silences that cover all of it, or a part."""
    unmatched_at = models.DateTimeField(null=True)
    """When rules stopped matching it. It clears from then, or from when nothing else holds it open."""
    clear_since = models.DateTimeField(null=True)
    clear_after = models.IntegerField(default=0)
    """Seconds for which it must stay clear, if its rules are gone."""
    note = models.TextField(default="")
    """Why it is still open though no rule matches, or how it ended."""
    resolved_at = models.DateTimeField(null=True, db_index=True)
    outcome = models.CharField(max_length=20, default="")
    """`cleared` if it was seen to be over, and `unknown` if it was closed though it may still hold."""

    class Meta:
        indexes = [models.Index(fields=["cluster", "key", "resolved_at"])]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "key"], condition=Q(resolved_at=None), name="one_open_alert")
        ]

    def discard(self, now: datetime) -> None:
        """Ends an alert that never fired. It is kept, unlisted, for a silence that was made on it."""
        if not self.silences.exists():
            self.delete()
            return
        self.clear_since, self.resolved_at = self.clear_since or now, now
        self.save()

    @cached_property
    def content(self) -> Content:
        return msgspec.json.decode(self.detail, type=Content)

    @property
    def path(self) -> str:
        """Of the page that explains it, whichever address Whyscale had when it fired."""
        return "".join(self.content.url.rpartition("/clusters/" + self.content.cluster + "/")[1:])


class Route(models.Model):
    """The last message about an alert that a channel was sent."""

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="routes", db_index=False)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="routes")
    key = models.CharField(max_length=NAME_LENGTH)
    """The alert's key at that time."""
    message = models.TextField()
    updated_at = models.DateTimeField(null=True)
    """When the last update was sent."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["alert", "channel"], name="one_route")]


class Delivery(models.Model):
    """One message for one channel. Those of one thread go in the order of their ids."""

    class State(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        FAILED = "failed"

    uid = models.CharField(max_length=40)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    alert = models.ForeignKey(Alert, models.SET_NULL, null=True, related_name="deliveries")
    thread = models.CharField(max_length=40)
    event = models.CharField(max_length=20)
    title = models.TextField()
    message = models.TextField()

    state = models.CharField(max_length=20, choices=State, default=State.WAITING)
    created_at = models.DateTimeField(db_index=True)
    due_at = models.DateTimeField()
    attempts = models.IntegerField(default=0)
    attempted_at = models.DateTimeField(null=True)
    last_error = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(fields=["channel", "thread", "state", "id"]),
            models.Index(fields=["channel", "state", "id"]),
        ]


class Silence(models.Model):
    """Each field that is set must match. The patterns are those of a rule's filters."""

    cluster = models.CharField(max_length=NAME_LENGTH, default="")
    namespace = models.CharField(max_length=NAME_LENGTH, default="")
    group = models.CharField(max_length=NAME_LENGTH, default="")
    cause = models.CharField(max_length=NAME_LENGTH, default="")
    rule = models.CharField(max_length=NAME_LENGTH, default="")
    alert = models.ForeignKey(Alert, models.CASCADE, null=True, related_name="silences")
    covers_pages = models.BooleanField(default=True)
    """False when it was made on a ticket, so that it does not silence the page that the ticket may become."""
    reason = models.TextField(default="")
    created_by = models.CharField(max_length=150, default="")
    created_at = models.DateTimeField()
    until = models.DateTimeField(db_index=True)
