from collections.abc import Iterator
from datetime import datetime

from decisions.diagnosis.causes.shared.node import ending
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed
from decisions.karpenter.budgets import Reason


class ForcedDisruption(Detection, frozen=True, kw_only=True):
    cause = Cause.FORCED_DISRUPTION
    docs = Docs(
        meaning="A node's `terminationGracePeriod` ran out, so Karpenter deleted pods in spite of their protection.",
        confirm="The pod has a `Disrupted` event, and its node a `TerminationGracePeriodExpiring` event.",
        fix="Make the grace period outlast the protected work, or let the PodDisruptionBudget allow evictions.",
    )

    pods: tuple[str, ...]
    reason: Reason | None = None
    deadline: datetime | None = None
    """Set when the pods are not deleted yet."""

    def summary(self, context: WordingContext) -> str:
        pods = listed(list(self.pods), 3)
        node = {Reason.EXPIRED: "an expired node", Reason.DRIFTED: "a drifted node"}.get(
            self.reason or Reason.EMPTY, "a node"
        )
        if self.deadline:
            when = ending("by", self.deadline, context) or "when its terminationGracePeriod ends"
            return (
                f"Karpenter is removing {node}, and will delete {pods} {when}, in spite of do-not-disrupt or a "
                "PodDisruptionBudget."
            )
        return (
            f"The terminationGracePeriod of {node} ran out, so Karpenter deleted {pods} without regard to "
            "do-not-disrupt or a PodDisruptionBudget."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.deadline:
            yield Advice(
                "Finish or move that work before then. A change to the NodePool does not apply to this node.", "now"
            )
        expiry = " A longer expireAfter makes this rarer." if self.reason is Reason.EXPIRED else ""
        yield Advice(
            "Make the NodePool's terminationGracePeriod longer than the longest protected job, and let each "
            f"PodDisruptionBudget allow one eviction.{expiry} Changing the NodePool's template drifts all its nodes."
        )

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="Karpenter deletes such pods whenever their node expires or drifts.")
