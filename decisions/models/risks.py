"""What could go wrong before anything is stuck, the checks that found it, and what people have accepted."""

from functools import cached_property

import msgspec
from django.db import models

from decisions.diagnosis.risks import Acceptance, Accepted, Risk, RiskCode, RiskReport
from decisions.models.base import Interval, Revised, cluster_key, index
from decisions.models.clusters import Cluster
from decisions.models.text import NAME_LENGTH


class RiskRecord(Revised, Interval):
    """One risk of one workload, for as long as checks find it."""

    revised = ("detail", "accepted_in", "reason", "accepted_by", "unseen_since")

    cluster = cluster_key("risks")
    code = models.CharField(max_length=NAME_LENGTH)
    subject = models.CharField(max_length=NAME_LENGTH)
    kind = models.CharField(max_length=NAME_LENGTH)
    detail = models.TextField()
    """As the check found it, and so accepted only by an annotation."""
    accepted_in = models.CharField(max_length=20, default="")
    """The source of its acceptance. Empty while it is open."""
    reason = models.TextField(default="")
    accepted_by = models.CharField(max_length=150, default="")
    gaps = models.JSONField(default=list)
    """The codes of the gaps that limited the last check that found it. A further gap cannot end it."""
    unseen_since = models.DateTimeField(null=True)
    """When a further gap began to hide whether it still holds."""
    alert_key = models.CharField(max_length=NAME_LENGTH)

    class Meta:
        indexes = [index("cluster", "until", "start")]

    @cached_property
    def risk(self) -> Risk:
        accepted = {"reason": self.reason, "source": self.accepted_in} if self.accepted_in else None
        found = msgspec.json.decode(self.detail, type=Risk)
        return msgspec.structs.replace(found, accepted=msgspec.convert(accepted, Accepted | None))


class RiskCheck(Revised, Interval):
    """What checks gave besides the risks. It changes in place, and starts anew each hour so that it can be pruned."""

    revised = ("detail", "order", "error", "list_from")

    cluster = cluster_key("risk_checks")
    detail = models.TextField(default="")
    """The report without its time, summary and risks. Empty until a check succeeds."""
    order = models.JSONField(default=list)
    """The ids of the risks, the worst first."""
    error = models.TextField(default="")
    """Why the last check failed. The rest is then what the one before found."""
    list_from = models.DateTimeField(null=True)
    """With an error: the time of the snapshot that was last checked."""

    class Meta:
        indexes = [index("cluster", "until", "start")]

    @cached_property
    def report(self) -> RiskReport | None:
        return msgspec.json.decode(self.detail, type=RiskReport) if self.detail else None


class RiskAcceptance(models.Model):
    """From the page or the API, for one cluster; or from the configuration file, with no `cluster`."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="acceptances")
    cluster_name = models.TextField(default="")
    """The file's, which may name a cluster that is added later. Empty for all."""
    code = models.CharField(max_length=NAME_LENGTH)
    subject = models.CharField(max_length=NAME_LENGTH)
    reason = models.TextField()
    created_by = models.CharField(max_length=150, default="")
    created_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "code", "subject"], name="one_acceptance")]

    @cached_property
    def acceptance(self) -> Acceptance:
        return Acceptance(
            RiskCode(self.code), self.subject, self.reason, "page" if self.cluster_id else "configuration"
        )
