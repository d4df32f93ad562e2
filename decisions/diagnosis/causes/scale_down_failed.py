from collections.abc import Iterator
from datetime import datetime, timedelta

from decisions.diagnosis.causes.shared.node import NodeDetection, ending
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import gist, span
from decisions.karpenter.disruption_checks import Check

FAILURE_HOLDS = timedelta(minutes=30)


class ScaleDownFailed(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.SCALE_DOWN_FAILED
    docs = Docs(
        meaning="The autoscaler chose the node, but the drain or the deletion failed.",
        confirm="The node has a `ScaleDownFailed` or `FailedDraining` event.",
        fix="Fix the error in that event.",
    )

    certainty: Certainty = Certainty.CONFIRMED
    error: str

    def summary(self, context: WordingContext) -> str:
        return f"The autoscaler tried to remove the node, and failed: {gist(self.error)}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Fix that error. The autoscaler tries again by itself.")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(summary="The autoscaler tries again, which helps only if the error is temporary.")


class DrainStuck(ScaleDownFailed, frozen=True, kw_only=True):
    """`error` is from Karpenter's event, and may be empty."""

    waited: timedelta
    held_by: Check | None = None
    deadline: datetime | None = None

    def summary(self, context: WordingContext) -> str:
        summary = f"Karpenter began to remove the node {span(self.waited)} ago, and has not finished."
        if self.held_by:
            what = "its do-not-disrupt annotation" if self.held_by is Check.POD_ANNOTATION else "a PodDisruptionBudget"
            summary += f" The pod {self.pod} is protected by {what}."
        elif self.error:
            summary += f" Karpenter says: {gist(self.error)}"
        if self.deadline is None:
            return f"{summary} The NodeClaim has no terminationGracePeriod, so the drain has no time limit."
        ends = ending("ends at", self.deadline, context) or "limits the drain"
        return f"{summary} The NodeClaim's terminationGracePeriod {ends}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.held_by is Check.POD_ANNOTATION:
            yield Advice("Let the pod finish. If it may restart elsewhere, remove its annotation.")
        elif self.held_by:
            yield Advice("Add a replica, fix the unready replicas, or correct the pod's PodDisruptionBudgets.")
        else:
            yield Advice("Look for pods that stay Terminating on the node, and for volumes that do not detach.")
