from collections.abc import Iterator
from datetime import timedelta

from decisions.cluster.karpenter import NodePool
from decisions.diagnosis.causes.shared.disruption import with_budget, with_disruption
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, span
from decisions.karpenter.budgets import Reason

_LONGER_WAITS = (15, 30, 60, 120)


class ConsolidationChurn(Detection, frozen=True, kw_only=True):
    """The subject is the NodePool."""

    cause = Cause.CONSOLIDATION_CHURN
    docs = Docs(
        meaning="Karpenter keeps launching nodes and consolidating them soon after, and pods restart each time.",
        confirm="`DisruptionTerminating` events say Underutilized again and again, for nodes under an hour old.",
        fix="Raise `consolidateAfter`, or add a budget for `Underutilized`.",
    )

    pool: NodePool | None
    at_once: int | None
    """What the budgets allow."""
    nodes: int
    life: timedelta
    """The median."""
    wait: timedelta | None
    """The NodePool's consolidateAfter."""

    def summary(self, context: WordingContext) -> str:
        wait = "" if self.wait is None else f" The NodePool's consolidateAfter is {span(self.wait)}."
        return (
            f"Within an hour, Karpenter launched {counted(self.nodes, 'node')} for the NodePool {self.subject} and "
            f"removed them again as Underutilized, typically after {span(self.life)}. Their pods restart too.{wait}"
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        least = max(self.life, self.wait or timedelta())
        if minutes := next((one for one in _LONGER_WAITS if timedelta(minutes=one) > least), None):
            yield Advice(
                f"Set consolidateAfter to {minutes}m, so that a node outlasts a short dip. Empty nodes wait as long.",
                action=with_disruption(self.pool, consolidate_after=f"{minutes}m"),
            )
        if self.at_once is None or self.at_once > 1:
            budget = with_budget(self.pool, 1, Reason.UNDERUTILIZED)
            yield Advice("Consolidate one node at a time, with a budget for Underutilized.", action=budget)
        yield Advice(
            "To keep restarts out of busy hours, give a budget of 0 for Underutilized a schedule and a duration."
        )

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="This repeats for as long as the load and the settings stay the same.")
