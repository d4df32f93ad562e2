from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node import BlockingPod
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext


class PodDisruptionBudget(BlockingPod, frozen=True, kw_only=True):
    cause = Cause.POD_DISRUPTION_BUDGET
    docs = Docs(
        meaning="A PodDisruptionBudget allows no disruption.",
        confirm="`kubectl get pdb` shows 0 allowed disruptions.",
        fix="Add a replica, fix the unready replicas, or relax the PodDisruptionBudget.",
    )

    def reason(self) -> str:
        name = f" {self.detail}" if self.detail else ""
        return f"its PodDisruptionBudget{name} allows no more disruptions"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Add a replica, fix the unready replicas, or relax the PodDisruptionBudget.")
