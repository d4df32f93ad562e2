from collections.abc import Iterator

from msgspec.structs import replace

from decisions.cluster.cloud import Declaration
from decisions.diagnosis.causes.shared.advice import rerun_check
from decisions.diagnosis.causes.shared.no_fit import declare
from decisions.diagnosis.causes.shared.room import Shortage
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, describe_failure
from decisions.scheduler.filters.failure import Failure


class TemplateTooGenerous(Detection, frozen=True, kw_only=True):
    cause = Cause.TEMPLATE_TOO_GENEROUS
    docs = Docs(
        meaning="The pod fits the template of a node group at zero but not the real node, so new nodes stay unused.",
        confirm="Compare its requests and tolerations with a real node.",
        fix="Lower the request or use larger nodes. Declare the real figures in the template.",
    )

    failure: Failure | None = None
    shortage: Shortage | None = None
    """All that is known when no real node was simulated."""
    nodes_came: int = 0
    on_real_node: Detection | None = None
    """The cause that the pod has on a real node."""
    real: Declaration = Declaration()
    """What the real nodes have."""
    workload: str | None = None
    """Set on the finding, which concerns the group's owner and outlasts the pod."""

    def as_finding(self, workload: str) -> Detection | None:
        return replace(self, workload=workload, on_real_node=None, rerun=None) if self.subject else None

    def related(self) -> tuple[Cause, ...]:
        return (self.on_real_node.cause,) if self.on_real_node else ()

    def summary(self, context: WordingContext) -> str:
        template, short = f"the scale-from-zero template of {context.name(self.subject)}", self.shortage
        if self.workload:
            return f"New nodes for {self.workload} stay unused, because {template} offers more than real nodes do."
        why = ""
        if self.failure:
            why = f": {describe_failure(self.failure)}"
        elif short and short.free is not None:
            why = f": the pod requests {short.request}, and {short.amount(short.free)} is free"
        elif short:
            why = f", which have too little {short.resource}"
        came = f"added {counted(self.nodes_came, 'node')}" if self.nodes_came else "adds nodes"
        summary = f"The pod fits {template}, but not the real nodes{why}. The autoscaler {came} that cannot run it."
        return summary + (" This assumes that no other pod took them." if self.certainty is Certainty.POSSIBLE else "")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.on_real_node:
            yield from self.on_real_node.fixes(context)
        elif not self.workload:
            short = self.shortage
            most = f" to at most {short.amount(short.free)} {short.resource}" if short and short.free else ""
            yield Advice(f"Lower the pod's requests{most}, or add a node group with larger nodes.", "now")
        if self.real.resources or self.real.taints:
            advice = declare(
                context, self.subject, self.real, " That stops the useless scale-ups. The pod still needs a change."
            )
            yield Advice(advice.summary, command=context.provider.declare(context.group(self.subject), self.real))
        else:
            yield Advice(f"Make the template of {context.name(self.subject)} and its real nodes agree.")
        if self.failure is None:
            yield rerun_check("A re-run compares the template with a real node.")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="No node of that group can hold the pod.")


class EstimateTooGenerous(TemplateTooGenerous, frozen=True, kw_only=True):
    """Karpenter's. The subject is the NodePool, and `shortage.allocatable` is the real node's."""

    node: str
    shortage: Shortage
    estimated: int

    def summary(self, context: WordingContext) -> str:
        short = self.shortage
        return (
            f"Karpenter launched {self.node} for the pod and expected {short.amount(self.estimated)} of allocatable "
            f"{short.resource}. The node has {short.amount(short.allocatable)}, which is too little for the pod and "
            "the DaemonSet pods, so such nodes stay unused."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            "Move kubelet reservations and maxPods from the user data into the node class's kubelet block, where "
            "Karpenter sees them. For memory, also raise VM_MEMORY_OVERHEAD_PERCENT on the controller."
        )
        yield Advice("Until then, lower the pod's request or have it select a larger instance size.", "now")

    def as_finding(self, workload: str) -> Detection | None:
        return None


class OnRealNode(Observation, frozen=True):
    group: str
    failures: tuple[str, ...]

    def text(self, context: WordingContext) -> str:
        return f"On a real node of {self.group}: {'; '.join(self.failures)}"
