from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node import NodeDetection, ending
from decisions.diagnosis.causes.shared.node_pool import the_pool
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, listed
from decisions.karpenter.budgets import Allowance, Reason
from decisions.karpenter.disruption_checks import Check


class NodeDisruptionBudget(NodeDetection, frozen=True, kw_only=True):
    cause = Cause.NODE_DISRUPTION_BUDGET
    docs = Docs(
        meaning="The disruption budget of the node's NodePool allows no disruption now.",
        confirm="See the NodePool's `spec.disruption.budgets`. Nodes that are not Ready or are being deleted count.",
        fix="Raise the budget or narrow its reasons or schedule. Repair the nodes that use it up.",
    )
    setting_names = {Check.BUDGET: "disruption budget of 0"}

    pool: str
    reason: Reason
    allowance: Allowance

    def summary(self, context: WordingContext) -> str:
        allowed, budget = self.allowance, self.allowance.budget
        start = f"A disruption budget of {the_pool(self.pool)}"
        if allowed.is_invalid:
            return f"{start} cannot be parsed, so Karpenter disrupts none of its nodes."
        if allowed.nodes:
            summary = (
                f"{start} lets Karpenter disrupt {counted(allowed.nodes, 'node')} at a time as {self.reason}. "
                f"Nodes that are not Ready or are being removed use that up: {listed(list(allowed.used_by), 3)}."
            )
        else:
            summary = f"{start} lets Karpenter disrupt no node as {self.reason}."
        if budget.schedule:
            ends = ending(", now until", allowed.until, context)
            summary += f" It applies for {budget.duration} after each '{budget.schedule}' in UTC{ends}."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.allowance.is_invalid:
            yield Advice("Give each budget a number or percentage, and with a duration a cron schedule of five fields.")
        elif self.allowance.nodes:
            yield Advice("Wait until those nodes are removed. If one is stuck, repair it or unblock its drain.")
        elif self.allowance.until:
            yield Advice(f"Wait for the window to end, or take {self.reason} out of that budget's reasons.")
        else:
            yield Advice(f"If that budget is not meant to cover {self.reason} nodes, raise it or narrow its reasons.")
