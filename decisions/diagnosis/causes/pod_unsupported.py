from collections.abc import Iterator

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.karpenter.simulator.pods import Ignored


class PodUnsupported(Detection, frozen=True, kw_only=True):
    cause = Cause.POD_UNSUPPORTED
    docs = Docs(
        meaning="Karpenter ignores or refuses such a pod: it selects a restricted label, uses `matchFields` or "
        "resource claims, or rules out Karpenter's nodes.",
        confirm="From Karpenter 1.7, the pod's `FailedScheduling` event gives the reason.",
        fix="Remove that setting, or make room on a node that Karpenter does not have to launch.",
    )

    why: Ignored | None = None
    key: str = ""
    """The label."""

    def summary(self, context: WordingContext) -> str:
        reasons: dict[Ignored | None, str] = {
            Ignored.AVOIDS_KARPENTER: "it requires a node without the label karpenter.sh/nodepool",
            Ignored.MATCH_FIELDS: "its node affinity uses matchFields",
            Ignored.RESTRICTED_LABEL: f"it selects the restricted label {self.key}".strip(),
            Ignored.RESOURCE_CLAIMS: "it has resource claims (DRA)",
        }
        return (
            f"Karpenter launches no node for the pod, because {reasons.get(self.why, 'it does not support its spec')}."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.why is Ignored.RESOURCE_CLAIMS:
            yield Advice("Add nodes with those devices from a static NodePool or a node group.")
        elif self.why is Ignored.AVOIDS_KARPENTER:
            yield Advice("Add a node outside Karpenter, or make room on one.", "now")
        else:
            yield Advice("Select a label that a NodePool declares instead, or make room on the node that it names.")
        yield check("See the pod's spec.", context.pod.show())

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="The pod runs only if an existing node gets room for it.")
