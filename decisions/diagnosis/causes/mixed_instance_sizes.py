from collections.abc import Iterator
from typing import NamedTuple

from decisions.cluster.names import INSTANCE_TYPE
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed

# Types of one nominal size, as a spot group mixes them, differ by less.
_MEMORY_TOLERANCE = 0.15


class NodeSize(NamedTuple):
    cpu: int
    memory: int
    """0 is unknown."""
    instance_types: tuple[str, ...] = ()

    def is_like(self, other: "NodeSize") -> bool:
        less, more = sorted((self.memory, other.memory))
        return self.cpu == other.cpu and (not less or more - less <= _MEMORY_TOLERANCE * more)

    def __str__(self) -> str:
        memory = f" with {self.memory / 2**30:.0f} GiB" if self.memory else ""
        types = f" ({listed(list(self.instance_types), 3)})" if self.instance_types else ""
        return f"{self.cpu / 1000:g} CPU{memory}{types}"


class MixedInstanceSizes(Detection, frozen=True, kw_only=True):
    cause = Cause.MIXED_INSTANCE_SIZES
    docs = Docs(
        meaning="The nodes of one node group differ in CPU or memory, so the estimate depends on which node the "
        "autoscaler uses as its template.",
        confirm="Run `kubectl get nodes -L node.kubernetes.io/instance-type`.",
        fix="Keep one size in each node group. Several instance types of that size are fine.",
    )

    group: str | None
    sizes: tuple[NodeSize, ...]

    def summary(self, context: WordingContext) -> str:
        return (
            f"The nodes of {context.name(self.group)} differ in size: {listed([str(size) for size in self.sizes])}. "
            "The autoscaler assumes one size for all new nodes, so it can add too many or too few, or refuse a pod "
            "that would fit."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Keep only instance types with the same CPU and memory in a node group. Give each size its own.")
        if context.is_partial:
            yield check("See which instance types the nodes have.", f"kubectl get nodes -L {INSTANCE_TYPE}")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="The estimate changes with the node that the autoscaler uses as template.")


class HasSize(Observation, frozen=True):
    group: str
    size: NodeSize

    def text(self, context: WordingContext) -> str:
        return f"{self.group} has nodes of {self.size}"


class ListedTypes(Observation, frozen=True):
    names: tuple[str, ...]

    def text(self, context: WordingContext) -> str:
        return f"Instance types: {listed(list(self.names), 6)}"
