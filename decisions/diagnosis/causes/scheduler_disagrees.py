from collections.abc import Iterator
from shlex import join

from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class SchedulerDisagrees(Detection, frozen=True, kw_only=True):
    cause = Cause.SCHEDULER_DISAGREES
    docs = Docs(
        meaning="The autoscaler sees room for the pod on an existing node, but the scheduler rejects that node.",
        confirm="In every loop, the log says that the pod fits an existing node.",
        fix="Cordon that node. Look for volume attach limits or a custom scheduler.",
    )

    node: str | None
    is_node_listed: bool = True
    """False for a name that only the log gives, which may be a template's."""
    is_logged: bool = True
    """False when only the re-run finds the room."""
    scheduler_reasons: tuple[str, ...] = ()
    not_modelled: tuple[str, ...] = ()

    def summary(self, context: WordingContext) -> str:
        reasons = f": {listed(list(self.scheduler_reasons))}" if self.scheduler_reasons else ""
        summary = (
            f"{'The autoscaler sees' if self.is_logged else 'The re-run finds'} room for the pod on "
            f"{self.node or 'a node'}, so no node is added, but the scheduler does not place the pod there{reasons}."
        )
        if self.certainty is Certainty.POSSIBLE:
            summary += " This assumes that the room did not open just a moment ago."
        if self.not_modelled:
            summary += f" The re-run does not model {listed(list(self.not_modelled))}, which may be the reason."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        summary = "Read the scheduler's reason. Look for volume attach limits, a custom scheduler or version skew."
        yield check(summary, context.pod.show("describe"))
        summary = f"Cordon {self.node or 'that node'}, so that the autoscaler stops counting its room."
        command = join(("kubectl", "cordon", self.node)) if self.node and self.is_node_listed else None
        yield Advice(summary, "now", command=command)

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="The autoscaler sees room that the scheduler rejects.")
