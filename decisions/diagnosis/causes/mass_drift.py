from collections.abc import Iterator

from decisions.cluster.karpenter import NodePool
from decisions.diagnosis.causes.shared.disruption import with_budget
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted
from decisions.karpenter.budgets import Reason

_CHANGES = {
    "NodePoolDrifted": "the NodePool's template changed",
    "RequirementsDrifted": "they no longer meet the NodePool's requirements",
    "NodeClassDrift": "their node class changed",
    "AMIDrift": "their node class selects a new image",
    "ImageDrift": "their node class selects a new image",
    "K8sVersionDrift": "the cluster's version changed",
    "SubnetDrift": "their node class selects other subnets",
    "SecurityGroupDrift": "their node class selects other security groups",
}


class MassDrift(Detection, frozen=True, kw_only=True):
    """The subject is the NodePool."""

    cause = Cause.MASS_DRIFT
    docs = Docs(
        meaning="Karpenter is replacing many nodes of a NodePool for one change, such as a new image.",
        confirm="The NodeClaims have the condition `Drifted`, whose reason names the change.",
        fix="Pin the image's version, and set the pace with a budget for `Drifted`.",
    )

    pool: NodePool | None
    waiting_nodes: int
    replaced: int
    change: str = ""
    """The reason of the Drifted condition."""
    at_once: int | None = None
    """What the budgets allow."""
    floating_alias: str = ""

    def summary(self, context: WordingContext) -> str:
        why = f", because {_CHANGES.get(self.change, f'of {self.change}')}" if self.change else ""
        pace = f" The NodePool's budgets allow {counted(self.at_once, 'node')} at a time." if self.at_once else ""
        return (
            f"{counted(self.waiting_nodes + self.replaced, 'node')} of the NodePool {self.subject} have drifted{why}. "
            f"Karpenter has removed {self.replaced} in the last hour, with {self.waiting_nodes} to go.{pace}"
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.waiting_nodes and self.at_once != 0:
            yield Advice(
                "If the change is not wanted now, pause it with a budget of 0 for Drifted. Remove it later, or "
                "the nodes get no updates.",
                "now",
                action=with_budget(self.pool, 0, Reason.DRIFTED),
            )
        if self.floating_alias:
            yield Advice(
                f"Replace the alias {self.floating_alias} in the node class with the version that you have tested, "
                "so that an image release does not replace every node."
            )
        yield Advice(
            "To keep such rollouts out of busy hours, give a budget of 0 for Drifted a schedule and a duration."
        )

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=True, summary="Karpenter stops once every drifted node is replaced.")
