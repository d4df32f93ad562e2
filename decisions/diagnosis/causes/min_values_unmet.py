from collections.abc import Iterator

from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.causes.shared.node_pool import pool_advice, the_pool
from decisions.diagnosis.changes.actions import PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import listed


class MinValuesUnmet(NoFit, frozen=True, kw_only=True):
    cause = Cause.MIN_VALUES_UNMET
    docs = Docs(
        meaning="Too few instance types are left for the `minValues` of a NodePool's requirement.",
        confirm="Karpenter's event says `minValues requirement is not met`.",
        fix="Allow more instance types, lower `minValues`, or set `MIN_VALUES_POLICY=BestEffort`.",
    )

    key: str = ""
    least: int | None = None
    left: tuple[str, ...] = ()
    changes: tuple[PoolAction, ...] = ()

    def summary(self, context: WordingContext) -> str:
        demand = f"at least {self.least} values" if self.least else "more values"
        left = f"only {len(self.left)}: {listed(list(self.left))}" if self.left else "too few"
        return (
            f"The minValues of {the_pool(self.group)} requires {demand} of {self.key or 'a label'} for each node. "
            f"The instance types that can run the pod have {left}."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield from pool_advice(self.changes, "Allow more instance types in the NodePool, or lower its minValues.")
        if not context.autoscaler.is_hidden:
            yield Advice("Set MIN_VALUES_POLICY=BestEffort on the controller, which needs Karpenter 1.6 or later.")
