from collections.abc import Iterator
from datetime import timedelta

from decisions.diagnosis.causes.shared.advice import rerun_check
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, listed, span

# Flapping is FEWEST_RETURNS returns within PERIOD. A return is a scale-up within LONGEST_GAP of a node's removal.
FEWEST_RETURNS = 3
PERIOD = timedelta(hours=2)
# A node that was away for longer saved more than its start cost.
LONGEST_GAP = timedelta(minutes=10)


def is_large_swing(nodes: int, group_size: int) -> bool:
    """A large group gains and loses a few nodes all day, which is no return."""
    return nodes >= max(0.1 * group_size, 1)


class Flapping(Detection, frozen=True, kw_only=True):
    cause = Cause.FLAPPING
    docs = Docs(
        meaning="The autoscaler removed nodes of a node group and added them again within 10 minutes, at least three "
        "times in two hours.",
        confirm="On the node group's timeline, a scale-up follows soon after each scale-down.",
        fix="Raise the node group's minimum or `--scale-down-unneeded-time`. If the evicted pods cause the scale-up, "
        "lower `--scale-down-utilization-threshold`.",
    )

    group: str | None
    returns: int
    period: timedelta | None = None
    longest_gap: timedelta | None = None
    size: int | None = None
    """The smallest size that a return brought the group to."""
    workloads: tuple[str, ...] = ()

    def summary(self, context: WordingContext) -> str:
        summary = (
            f"The autoscaler removed nodes of {context.name(self.group)} and added them again {self.returns} times"
        )
        if self.period:
            summary += f" in {span(self.period)}"
        if self.longest_gap:
            summary += f", each time within {span(self.longest_gap)}"
        if self.workloads:
            summary += f", for {listed(list(self.workloads), 3)}"
        summary += ". Each time, pods wait for a node to start."
        if self.certainty is Certainty.POSSIBLE:
            summary += " This assumes that the cycle goes on, with only minutes between removal and scale-up."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        size = f" to {counted(self.size, 'node')}" if self.size else ""
        yield Advice(f"Raise the minimum of {context.name(self.group)}{size}.", "now")
        change = "Raise --scale-down-unneeded-time"
        if self.longest_gap is not None and context.flags.known:
            wait = context.flags.duration("scale-down-unneeded-time") + self.longest_gap
            change = f"Set --scale-down-unneeded-time={wait // timedelta(minutes=1) + 1}m"
        yield Advice(f"{change}, so that nodes stay until they are needed again.", flags=("scale-down-unneeded-time",))
        yield Advice(
            "If the evicted pods cause each scale-up, lower --scale-down-utilization-threshold.",
            flags=("scale-down-utilization-threshold",),
        )
        if context.is_partial:
            yield rerun_check("Find out whether the evicted pods fit on other nodes.")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="The cycle repeats while the load rises and falls in this way.")
