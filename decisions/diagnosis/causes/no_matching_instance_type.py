from collections.abc import Iterator

from decisions.cluster.selectors import Requirements, describe
from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.causes.shared.node_pool import pool_advice, pool_check, the_pool
from decisions.diagnosis.changes.actions import PoolAction
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext


class NoMatchingInstanceType(NoFit, frozen=True, kw_only=True):
    cause = Cause.NO_MATCHING_INSTANCE_TYPE
    docs = Docs(
        meaning="The pod's and the NodePool's requirements agree, but no instance type meets both.",
        confirm="The verdict lists which requirement removed which instance types.",
        fix="Widen the NodePool's requirements, or correct the pod's selector.",
    )

    wanted: Requirements = ()
    """The pod's requirements that remove the last types."""
    exists_elsewhere: bool | None = None
    """Whether any type of the node class meets the pod's requirements."""
    changes: tuple[PoolAction, ...] = ()

    def summary(self, context: WordingContext) -> str:
        wanted = describe(self.wanted) if self.wanted else "what the pod selects"
        if self.exists_elsewhere is False:
            return f"No instance type that the node class of {the_pool(self.group)} offers has {wanted}."
        summary = f"None of the instance types that {the_pool(self.group)} allows has {wanted}."
        return summary + self.assuming("those types are not just out of capacity")

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.exists_elsewhere is False:
            yield Advice("Correct the pod's selector. For a zone, give the node class a subnet there.")
        else:
            yield from pool_advice(self.changes, "Widen the NodePool's requirements, or correct the pod's selector.")
        if not self.changes:
            yield pool_check(self.group)
