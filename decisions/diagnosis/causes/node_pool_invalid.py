from collections.abc import Iterator

from decisions.diagnosis.causes.shared.advice import SAME_EVERY_LOOP
from decisions.diagnosis.causes.shared.node_pool import pool_check, the_pool
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import gist, listed


class NodePoolInvalid(Detection, frozen=True, kw_only=True):
    """The subject is the NodePool."""

    cause = Cause.NODE_POOL_INVALID
    docs = Docs(
        meaning="The NodePool that the pod needs fails validation, or its own requirements leave no instance type.",
        confirm="Its `ValidationSucceeded` condition is False, or it has the event `NoCompatibleInstanceTypes`.",
        fix="Correct the requirement that the verdict names.",
    )

    message: str = ""
    """Of the failed validation. Empty when the requirements leave no type."""
    keys: tuple[str, ...] = ()
    """The requirements that leave no type."""

    def summary(self, context: WordingContext) -> str:
        start = f"Karpenter skips {the_pool(self.subject)}, because"
        if self.message:
            return f"{start} it fails validation: {gist(self.message)}"
        on = f" on {listed(list(self.keys))}" if self.keys else ""
        sold_out = " A NodePool whose types are all out of capacity looks the same." if self.suspects else ""
        return f"{start} its own requirements{on} leave no instance type.{sold_out}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice("Correct the NodePool's requirements and labels.", "now")
        yield pool_check(self.subject)

    def waiting(self, context: WordingContext) -> Waiting:
        return SAME_EVERY_LOOP
