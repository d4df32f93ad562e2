"""The parts of an explanation: evidence, fixes, and a cause with both."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from decisions.diagnosis.codes import AutoscalerKind, Cause, Certainty
from decisions.providers.names import display_name


class Record(Struct, frozen=True, kw_only=True, gc=False):
    """Part of the JSON contract, and stored as JSON: add fields with defaults, and never rename one."""


class Evidence(Record, frozen=True, kw_only=True):
    source: str
    """event, log, status, cloud, cluster, flags, metrics, paste or re-run."""
    text: str
    at: datetime | None = None


class Fix(Record, frozen=True, kw_only=True):
    summary: str
    verified: bool = False
    """True only when a re-run with this change gave the pods a node."""
    nodes: int | None = None
    """How many new nodes that re-run took."""
    when: Literal["now", "lasting", "check"] = "lasting"
    """`check` is a command that only reads, and whose output would settle the cause."""
    command: str | None = None
    """One shell command, with every name quoted."""
    patch: str | None = None
    """A strategic merge patch for the workload, in YAML."""


class Waiting(Record, frozen=True, kw_only=True):
    helps: bool | None = None
    until: datetime | None = None
    summary: str = ""

    @property
    def helps_until(self) -> datetime | None:
        """Otherwise `until` is the next attempt, which the summary gives."""
        return self.until if self.helps else None


class Verdict(Record, frozen=True, kw_only=True):
    cause: Cause
    certainty: Certainty
    summary: str
    subject: str = ""
    """What the cause lies in, when that is not the workload: a group's name, or `autoscaler` or `cluster`.
    Verdicts with the same cause and subject have one root cause. A finding always has a subject."""
    display_subject: str = ""
    """The subject for people: a group's display name in place of its full name."""
    also: tuple[Cause, ...] = ()
    suspects: tuple[Cause, ...] = ()
    """More specific causes that the evidence can neither show nor rule out."""
    evidence: tuple[Evidence, ...] = ()
    fixes: tuple[Fix, ...] = ()
    waiting: Waiting = Waiting()
    autoscaler: AutoscalerKind = "cluster-autoscaler"
    """Whose rules gave this verdict."""

    @property
    def label(self) -> str:
        return self.cause.label_for(self.autoscaler)

    @property
    def shown_subject(self) -> str:
        """A stored verdict may lack `display_subject`."""
        return subject_in_words(self.display_subject or display_name(self.subject), self.cause, self.autoscaler)


def subject_in_words(name: str, cause: str, autoscaler: str) -> str:
    """Unless the cause lies in the whole cluster, the subject `cluster` means that the evidence names no group."""
    if name != "cluster" or cause in (Cause.CLUSTER_LIMIT_REACHED, Cause.CLUSTER_UNHEALTHY):
        return name
    return "an unknown NodePool" if autoscaler == "karpenter" else "an unknown node group"
