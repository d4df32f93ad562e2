from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node import NodeDetection, hourly
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed
from decisions.karpenter.disruption_checks import Check, DisruptionBlock


class NoCheaperNode(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.NO_CHEAPER_NODE
    docs = Docs(
        meaning="The node's pods do not all fit on other nodes, and no cheaper node would hold the rest.",
        confirm="The node has an `Unconsolidatable` event: Can't replace with a cheaper node.",
        fix="Nothing, if the node is well used. Otherwise allow smaller or cheaper instance types in the NodePool.",
    )

    hold: DisruptionBlock

    def summary(self, context: WordingContext) -> str:
        hold, start = self.hold, "The node's pods do not all fit on other nodes"
        if hold.check is Check.UNPRICED:
            return (
                f"{start}. Instance types or prices are missing, so this assumes that no cheaper node would hold them."
            )
        if hold.check is Check.MIN_VALUES:
            keys = f" for {listed(list(hold.names))}" if hold.names else ""
            return f"{start}, and too few instance types are cheaper to meet the NodePool's minValues{keys}."
        summary = f"{start}, and no cheaper node would hold the rest."
        if hold.price and hold.replacement:
            name, price = hold.replacement
            own, other = hourly(hold.price, context), hourly(price, context)
            summary += f" It costs {own}, and the cheapest that fits is {name} at {other}."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.hold.check is Check.UNPRICED:
            yield Advice("Give Whyscale Karpenter's metrics, or files of instance types and prices, to settle this.")
        elif self.hold.check is Check.MIN_VALUES:
            yield Advice("Allow more instance types in the NodePool, or lower that minValues.")
        else:
            yield Advice("If the node is mostly idle, allow smaller or cheaper instance types in the NodePool.")
