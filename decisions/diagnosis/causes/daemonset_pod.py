from collections.abc import Iterator
from shlex import join
from typing import NamedTuple

from decisions.cluster.quantity import format_amount
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import describe_failure, listed
from decisions.scheduler.filters.failure import Failure


class Occupant(NamedTuple):
    """A pod that uses the resource that the node lacks."""

    namespace: str
    name: str
    amount: int


class DaemonSetPod(Detection, frozen=True, kw_only=True):
    cause = Cause.DAEMONSET_POD
    docs = Docs(
        meaning="The pod can run on only one node, which has no room. A new node cannot help.",
        confirm="The pod's owner is a DaemonSet, and the scheduler names what that node lacks.",
        fix="Move another pod off that node. Give the DaemonSet a higher PriorityClass.",
    )

    nodes: tuple[str, ...] = ()
    """The other facts are about the first."""
    failure: Failure | None = None
    scheduler_reasons: tuple[str, ...] = ()
    occupants: tuple[Occupant, ...] = ()
    """The largest first."""
    can_delete_first: bool = False

    def summary(self, context: WordingContext) -> str:
        nodes = listed(sorted(self.nodes)) or "its own node"
        summary = f"The pod belongs to a DaemonSet and can run only on {nodes}, so a new node cannot help."
        if self.failure is None:
            reasons = listed(list(self.scheduler_reasons))
            return f"{summary} The scheduler says: {reasons}." if reasons else summary
        summary += f" On {self.nodes[0]}, {describe_failure(self.failure)}."
        if self.occupants and (resource := self.failure.key) != "pods":
            sizes = [f"{pod.namespace}/{pod.name} ({format_amount(resource, pod.amount)})" for pod in self.occupants]
            summary += f" The node is filled by {listed(sizes)}."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.failure and self.failure.requested is None:
            yield Advice(f"Change the DaemonSet or the node to fix this: {self.failure.detail}.")
            return
        if self.occupants:
            namespace, name, _ = self.occupants[0]
            command = join(("kubectl", "-n", namespace, "delete", "pod", name)) if self.can_delete_first else None
            yield Advice(f"Move a pod such as {namespace}/{name} off {self.nodes[0]}.", "now", command=command)
        elif self.failure is None:
            yield Advice("If the node is full, move another pod off it.", "now")
        yield Advice("Give the DaemonSet a higher PriorityClass than the other pods, so that its pods preempt them.")
        if not self.nodes:
            yield check("Find the pod's node under nodeAffinity, then describe that node.", context.pod.show())

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="The pod waits until another pod leaves that node.")
