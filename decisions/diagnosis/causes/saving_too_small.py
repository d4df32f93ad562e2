from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node import NodeDetection, hourly
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.karpenter.disruption_checks import BALANCED_THRESHOLD, Check


class SavingTooSmall(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.SAVING_TOO_SMALL
    docs = Docs(
        meaning="The NodePool's `Balanced` policy finds the saving too small for the pods that would restart.",
        confirm="Karpenter sends no event. Its debug log has a `consolidation score` below the threshold.",
        fix="Nothing, if that is the trade you want. `WhenEmptyOrUnderutilized` takes every saving.",
    )
    setting_names = {Check.BALANCED: "consolidationPolicy: Balanced"}

    saving: float
    score: float

    def summary(self, context: WordingContext) -> str:
        return (
            f"Consolidating the node would save {hourly(self.saving, context)}, "
            "which the Balanced policy finds too little for "
            f"the pods that would restart: it scores {self.score:.2f}, and needs {BALANCED_THRESHOLD}."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            "To take every saving at the cost of more restarts, set consolidationPolicy: WhenEmptyOrUnderutilized."
        )
