from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext


class NotAutoscaled(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.NOT_AUTOSCALED
    docs = Docs(
        meaning="The node is in no node group that the autoscaler manages, and has no NodeClaim.",
        confirm="The node's group is missing from the status ConfigMap.",
        fix="Put the node group under the autoscaler, or remove the node by hand.",
    )

    karpenter_pool: str | None = None
    kind: str | None = None
    """A kind of node that is never autoscaled, such as a control-plane node."""

    def summary(self, context: WordingContext) -> str:
        if self.karpenter_pool is not None:
            return f"Karpenter manages the node ({self.karpenter_pool}), and the Cluster Autoscaler does not."
        if self.kind:
            return f"The autoscaler does not remove {self.kind}."
        return "The node is in no node group that the autoscaler manages."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.karpenter_pool is None and not self.kind:
            yield Advice("If the node should be autoscaled, check its node group's discovery tags and its providerID.")


class WithoutNodeClaim(NotAutoscaled, frozen=True, kw_only=True):
    def summary(self, context: WordingContext) -> str:
        if self.karpenter_pool:
            return f"The node has the label of the NodePool {self.karpenter_pool}, but no NodeClaim."
        return "Karpenter did not launch the node, and removes only its own."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.karpenter_pool:
            yield Advice("If the node is left over, drain it and terminate its instance by hand.")
