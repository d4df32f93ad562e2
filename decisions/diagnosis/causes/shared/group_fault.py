"""What the causes that keep a node group from growing have in common: the backoff and the cloud's error."""

from collections.abc import Iterator
from datetime import datetime

from decisions.cluster_autoscaler.status import GroupStatus
from decisions.diagnosis.detection import Advice, Detection, Observation
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import gist, span
from decisions.providers.base import ErrorClass

UNNAMED = "cluster"
"""The subject of a fault whose node group the evidence does not name."""


class GroupFault(Detection, frozen=True, kw_only=True):
    """The subject is the node group."""

    in_backoff: bool = False
    backoff_until: datetime | None = None

    @property
    def group(self) -> str:
        return "" if self.subject == UNNAMED else self.subject

    def end_backoff(self, context: WordingContext) -> Iterator[Advice]:
        if self.in_backoff and (command := context.autoscaler.restart()):
            yield Advice("Once the fault is fixed, restart the autoscaler to end the backoff.", "now", command=command)

    def next_try(self, context: WordingContext, helps: bool | None, outlook: str) -> Waiting:
        if not self.in_backoff:
            return Waiting(helps=helps, summary=outlook)
        first, last = (span(context.flags.duration(f"{end}-node-group-backoff-duration")) for end in ("initial", "max"))
        clock = context.clock(self.backoff_until)
        when = f"at {clock}" if clock else f"between {first} and {last} after the failure"
        # Where waiting helps, the time is shown after the summary.
        when = "after its backoff" if clock and helps else when
        summary = f"The autoscaler tries the node group again {when}. {outlook}"
        return Waiting(helps=helps, until=self.backoff_until, summary=summary)


class CloudFailure(GroupFault, frozen=True, kw_only=True):
    error: str = ""
    """In the cloud's words."""
    error_class: ErrorClass = ErrorClass.OTHER
    is_retried: bool = False
    is_attributed: bool = True
    """False for a pasted error that no message of the autoscaler ties to a scale-up."""

    def with_error(self, problem: str) -> str:
        summary = f"{problem}: {gist(self.error)}" if self.error else f"{problem}."
        if self.is_retried:
            return f"{summary} The autoscaler is trying again."
        if not self.is_attributed:
            return f"{summary} This assumes that the error is from the autoscaler or its node group."
        return summary


class StatusOfGroup(Observation, frozen=True):
    group: str
    status: GroupStatus

    def text(self, context: WordingContext) -> str:
        status = self.status
        counts = {"target": status.target, "registered": status.registered, "ready": status.ready}
        counts["unregistered"] = (status.unregistered or 0) + (status.long_unregistered or 0) or None
        parts = [f"{name} {count}" for name, count in counts.items() if count is not None]
        return f"{context.name(self.group)}: {', '.join(filter(None, (status.health, status.scale_up, *parts)))}"
