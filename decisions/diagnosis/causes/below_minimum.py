from collections.abc import Iterator

from decisions.diagnosis.causes.shared.advice import failures_check
from decisions.diagnosis.changes.actions import RaiseTarget
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext

FLAG = "enforce-node-group-min-size"


class BelowMinimum(Detection, frozen=True, kw_only=True):
    cause = Cause.BELOW_MINIMUM
    docs = Docs(
        meaning=f"A node group is under its minimum, which the autoscaler enforces only with `--{FLAG}`.",
        confirm="In the status ConfigMap, the group's `cloudProviderTarget` is below its `minSize`.",
        fix=f"Raise the group's size by hand, or set `--{FLAG}`.",
    )

    target: int
    minimum: int
    has_flag: bool
    """Whether this version has the flag at all."""
    is_enforced: bool = False

    def summary(self, context: WordingContext) -> str:
        below = f"{context.name(self.subject)} has a target size of {self.target}, below its minimum of {self.minimum}."
        if self.is_enforced:
            return f"{below} --{FLAG} is set, but the node group is in backoff or unhealthy."
        return f"{below} The autoscaler raises a node group to its minimum only with --{FLAG}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.is_enforced:
            yield failures_check(context, self.subject)
            return
        name = context.name(self.subject)
        yield Advice(f"Raise the size of {name} to {self.minimum}.", "now", RaiseTarget(self.subject, self.minimum))
        if self.has_flag:
            yield Advice(f"Set --{FLAG}=true on the autoscaler.", command=context.autoscaler.edit(), flags=(FLAG,))
        else:
            yield Advice(f"Upgrade the autoscaler to 1.26 or later, and set --{FLAG}=true.", flags=(FLAG,))

    def waiting(self, context: WordingContext) -> Waiting:
        if self.is_enforced:
            return Waiting(summary="The autoscaler tries again when the node group can grow.")
        return Waiting(helps=False, summary="The node group grows only when pending pods need it.")
