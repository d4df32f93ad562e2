from collections.abc import Iterator

from decisions.cluster.prices import SourcedPrice
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted

_REFUSALS = "kubectl get events -A --field-selector reason=InsufficientCapacityError"


class CapacityFallback(Detection, frozen=True, kw_only=True):
    cause = Cause.CAPACITY_FALLBACK
    docs = Docs(
        meaning="Karpenter launched a more expensive offering, because cheaper ones were unavailable.",
        confirm="An InsufficientCapacityError precedes the launch, or a NodeClaim that allows spot is on-demand.",
        fix="Allow more instance families and zones in the NodePool, and leave consolidation on.",
    )

    nodes: int = 1
    bought: str
    """The capacity type and instance type of the latest launch; likewise `wanted`."""
    paid: SourcedPrice | None = None
    wanted: str | None = None
    wanted_price: SourcedPrice | None = None

    def summary(self, context: WordingContext) -> str:
        nodes = f"{counted(self.nodes, 'node')} of {context.name(self.subject)}"
        summary = (
            f"Karpenter fell back to a more expensive offering for {nodes}. "
            f"It last launched {self.bought}{_price(self.paid)} in place of "
            f"{self.wanted or 'spot capacity'}{_price(self.wanted_price)}."
        )
        if self.certainty is Certainty.POSSIBLE:
            summary += " The NodeClaim allowed spot, so this assumes that no cheaper spot offering was available."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Allow more instance families, sizes and zones, so that Karpenter has more cheap offerings.")
        yield check("See which offerings were refused.", _REFUSALS)

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(summary="Where consolidation is allowed, it replaces the nodes once a cheaper offering is back.")


def _price(price: SourcedPrice | None) -> str:
    return f" ({price.hourly:g} {price.currency} an hour)" if price else ""


class Launched(Observation, frozen=True):
    claim: str
    bought: str
    zone: str

    def text(self, context: WordingContext) -> str:
        return f"NodeClaim {self.claim} is {self.bought} in {self.zone}"
