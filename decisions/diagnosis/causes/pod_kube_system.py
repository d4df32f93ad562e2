from collections.abc import Iterator

from decisions.cluster_autoscaler.messages.types import Block
from decisions.diagnosis.causes.shared.node import BlockingPod
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext


class PodKubeSystem(BlockingPod, frozen=True, kw_only=True):
    cause = Cause.POD_KUBE_SYSTEM
    docs = Docs(
        meaning="A kube-system pod has no PodDisruptionBudget.",
        confirm="`kubectl -n kube-system get pdb` lists none for the pod.",
        fix="Give the pod a PodDisruptionBudget.",
    )
    setting_names = {Block.KUBE_SYSTEM: "in kube-system with no PodDisruptionBudget"}

    def reason(self) -> str:
        return "it is in kube-system and has no PodDisruptionBudget"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Give the pod a PodDisruptionBudget with maxUnavailable: 1, or move it to a system node group.")
