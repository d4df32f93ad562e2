from collections.abc import Iterator
from datetime import datetime

from decisions.cluster.karpenter import DO_NOT_DISRUPT
from decisions.cluster_autoscaler.messages.types import Block
from decisions.diagnosis.causes.shared.node import BlockingPod, ending
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.karpenter.disruption_checks import Check


class PodNotSafeToEvict(BlockingPod, frozen=True, kw_only=True):
    cause = Cause.POD_NOT_SAFE_TO_EVICT
    docs = Docs(
        meaning="A pod is annotated as not safe to evict.",
        confirm="See the pod's `safe-to-evict` or `karpenter.sh/do-not-disrupt` annotation.",
        fix="Remove the annotation, or run such pods on a node group of their own.",
    )
    setting_names = {
        Block.NOT_SAFE_TO_EVICT: "safe-to-evict annotation",
        Check.POD_ANNOTATION: "do-not-disrupt annotation",
    }

    def reason(self) -> str:
        return f"it is annotated safe-to-evict={self.detail}" if self.detail else "it is annotated as not safe to evict"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            "If the pod may restart elsewhere, remove the annotation. If not, run such pods on their own node group."
        )


class PodNotToDisrupt(PodNotSafeToEvict, frozen=True, kw_only=True):
    block: Block = Block.NOT_SAFE_TO_EVICT
    until: datetime | None = None
    """Set when every such annotation on the node is a duration."""

    def summary(self, context: WordingContext) -> str:
        ends = ending("The protection ends at", self.until, context)
        return super().summary(context) + (f" {ends}." if ends else "")

    def reason(self) -> str:
        return f"it has the annotation {DO_NOT_DISRUPT}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            "If the pod may restart elsewhere, remove the annotation. If not, run such pods on their own NodePool."
        )
