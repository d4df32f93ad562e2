from collections.abc import Iterator
from datetime import timedelta

from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import gist

FAILURE_HOLDS = timedelta(minutes=30)


class ScaleDownFailed(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.SCALE_DOWN_FAILED
    docs = Docs(
        meaning="The autoscaler chose the node, but the drain or the deletion failed.",
        confirm="The node has a `ScaleDownFailed` event.",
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
