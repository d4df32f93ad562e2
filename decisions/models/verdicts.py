"""Why pods had no node, and findings about groups and scale-ups."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Self

import msgspec
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Coalesce

from decisions import links
from decisions.diagnosis.analysis import Finding, Workload
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.summary import Status, needs_action, status_of
from decisions.diagnosis.verdict import subject_in_words
from decisions.models.base import (
    FOREVER,
    Interval,
    Intervals,
    LightIntervalManager,
    LightManager,
    Revised,
    cluster_key,
    index,
)
from decisions.models.clusters import Cluster
from decisions.models.fields import MicrosField, UidField
from decisions.models.revisions import values_at
from decisions.models.text import NAME_LENGTH, expanded
from decisions.terms import ANY_NAME, workload_in_words

UNSEEN_LIMIT = timedelta(days=1)
"""After this, missing evidence is not expected back, and what it kept open is ended as unknown."""
_SOURCE_NAMES = {
    "events": "the events",
    "status": "the autoscaler's status",
    "log": "the autoscaler's log",
    "metrics": "the autoscaler's metrics",
    "cloud": "AWS",
}


class Outcome(models.TextChoices):
    """How a decision or a pod's wait ended. It is empty while that lasts."""

    SCHEDULED = "scheduled", "Got a node"
    DELETED = "deleted", "Deleted"
    CHANGED = "changed", "The verdict changed"
    UNKNOWN = "unknown", "No longer pending"


class VerdictInterval(Revised, Interval):
    cause = models.CharField(max_length=NAME_LENGTH)
    certainty = models.CharField(max_length=20)
    subject = models.CharField(max_length=NAME_LENGTH, default="")
    summary = models.TextField()
    autoscaler = models.CharField(max_length=20, default="cluster-autoscaler", db_default="cluster-autoscaler")
    """Whose rules gave this verdict."""

    class Meta:
        abstract = True

    @property
    def label(self) -> str:
        return Cause(self.cause).label_for(self.autoscaler)

    @property
    def shown_subject(self) -> str:
        cluster: Cluster = self.cluster  # type: ignore[attr-defined]
        return subject_in_words(cluster.group_title(self.subject), self.cause, self.autoscaler)


class Decisions(Intervals["Decision"]):
    def shared(self) -> Self:
        return self.filter(shape__isnull=False)

    def at(self, moment: datetime | None) -> Self:
        """Leaves out a shared decision that had ended by then, and was resumed later."""
        rows = super().at(moment)
        if moment is None:
            return rows
        shared = rows.shared().values_list("pk", "revisions")
        return rows.exclude(pk__in=[pk for pk, revisions in shared if "end" in values_at(revisions, moment)])


DecisionManager = LightManager.from_queryset(Decisions)


class Decision(VerdictInterval):
    """One workload's pods under one cause and subject, or those of many short runs. `detail` is the latest."""

    revised = ("certainty", "summary", "since", "pods", "peak_pods", "group_id")

    cluster = cluster_key("decisions")
    namespace = models.CharField(max_length=NAME_LENGTH)
    kind = models.CharField(max_length=NAME_LENGTH)
    name = models.CharField(max_length=NAME_LENGTH)
    since = models.DateTimeField(null=True)
    """When its oldest pod became pending, which may be long before this verdict's `start`."""
    pods = models.IntegerField()
    peak_pods = models.IntegerField()
    group = models.ForeignKey("NodeGroup", models.SET_NULL, null=True, related_name="decisions")
    """The nearest group."""
    outcome = models.CharField(max_length=20, choices=Outcome, default="")
    shape = models.CharField(max_length=16, null=True)
    """For a shared decision, a digest of what its runs have in common. It has no PodCount, and may pause."""
    detail = models.TextField()

    objects = DecisionManager()  # type: ignore[misc]

    class Meta:
        indexes = [
            index("cluster", "until", "start"),
            index("cluster", "name", "namespace", "until"),
            models.Index(fields=["cluster", "until"], condition=models.Q(shape__isnull=False), name="shared_decisions"),
        ]

    def get_absolute_url(self) -> str:
        return links.decision(self.cluster.name, self.pk)

    @property
    def is_nameless(self) -> bool:
        return self.name == ANY_NAME

    @property
    def title(self) -> str:
        """What people read in place of `namespace/name`."""
        words = workload_in_words(f"{self.namespace}/{self.name}")
        return words.capitalize() if self.is_nameless else words

    def reopen(self) -> None:
        super().reopen()
        self.outcome = ""

    @cached_property
    def workload(self) -> Workload:
        return msgspec.json.decode(expanded(self.detail), type=Workload)

    @property
    def waits(self) -> "PodWaits":
        """Of every pod that has had this verdict."""
        return PodWait.objects.having(Q(decision=self))

    @property
    def needs_action(self) -> bool:
        return needs_action(self.cause)

    @property
    def is_not_autoscaler(self) -> bool:
        """Whether something other than the autoscaler blocks its pods."""
        return status_of(self.cause) is Status.NOT_AUTOSCALER


