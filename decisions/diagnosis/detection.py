"""What a detector returns: a cause as typed facts. Each cause's class is in `causes`, with its words."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from enum import Enum
from typing import ClassVar, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.managers import Manager
from decisions.diagnosis.changes.actions import Action
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.verdict import Evidence, Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.providers.base import When
from decisions.scheduler.filters.failure import Failure


class Docs(NamedTuple):
    """A cause's row in docs/causes.md."""

    meaning: str
    confirm: str
    fix: str


class Advice(NamedTuple):
    """A fix as a cause words it. Its action gives the command and the patch, and is what a re-run verifies."""

    summary: str
    when: When = "lasting"
    action: Action | None = None
    command: str | None = None
    """For a command that no action gives."""
    nodes: int | None = None
    """Set when the detector has verified this change itself: how many new nodes it took."""
    patch: str | None = None
    """For a patch that an earlier frame made, whose pods may be gone."""
    manager: Manager | None = None
    """What manages the workload of that patch."""
    flags: tuple[str, ...] = ()
    """Those of Cluster Autoscaler that the summary names, without their dashes."""
    without_flags: str = ""
    """The summary where the platform does not let people set them. With none, the advice is left out there."""
    edits_autoscaler: bool = False
    """The command changes the autoscaler's own object."""
    for_same_group: str = ""
    """The summary of an AddGroup that follows another in one fix, where both describe one node group."""


def check(summary: str, command: str | None) -> Advice:
    """A command that only reads, and whose output would settle the cause."""
    return Advice(summary, "check", command=command)


class Verification(NamedTuple):
    """The result of a re-run with some actions applied."""

    nodes: int | None = None
    """How many new nodes gave every pod a place. None when some got none."""
    real_node_failure: Failure | None = None
    """What the group's real nodes would still hold against the pod."""
    old_replicas_repel: bool = False


Rerun = Callable[[Sequence[Action]], Verification | None]
"""Gives None for actions that it cannot model."""


class Caveat(Struct, frozen=True):
    """A fact that qualifies a verdict, whatever its cause."""

    def sentence(self, context: WordingContext) -> str:
        raise NotImplementedError

    def fixes(self, context: WordingContext) -> Iterable[Advice]:
        return ()

    def waiting(self) -> Waiting | None:
        """Replaces the cause's own answer."""
        return None


class Observation(Struct, frozen=True, kw_only=True):
    """Evidence that is no quotation. A subclass, in the cause's home, adds the facts and words them."""

    source: str = "cluster"
    at: datetime | None = None

    def text(self, context: WordingContext) -> str:
        raise NotImplementedError


class Detection(Struct, frozen=True, kw_only=True):
    """A subclass adds the cause's own facts, with None for unknown, and never holds a sentence of ours."""

    cause: ClassVar[Cause]
    docs: ClassVar[Docs]
    setting_names: ClassVar[Mapping[Enum | None, str]] = {}
    """For a cause that keeps nodes: what a saving calls each setting behind it, by `Hold.by`."""

    certainty: Certainty = Certainty.LIKELY
    subject: str = ""
    """What the cause lies in, when that is not the workload. It becomes `Verdict.subject`."""
    at: datetime | None = None
    """When it happened, for a finding about a past event."""
    evidence: tuple[Evidence | Observation, ...] = ()
    """An Evidence here quotes a message, or the fields of an object."""
    suspects: tuple[Cause, ...] = ()
    caveats: tuple[Caveat, ...] = ()
    then: tuple["Detection", ...] = ()
    """What would stop the pod next, once this is fixed."""
    elsewhere: tuple["Detection", ...] = ()
    """What stops the other groups that the pod fits."""
    rerun: Rerun | None = None

    def summary(self, context: WordingContext) -> str:
        raise NotImplementedError

    def fixes(self, context: WordingContext) -> Iterable[Advice]:
        """The best first."""
        raise NotImplementedError

    def waiting(self, context: WordingContext) -> Waiting:
        raise NotImplementedError

    def related(self) -> tuple[Cause, ...]:
        """Other causes that the summary itself names."""
        return ()

    def as_finding(self, workload: str) -> "Detection | None":
        """The finding that outlasts this workload's pods, if there is one."""
        return None

    def qualified(self, caveat: Caveat, at_most: Certainty = Certainty.CONFIRMED) -> Self:
        return replace(self, caveats=(*self.caveats, caveat), certainty=self.certainty.at_most(at_most))

    def with_evidence(self, *evidence: Evidence | Observation) -> Self:
        return replace(self, evidence=tuple(dict.fromkeys((*self.evidence, *evidence))))


def behind(health: Detection, found: Detection) -> Detection:
    """The autoscaler's own fault, with what would stop the pod once that is fixed."""
    if found.cause.section not in (Section.NO_TEMPLATE, Section.CANNOT_GROW) or found.certainty is Certainty.POSSIBLE:
        return health
    later = (replace(found, then=(), elsewhere=()), *found.then, *found.elsewhere)
    return replace(health, then=tuple({one.cause: one for one in later if one.cause is not health.cause}.values()))
