from collections.abc import Iterator

from decisions.cluster.cloud import Declaration
from decisions.cluster.quantity import format_amount
from decisions.diagnosis.causes.shared.advice import add_node, groups_check
from decisions.diagnosis.causes.shared.no_fit import NoFit, declare
from decisions.diagnosis.causes.shared.room import Shortage, rounded_up
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.wording_context import WordingContext


class TemplateMissingResource(NoFit, frozen=True, kw_only=True):
    cause = Cause.TEMPLATE_MISSING_RESOURCE
    docs = Docs(
        meaning="The template of a node group at zero lacks a resource that its real nodes have, such as ephemeral "
        "storage.",
        confirm="The refusal says `Insufficient` for a resource with no `node-template/resources/` tag.",
        fix="Declare the resource in the template.",
    )

    shortage: Shortage
    """`allocatable` is that of a real node."""
    least: int | None = None
    """What one pod and the DaemonSet pods need."""

    def summary(self, context: WordingContext) -> str:
        return (
            f"The pod requests {self.shortage.request}. The autoscaler has no node of {context.name(self.subject)} to "
            f"copy, and the template that it builds has no {self.shortage.resource} at all."
        ) + self.assuming("the group is at zero and that its real nodes have enough")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        resource, real = self.shortage.resource, self.shortage.allocatable
        size = real or (self.least and rounded_up(resource, self.least))
        note = (
            "" if real or not size else " That is only what one pod needs: give the amount that the nodes really have."
        )
        amount = format_amount(resource, size) if size else "AMOUNT"
        yield declare(context, self.subject, Declaration(resources={resource: amount}), note)
        yield add_node(context, self.subject, "That node is then the template until the autoscaler restarts.")
        if not self.is_simulated:
            yield groups_check(context)


class ResourceNotKnown(TemplateMissingResource, frozen=True, kw_only=True):
    """Karpenter's."""

    def summary(self, context: WordingContext) -> str:
        summary = f"The pod requests {self.shortage.request}, and Karpenter knows no instance type with that resource."
        return summary + self.assuming("no NodeOverlay declares it")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            f"If the nodes do offer {self.shortage.resource}, declare it under capacity in a NodeOverlay. That needs "
            "Karpenter 1.7 or later, with the NodeOverlay feature gate."
        )
        yield check("See whether a node offers it.", "kubectl describe nodes")
