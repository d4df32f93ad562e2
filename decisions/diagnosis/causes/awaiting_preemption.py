from collections.abc import Iterator
from shlex import join

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class AwaitingPreemption(Detection, frozen=True, kw_only=True):
    cause = Cause.AWAITING_PREEMPTION
    docs = Docs(
        meaning="The scheduler is preempting other pods to make room for the pod.",
        confirm="The pod has a `nominatedNodeName`.",
        fix="Wait. If this lasts, look for a pod that is stuck in Terminating on that node.",
    )

    nodes: tuple[str, ...]

    def summary(self, context: WordingContext) -> str:
        nodes = listed(list(self.nodes))
        return f"The scheduler is preempting pods on {nodes} to make room for this pod, so the autoscaler adds no node."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        command = join(("kubectl", "get", "pods", "-A", "--field-selector", f"spec.nodeName={self.nodes[0]}"))
        yield check("If this lasts, look for a pod that is stuck in Terminating on that node.", command)

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=True, summary="The pod starts once the preempted pods have ended.")
