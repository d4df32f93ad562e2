from datetime import datetime, timedelta

from decisions.diagnosis.causes.shared.node import NodeDetection, hourly
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import span
from decisions.karpenter.budgets import Reason
from decisions.karpenter.disruption_checks import Check, Disruptable, DisruptionBlock


class ScaleDownPending(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.SCALE_DOWN_PENDING
    docs = Docs(
        meaning="The node is unneeded, and waits for its timer or for the cooldown after a scale-up.",
        confirm="The node has the `DeletionCandidateOfClusterAutoscaler` taint.",
        fix="Wait until the time given.",
    )

    timer: timedelta
    waited: timedelta | None = None
    until: datetime | None = None
    in_cooldown: bool = False
    is_marked: bool = True
    """False when only the re-run finds the node unneeded."""
    assumed_group: str | None = None
    """The node's group, if its minimum is unknown."""

    def summary(self, context: WordingContext) -> str:
        timer = span(self.timer) if context.flags.known else f"{span(self.timer)} by default"
        if self.is_marked:
            waits_for = "the cooldown after a scale-up" if self.in_cooldown else f"its timer ({timer})"
            state = f"has been unneeded for {span(self.waited)}" if self.waited else "is unneeded"
            ends = f", which ends at {clock}" if (clock := context.clock(self.until)) else ""
            return f"The node {state}, and waits for {waits_for}{ends}."
        summary = f"The node's pods fit elsewhere, so the autoscaler can remove it after its timer ({timer})."
        if self.assumed_group:
            summary += f" This assumes that {context.name(self.assumed_group)} is autoscaled and above its minimum."
        return summary

    def fixes(self, context: WordingContext) -> tuple[Advice, ...]:
        return ()

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=True, until=self.until, summary="The autoscaler removes the node after that wait.")


class DisruptionPending(ScaleDownPending, frozen=True, kw_only=True):
    """`timer` is the NodePool's consolidateAfter."""

    outcome: DisruptionBlock | Disruptable

    def summary(self, context: WordingContext) -> str:
        found = self.outcome
        if isinstance(found, DisruptionBlock):
            if found.check is Check.NOMINATED:
                return "Karpenter has just nominated the node for a pending pod, and does not disrupt it yet."
            ends = f", until {clock}" if (clock := context.clock(self.until)) else ""
            return f"Karpenter waits {span(self.timer)} after the last pod came or went (consolidateAfter){ends}."
        if found.reason is Reason.DRIFTED:
            return "The node has drifted, and waits for its turn to be replaced."
        state = (
            "A cheaper node would hold the node's pods" if found.replacements else "The node's pods fit on other nodes"
        )
        state = "The node is empty" if found.reason is Reason.EMPTY else state
        saving = f", which saves {hourly(found.saving, context)}" if found.saving else ""
        return f"{state}, so Karpenter can {'replace' if found.replacements else 'remove'} it{saving}."

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=True, until=self.until, summary="Karpenter looks at the node again every 10 seconds.")
