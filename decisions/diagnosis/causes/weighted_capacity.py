from collections.abc import Iterator

from decisions.diagnosis.causes.shared.advice import groups_check
from decisions.diagnosis.causes.shared.group_fault import GroupFault
from decisions.diagnosis.changes.actions import RaiseTarget
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, Observation
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, span


class WeightedCapacity(GroupFault, frozen=True, kw_only=True):
    cause = Cause.WEIGHTED_CAPACITY
    docs = Docs(
        meaning="The node group's target size counts weight units, and the autoscaler waits for that many nodes.",
        confirm="The node group has `WeightedCapacity`, and fewer instances than its desired capacity.",
        fix="Remove the weights, and use one node group for each instance size.",
    )

    target: int | None = None
    nodes: int | None = None
    units: int | None = None
    """The sum of the instances' weights."""

    def summary(self, context: WordingContext) -> str:
        summary = f"The target size of {context.name(self.group)} counts instance weights, not nodes."
        upcoming = "upcoming nodes"
        if self.target is not None and self.nodes is not None:
            summary += f" The target is {self.target}, and the node group has {counted(self.nodes, 'instance')}."
            upcoming = counted(self.target - self.nodes, "upcoming node")
        summary += f" The autoscaler keeps pods waiting for {upcoming} that the cloud will never launch."
        if self.units is None:
            summary += " This assumes that the weights of the instances add up to the target."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.units is None:
            yield Advice("Raise the target size by hand, above the sum of the instances' weights.", "now")
            yield groups_check(context, self.group)
        else:
            target = self.units + 1
            yield Advice(f"Raise the target size to {target} to get a node.", "now", RaiseTarget(self.group, target))
        yield Advice("Remove the instance weights, and use one node group for each instance size.")

    def waiting(self, context: WordingContext) -> Waiting:
        wait = span(context.flags.duration("max-node-provision-time"))
        summary = f"The autoscaler lowers the target after {wait}, but the next scale-up has the same problem."
        return Waiting(helps=False, summary=summary)


class TargetMet(Observation, frozen=True):
    group: str
    target: int
    weights: tuple[int, ...]

    def text(self, context: WordingContext) -> str:
        weights = " + ".join(map(str, self.weights[:20]))
        return f"{self.group}: target {self.target}, met by instances of weight {weights}"


class TypeWeights(Observation, frozen=True):
    weights: tuple[tuple[str, int], ...]

    def text(self, context: WordingContext) -> str:
        return ", ".join(f"{name} has weight {weight}" for name, weight in self.weights)


class DeclaredWeights(Observation, frozen=True):
    weights: tuple[int, ...]

    def text(self, context: WordingContext) -> str:
        return f"Instance weights: {', '.join(map(str, self.weights))}"
