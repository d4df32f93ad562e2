from collections.abc import Iterator
from datetime import timedelta
from enum import Enum, auto

from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import span


def overdue_after(timer: timedelta, cooldown: timedelta, *, is_logged: bool) -> timedelta:
    """How long a node may be unneeded. A wait that the autoscaler did not log itself gets a margin."""
    return timer + cooldown if is_logged else max(2 * (timer + cooldown), timedelta(minutes=30))


class StarvedBy(Enum):
    COOLDOWN = auto()
    RESTART = auto()
    TIMER_RESET = auto()


class ScaleDownStarved(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.SCALE_DOWN_STARVED
    docs = Docs(
        meaning="The node is unneeded, but scale-ups or restarts keep starting its wait again.",
        confirm="The log shows the node unneeded for longer than timer and cooldown together, or a reset timer.",
        fix="Set `--scale-down-delay-type-local`, shorten `--scale-down-delay-after-add`, or stop the restarts.",
    )

    by: StarvedBy
    waited: timedelta | None = None
    """At least this long."""

    def summary(self, context: WordingContext) -> str:
        state = f"has been unneeded for at least {span(self.waited)}" if self.waited else "is unneeded"
        reason = {
            StarvedBy.COOLDOWN: "new scale-ups or pending pods keep starting the scale-down cooldown again",
            StarvedBy.RESTART: "the autoscaler has restarted, which starts its timers again",
            StarvedBy.TIMER_RESET: "its timer starts again before it ends",
        }[self.by]
        return f"The node {state}, but {reason}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        cooldown = Advice("Shorten --scale-down-delay-after-add.", flags=("scale-down-delay-after-add",))
        if context.has_flag("scale-down-delay-type-local") and not context.autoscaler.is_hidden:
            cooldown = Advice(
                "Set --scale-down-delay-type-local, or shorten --scale-down-delay-after-add.",
                flags=("scale-down-delay-type-local", "scale-down-delay-after-add"),
            )
        yield {
            StarvedBy.COOLDOWN: cooldown,
            StarvedBy.RESTART: Advice("Find out why the autoscaler restarts. Check its memory limit and its Lease."),
            StarvedBy.TIMER_RESET: Advice(
                "Stop the autoscaler restarts or short-lived pods that reset the timer, or shorten "
                "--scale-down-unneeded-time.",
                without_flags="Stop the short-lived pods that reset the timer.",
                flags=("scale-down-unneeded-time",),
            ),
        }[self.by]


class ConsolidationStarved(ScaleDownStarved, frozen=True, kw_only=True):
    by: StarvedBy = StarvedBy.TIMER_RESET
    wait: timedelta | None = None
    """The NodePool's consolidateAfter. None when Karpenter chose the node and then gave up."""

    def summary(self, context: WordingContext) -> str:
        if self.wait is None:
            return "Karpenter chose the node, but the cluster changed in the 15 seconds before its second check."
        since = f" for at least {span(self.waited)}" if self.waited else ""
        return (
            f"The node could have been consolidated{since}, but each pod that comes or goes starts the wait of "
            f"{span(self.wait)} (consolidateAfter) again."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        shorter = ", or shorten consolidateAfter" if self.wait else ""
        yield Advice(f"Run short-lived pods on a NodePool of their own{shorter}.")