class PodCount(Interval):
    """How many pods a decision held."""

    cluster = cluster_key("pod_counts")
    decision = models.ForeignKey(Decision, models.CASCADE, related_name="counts")
    pods = models.IntegerField()

    class Meta:
        indexes = [index("cluster", "until", "start")]


class PodWaits(Intervals["PodWait"]):
    """A `verdict` is a condition on `decision` and `recorded_at`, which a PodWait and a WaitVerdict both have."""

    def having(self, verdict: Q) -> Self:
        """Those that have had such a verdict, found from the decisions."""
        only = PodWait.objects.filter(verdict, recorded_at__isnull=False).values("pk")
        return self.filter(pk__in=only.union(WaitVerdict.objects.filter(verdict).values("podwait"), all=True))

    def each_verdict(self) -> "models.QuerySet[Any]":
        """A row for each verdict of each wait, with `verdict`, its decision's id, and `given_at`."""
        return self.annotate(
            verdict=Coalesce("verdicts__decision", "decision"),
            given_at=Coalesce("verdicts__recorded_at", "recorded_at"),
        )


def has_had(verdict: Q) -> Q:
    """As `PodWaits.having`, but tested for each wait."""
    among_several = Exists(WaitVerdict.objects.filter(verdict, podwait=OuterRef("pk")))
    return Q(verdict, recorded_at__isnull=False) | Q(among_several)


PodWaitManager = models.Manager.from_queryset(PodWaits)


class PodWait(Interval):
    """One pod that was seen pending, through all its verdicts. `start` is when it became pending."""

    start = MicrosField()
    end = MicrosField(null=True)
    until = models.GeneratedField(
        expression=Coalesce("end", models.Value(FOREVER, MicrosField())), output_field=MicrosField(), db_persist=True
    )
    cluster = cluster_key("pod_waits")
    decision = models.ForeignKey(Decision, models.CASCADE, related_name="last_waits")
    """Its latest verdict."""
    recorded_at = MicrosField(null=True)
    """The collection that gave it its only verdict. None once it has had several, which are then all in `verdicts`."""
    end_recorded_at = MicrosField(null=True)
    """The collection that saw the end, where that is later than `end`."""
    uid = UidField(max_length=NAME_LENGTH)
    namespace = models.CharField(max_length=NAME_LENGTH)
    name = models.CharField(max_length=NAME_LENGTH)
    outcome = models.CharField(max_length=20, choices=Outcome, default="")
    node = models.CharField(max_length=NAME_LENGTH, default="")
    workload = models.CharField(max_length=NAME_LENGTH, default="")
    """For a pod of a shared decision, where `workload_of` cannot tell it from the pod's name."""

    objects = PodWaitManager()  # type: ignore[misc]

    class Meta:
        indexes = [index("cluster", "until", "start"), index("cluster", "name")]

    @property
    def scheduled_at(self) -> datetime | None:
        return self.end if self.outcome == Outcome.SCHEDULED else None

    def rewind(self, moment: datetime) -> None:
        if self.end and (self.end_recorded_at or self.end) > moment:
            self.reopen()
            self.outcome, self.node = "", ""


def workload_of(kind: str, pod: str, stored: str = "") -> str:
    """The name of a one-off workload. Most name a pod after themselves, so a PodWait seldom needs to store it."""
    return stored or (pod if kind == "Pod" else pod.rpartition("-")[0])


class WaitVerdict(models.Model):
    """One verdict of a pod that has had several."""

    podwait = models.ForeignKey(PodWait, models.CASCADE, related_name="verdicts", db_index=False)
    decision = models.ForeignKey(Decision, models.CASCADE, related_name="+")
    recorded_at = MicrosField()
    """The collection that first gave the pod this verdict. Release 0.1.0 did not keep it, and has the wait's start."""

    class Meta:
        unique_together = [("podwait", "decision")]


class FindingRecord(VerdictInterval):
    """One cause and subject. `detail` is the latest."""

    revised = ("certainty", "summary")

    cluster = cluster_key("findings")
    sources = models.JSONField(default=list)
    """The sources of its evidence. It stays open while one is unread, for up to `UNSEEN_LIMIT`."""
    lost_sources = models.JSONField(default=list)
    """Those whose absence ended it. With any, whether it is over is unknown."""
    detail = models.TextField()

    objects = LightIntervalManager()  # type: ignore[misc]

    class Meta:
        indexes = [index("cluster", "until", "start")]

    def get_absolute_url(self) -> str:
        return links.finding(self.cluster.name, self.pk)

    def reopen(self) -> None:
        super().reopen()
        self.lost_sources = []

    @cached_property
    def finding(self) -> Finding:
        return msgspec.json.decode(self.detail, type=Finding)

    @property
    def lost_note(self) -> str:
        """Empty unless it was ended for lack of evidence."""
        lost = " or ".join(_SOURCE_NAMES.get(source, source) for source in self.lost_sources)
        return lost and f"Whyscale could no longer read {lost}, so it cannot tell whether this is over."
