from collections.abc import Iterator
from enum import Enum, auto

from decisions.cluster.names import SCALE_DOWN_DISABLED
from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext


class DisabledBy(Enum):
    ANNOTATION = auto()
    FLAG = auto()
    UNREADY_FLAG = auto()
    ZERO_THRESHOLD = auto()


class ScaleDownDisabled(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.SCALE_DOWN_DISABLED
    docs = Docs(
        meaning="A node annotation or a flag disables scale-down.",
        confirm="See the node's `scale-down-disabled` annotation, and the `--scale-down-*enabled` flags.",
        fix="Remove that annotation or flag.",
    )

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
