from collections.abc import Iterator
from enum import Enum, auto

from decisions.cluster.karpenter import DO_NOT_DISRUPT
from decisions.cluster.names import SCALE_DOWN_DISABLED
from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.karpenter.disruption_checks import Check


class DisabledBy(Enum):
    ANNOTATION = auto()
    FLAG = auto()
    UNREADY_FLAG = auto()
    ZERO_THRESHOLD = auto()


class ScaleDownDisabled(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.SCALE_DOWN_DISABLED
    docs = Docs(
        meaning="A node annotation, a flag or a NodePool's setting disables scale-down.",
        confirm="See the node's `scale-down-disabled` annotation, and the `--scale-down-*enabled` flags. "
        "For Karpenter, see `do-not-disrupt` and the NodePool's `spec.disruption`.",
        fix="Remove that annotation or flag, or change that setting.",
    )
    setting_names = {
        DisabledBy.ANNOTATION: "scale-down-disabled on its nodes",
        DisabledBy.FLAG: "--scale-down-enabled=false",
        DisabledBy.UNREADY_FLAG: "--scale-down-unready-enabled=false",
        Check.NODE_ANNOTATION: "do-not-disrupt on its nodes",
        Check.NEVER: "consolidateAfter: Never",
        Check.WHEN_EMPTY: "consolidationPolicy: WhenEmpty",
    }

    certainty: Certainty = Certainty.CONFIRMED
    by: DisabledBy

    def summary(self, context: WordingContext) -> str:
        return {
            DisabledBy.ANNOTATION: f"The node has the annotation {SCALE_DOWN_DISABLED}.",
            DisabledBy.FLAG: "The autoscaler runs with --scale-down-enabled=false.",
            DisabledBy.UNREADY_FLAG: "The node is unready, and --scale-down-unready-enabled is false.",
            DisabledBy.ZERO_THRESHOLD: "--scale-down-utilization-threshold is 0. Before 1.32.6, 1.33.4 and 1.34.3, "
            "a node must be below the threshold, so even an empty node stays.",
        }[self.by]

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield {
            DisabledBy.ANNOTATION: Advice("Remove that annotation from the node."),
            DisabledBy.FLAG: Advice("Remove that flag."),
            DisabledBy.UNREADY_FLAG: Advice("Repair the node, or remove it by hand."),
            DisabledBy.ZERO_THRESHOLD: Advice("Set the threshold just above 0, such as 0.01."),
        }[self.by]


class DisruptionDisabled(ScaleDownDisabled, frozen=True, kw_only=True):
    by: DisabledBy = DisabledBy.ANNOTATION
    setting: Check
    pool: str

    def summary(self, context: WordingContext) -> str:
        if self.setting is Check.NODE_ANNOTATION:
            return f"The node has the annotation {DO_NOT_DISRUPT}."
        pool = f"The NodePool {self.pool}" if self.pool else "The node's NodePool"
        if self.setting is Check.NEVER:
            return f"{pool} has consolidateAfter: Never, so even an empty node stays."
        runs = f"the pod {self.pod}" if self.pod else "pods"
        return f"{pool} has consolidationPolicy: WhenEmpty, and the node runs {runs}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.setting is Check.NODE_ANNOTATION:
            yield Advice("Remove that annotation from the node, and from the NodePool's template if it is set there.")
        elif self.setting is Check.NEVER:
            yield Advice("If its nodes may be consolidated, set consolidateAfter to a duration such as 15m.")
        else:
            yield Advice("If its pods may be moved, set consolidationPolicy: WhenEmptyOrUnderutilized.")
