from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed
from decisions.karpenter.disruption_checks import Check, DisruptionBlock


class NoRoomElsewhere(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.NO_ROOM_ELSEWHERE
    docs = Docs(
        meaning="One of the node's pods fits on no other node.",
        confirm="The log says that the autoscaler found no place for the pod.",
        fix="Lower that pod's requests, or relax its selectors and affinity.",
    )

    takes_other_pods: bool = False

    def summary(self, context: WordingContext) -> str:
        if self.takes_other_pods:
            return "The node is needed for the pods of emptier nodes, which fit nowhere else."
        return f"{f'The pod {self.pod}' if self.pod else 'A pod of the node'} fits on no other node that stays."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if not self.takes_other_pods:
            yield Advice("Lower the pod's requests, relax its selectors and affinity, or use smaller nodes.")


class NoPlaceAfterRemoval(NoRoomElsewhere, frozen=True, kw_only=True):
    hold: DisruptionBlock

    def summary(self, context: WordingContext) -> str:
        pod, hold = f"The pod {self.pod}" if self.pod else "A pod of the node", self.hold
        if hold.check is Check.ONE_REPLACEMENT:
            return (
                f"Without the node, Karpenter would need {hold.number} new nodes, and it consolidates into one at most."
            )
        if hold.check is Check.UNINITIALIZED_PLACE:
            return f"{pod} would move to {listed(list(hold.names)) or 'a node'}, which is not initialized yet."
        return f"{pod} fits on no other node, and no NodePool could launch one for it."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.hold.check is Check.ONE_REPLACEMENT:
            yield Advice("See whether its pods ask for different zones or NodePools, or must keep apart.")
        elif self.hold.check is Check.PLACES:
            yield Advice("Check the pod's selectors, affinity and volumes against the NodePools and their limits.")
