from collections.abc import Iterator

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext


class LowPriority(Detection, frozen=True, kw_only=True):
    cause = Cause.LOW_PRIORITY
    docs = Docs(
        meaning="The pod's priority is below `--expendable-pods-priority-cutoff`.",
        confirm="Compare `spec.priority` with the flag, which is -10 by default.",
        fix="Give the pod a higher PriorityClass, if it should get nodes.",
    )

    priority: int
    cutoff: int
    is_cutoff_known: bool
    nodes: int | None = None
    """How many a re-run took with a higher priority."""

    def summary(self, context: WordingContext) -> str:
        cutoff = "cutoff" if self.is_cutoff_known else "default cutoff"
        return (
            f"The pod's priority, {self.priority}, is below the autoscaler's {cutoff} of {self.cutoff}, "
            "so the pod never causes a scale-up."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        summary = f"If the pod should get nodes of its own, give it a PriorityClass of {self.cutoff} or more."
        yield Advice(summary, nodes=self.nodes)
        flag = f"--expendable-pods-priority-cutoff={self.priority}"
        yield Advice(
            f"Start the autoscaler with {flag}, if all such pods should get nodes.",
            flags=("expendable-pods-priority-cutoff",),
        )

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(summary="The pod runs only when other pods leave room.")
