from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext


class MinSizeReached(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.MIN_SIZE_REACHED
    docs = Docs(
        meaning="The node's group, or the cluster, is at its minimum size.",
        confirm="The status ConfigMap shows a target equal to `minSize`.",
        fix="Lower the minimum.",
    )
    setting_names = {None: "minimum size"}

    group: str | None = None
    minimum: int | None = None
    after_others: bool = False
    """The group reaches its minimum only when its other unneeded nodes are removed."""

    def summary(self, context: WordingContext) -> str:
        if self.minimum is None:
            return "The node's group, or the cluster, is at its minimum size."
        group, size = f"The node group {context.name(self.group)}", f"at its minimum size of {self.minimum}"
        return (
            f"{group} will be {size} once its other unneeded nodes go." if self.after_others else f"{group} is {size}."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            "Lower that minimum." if self.minimum is None else f"Lower the minimum size of {context.name(self.group)}."
        )


class StaticPool(MinSizeReached, frozen=True, kw_only=True):
    def summary(self, context: WordingContext) -> str:
        return (
            f"The NodePool {self.group} is static, with replicas: {self.minimum}, so Karpenter does not consolidate it."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(f"Lower spec.replicas of the NodePool {self.group}.")
