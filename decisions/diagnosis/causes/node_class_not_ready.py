from collections.abc import Iterator
from shlex import join

from decisions.diagnosis.causes.shared.node_pool import the_pool
from decisions.diagnosis.changes.pool_patches import class_resource
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import gist

_ADVICE = {
    "SubnetsReady": "Correct its subnetSelectorTerms, or tag the subnets so that they match.",
    "SecurityGroupsReady": "Correct its securityGroupSelectorTerms, or tag the security groups so that they match.",
    "AMIsReady": "Correct its amiSelectorTerms: no image matches them for this Kubernetes version.",
    "InstanceProfileReady": "Correct its role or instanceProfile, and let the controller manage that profile.",
}


class NodeClassNotReady(Detection, frozen=True, kw_only=True):
    """The subject is the NodePool."""

    cause = Cause.NODE_CLASS_NOT_READY
    docs = Docs(
        meaning="Karpenter skips the NodePool that the pod needs, because its node class is missing or not ready.",
        confirm="The NodePool's `NodeClassReady` condition is not True. The pod may have no event from Karpenter.",
        fix="Create the node class, or correct what its failing condition names.",
    )

    kind: str = ""
    name: str = ""
    is_missing: bool = False
    is_deleting: bool = False
    condition: str = ""
    """The type of the class's failing condition."""
    message: str = ""

    def summary(self, context: WordingContext) -> str:
        start = f"Karpenter skips {the_pool(self.subject)}, because its {self.kind or 'node class'} {self.name}".strip()
        if self.is_missing or self.is_deleting:
            return f"{start} {'does not exist' if self.is_missing else 'is being deleted'}."
        why = ": ".join(filter(None, (self.condition, self.message)))
        return f"{start} is not ready. {gist(why)}" if why else f"{start} is not ready."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        resource, which = class_resource(self.kind), f"the {self.kind or 'node class'} {self.name}".strip()
        if self.is_missing or self.is_deleting:
            yield Advice(f"Point the NodePool's nodeClassRef at another node class, or create {which}.", "now")
            yield check("See which node classes exist.", join(("kubectl", "get", resource)))
            return
        yield Advice(
            f"Repair {which}. {_ADVICE.get(self.condition, 'Its failing condition says what is wrong.')}", "now"
        )
        yield check(
            "Read the node class's conditions.", join(("kubectl", "describe", resource, *filter(None, [self.name])))
        )

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="The NodePool launches nothing until its node class is ready.")
