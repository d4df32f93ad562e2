from collections.abc import Iterator, Mapping

from decisions.cluster.quantity import format_amount
from decisions.diagnosis.causes.shared.advice import rerun_check
from decisions.diagnosis.causes.shared.headroom import UNTIL_PODS_END, LimitRerun
from decisions.diagnosis.causes.shared.node_pool import pool_advice, pool_check, the_pool
from decisions.diagnosis.changes.actions import PoolAction, RaiseMaximum
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, listed


class MaxSizeReached(Detection, frozen=True, kw_only=True):
    cause = Cause.MAX_SIZE_REACHED
    docs = Docs(
        meaning="Every node group that the pod fits is at its maximum size.",
        confirm="The status ConfigMap shows a target equal to `maxSize`.",
        fix="Raise the maximum to the number given.",
    )

    groups: Mapping[str, int | None] = {}
    """Each with its maximum."""
    raised: Mapping[str, int] = {}
    """The maxima that would be enough."""
    growth: LimitRerun = LimitRerun()
    untested: int = 0
    """How many groups are full, when nothing shows that the pod fits them."""

    def summary(self, context: WordingContext) -> str:
        names = context.names(self.groups)
        if self.untested:
            which = names if self.groups else counted(self.untested, "node group")
            return (
                f"The autoscaler skipped {which} for being at the maximum size. It does not test a full node group, "
                "so this assumes that the pod fits there."
            )
        if None in self.groups.values():
            return f"The pod fits {names}. The autoscaler skipped node groups at their maximum size, and named none."
        which = "each" if len(self.groups) > 1 else "that node group"
        sizes = [str(most) for most in self.groups.values()]
        size = f" of {sizes[0]}" if len(set(sizes)) == 1 else f": {listed(sizes)}" if 1 < len(sizes) <= 4 else ""
        return f"The pod fits {names}, but {which} is at its maximum size{size}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.raised:
            maxima = listed([f"{context.name(name)} to {most}" for name, most in self.raised.items()], 9)
            summary = f"Raise the maximum of {maxima}.{self.growth.note}"
            notes = dict.fromkeys(context.provider.maximum_note(context.group(name)) for name in self.raised)
            summary = " ".join(filter(None, (summary, *notes)))
            pinned = filter(None, (context.flags.nodes_with_maximum(name, most) for name, most in self.raised.items()))
            if flags := list(pinned):
                summary += f" The autoscaler's --nodes flag sets the maximum: change it to {listed(flags, 9)}."
            yield Advice(
                summary, "now", RaiseMaximum(self.raised), nodes=self.growth.nodes, flags=("nodes",) if flags else ()
            )
        elif not self.groups:
            yield Advice("Raise the maximum of the node group that the pod is meant for.", "now")
            yield check("See which node groups are at their maximum.", context.autoscaler.status())
        elif self.untested:
            yield Advice(f"Raise the maximum of {context.names(self.groups)}.", "now")
            yield rerun_check("A re-run shows whether the pod fits, and what maximum is enough.")
        else:
            names = context.names(self.groups)
            yield Advice(f"Raise the maximum of {names}. No re-run shows that this alone places every pod.", "now")

    def waiting(self, context: WordingContext) -> Waiting:
        return UNTIL_PODS_END


class PoolLimitReached(MaxSizeReached, frozen=True, kw_only=True):
    """The subject is the NodePool."""

    limits: Mapping[str, tuple[int, int]] = {}
    """Each resource that is short, with the capacity in use and the limit."""
    smallest: str | None = None
    """The smallest instance type that can run the pod."""
    changes: tuple[PoolAction, ...] = ()
    has_pod: bool = True
    """False when only the NodePool's own figures show it."""

    def summary(self, context: WordingContext) -> str:
        if not self.limits:
            assumed = " Karpenter tests limits first, so this assumes that the pod fits there."
            summary = f"The limits of {the_pool(self.subject)} leave no room for another node."
            return summary + (assumed if self.certainty is Certainty.POSSIBLE else "")
        used = [
            f"{_as_limit(name, use)} of the {_as_limit(name, limit)} in limits.{name}"
            for name, (use, limit) in self.limits.items()
        ]
        if closed := [f"limits.{name}" for name, (_, limit) in self.limits.items() if not limit]:
            return f"The pod fits {the_pool(self.subject)}, which launches no node for it with {listed(closed)} at 0."
        node = f"the smallest node that would fit ({self.smallest})" if self.smallest else "another node"
        if not self.has_pod:
            full = f"The nodes of {the_pool(self.subject)} use {listed(used)}, so it launches no more."
            return f"{full} This assumes that a pod needs one."
        return (
            f"The pod fits {the_pool(self.subject)}, but its limits leave no room for {node}. Its nodes, with those "
            f"on the way, use {listed(used)}."
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        for advice in pool_advice(self.changes, f"Raise the limits of {the_pool(self.subject)}.", "now"):
            yield advice._replace(summary=advice.summary + self.growth.note, nodes=self.growth.nodes)
        if not self.changes:
            yield pool_check(self.subject, "Compare spec.limits with status.resources.")


def _as_limit(resource: str, amount: int) -> str:
    return f"{amount / 1000:g}" if resource == "cpu" else format_amount(resource, amount)


class GroupSize(Observation, frozen=True):
    group: str
    target: int
    maximum: int

    def text(self, context: WordingContext) -> str:
        return f"{context.name(self.group)}: target {self.target}, maximum {self.maximum}"
