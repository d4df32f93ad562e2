from collections.abc import Iterator
from datetime import timedelta

from decisions.diagnosis.causes.shared.advice import failures_check, groups_check
from decisions.diagnosis.causes.shared.group_fault import GroupFault
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, span


class PhantomNode(GroupFault, frozen=True, kw_only=True):
    cause = Cause.PHANTOM_NODE
    docs = Docs(
        meaning="The node group's target size stays above its node count, for another or an unknown reason.",
        confirm="The log fits pods on an upcoming node while no scale-up is in progress.",
        fix="Check the node group's instances and their weights. Raise the target size by hand.",
    )

    target: int | None = None
    nodes: int | None = None
    waited: timedelta | None = None
    """How long the autoscaler has expected the node."""
    may_have_weights: bool = False

    def summary(self, context: WordingContext) -> str:
        group = context.name(self.group)
        if self.target is None or self.nodes is None:
            waited = f" for {span(self.waited)}," if self.waited else " for"
            return (
                f"The autoscaler has expected a new node in {group}{waited} longer than --max-node-provision-time. "
                "This assumes that the pod is still Pending."
            )
        summary = (
            f"The target size of {group} is {self.target}, but the node group has {counted(self.nodes, 'node')} and "
            "no scale-up is in progress. The autoscaler still keeps pods waiting for "
            f"{counted(self.target - self.nodes, 'upcoming node')}."
        )
        if self.may_have_weights:
            summary += " Instance weights are the usual cause."
        if self.certainty is Certainty.POSSIBLE:
            summary += " This assumes that the cloud is not starting a replacement instance."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield groups_check(context, self.group) if self.may_have_weights else failures_check(context, self.group)
        if self.target is not None:
            yield Advice("Raise the node group's target size by hand, so that a real node starts.", "now")

    def waiting(self, context: WordingContext) -> Waiting:
        wait = span(context.flags.duration("max-node-provision-time"))
        return Waiting(summary=f"The autoscaler lowers a target size that stays unmet for {wait}.")
