from collections.abc import Iterator

from decisions.cluster_autoscaler.messages.types import Block
from decisions.diagnosis.causes.shared.node import BlockingPod
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed
from decisions.karpenter.disruption_checks import Check


class PodDisruptionBudget(BlockingPod, frozen=True, kw_only=True):
    cause = Cause.POD_DISRUPTION_BUDGET
    docs = Docs(
        meaning="A PodDisruptionBudget allows no disruption.",
        confirm="`kubectl get pdb` shows 0 allowed disruptions.",
        fix="Add a replica, fix the unready replicas, or relax the PodDisruptionBudget.",
    )
    setting_names = {None: "", Check.SEVERAL_PDBS: "several PodDisruptionBudgets"}

    def reason(self) -> str:
        name = f" {self.detail}" if self.detail else ""
        return f"its PodDisruptionBudget{name} allows no more disruptions"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Add a replica, fix the unready replicas, or relax the PodDisruptionBudget.")


class PdbHoldsNode(PodDisruptionBudget, frozen=True, kw_only=True):
    block: Block = Block.DISRUPTION_BUDGET
    several: tuple[str, ...] | None = None
    """Set when more than one selects the pod."""
    assumes_ready: bool = False

    def reason(self) -> str:
        if self.several is not None:
            names = f" ({listed(list(self.several))})" if self.several else ""
            return f"more than one PodDisruptionBudget selects it{names}, and Kubernetes evicts no such pod"
        return super().reason() + (", assuming that the pod is Ready" if self.assumes_ready else "")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.several is None:
            yield from super().fixes(context)
        else:
            yield Advice("Narrow the selectors, or delete a PodDisruptionBudget, so that only one selects the pod.")
