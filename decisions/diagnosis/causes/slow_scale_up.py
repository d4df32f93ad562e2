from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from decisions.diagnosis.causes.shared.no_fit import domain_noun
from decisions.diagnosis.causes.shared.scale_ups import PlacementRule, add_nodes_command
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, listed, span

FEWEST_SCALE_UPS = 4
SHORTEST_DELAY = timedelta(minutes=1)


class SlowScaleUp(Detection, frozen=True, kw_only=True):
    cause = Cause.SLOW_SCALE_UP
    docs = Docs(
        meaning="Pods that were all pending at the start got their nodes in many small scale-ups, which delayed "
        "them by a minute or more.",
        confirm="Each scale-up for these pods adds one or two nodes, while `needed` counts down.",
        fix="Add the remaining nodes by hand. Then use `ScheduleAnyway`, a larger `maxSkew` or one workload for each "
        "zone, or raise `--max-nodes-per-scaleup` if that is the limit.",
    )

    sizes: tuple[int, ...]
    """The nodes that each scale-up asked for."""
    duration: timedelta | None = None
    pods: int | None = None
    workloads: tuple[str, ...] = ()
    needed: int | None = None
    rule: PlacementRule | None = None
    limit: int | None = None
    """--max-nodes-per-scaleup, if that kept the scale-ups small."""
    missing: Mapping[str, int] | None = None
    """The nodes that each group still lacks. Empty when the scale-ups are over."""
    until: datetime | None = None

    def summary(self, context: WordingContext) -> str:
        over = f" over {span(self.duration)}" if self.duration else ""
        added = f"{sum(self.sizes)} nodes in {len(self.sizes)} scale-ups{over}, at most {max(self.sizes)} at a time"
        if self.pods is None:
            return (
                f"For the same pending pods, the autoscaler added {added}. The usual reason is a required spread or "
                "podAntiAffinity over zones, because the autoscaler estimates for one node group at a time."
            )
        summary = (
            f"{counted(self.pods, 'pod')} of {listed(list(self.workloads), 3)} needed {self.needed} nodes at once. "
            f"The autoscaler added {added}."
        )
        if self.limit:
            return f"{summary} --max-nodes-per-scaleup allows {self.limit}."
        if self.rule:
            return (
                f"{summary} {self.rule.sentence()} The autoscaler estimates for one {domain_noun(self.rule.key)} at a "
                "time, so each loop adds only the nodes that the rule allows there."
            )
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.missing:
            shares = listed([f"{nodes} to {context.name(name)}" for name, nodes in self.missing.items()])
            command = add_nodes_command(context, self.missing)
            yield Advice(f"Add the remaining nodes by hand: {shares}.", "now", command=command)
        if self.pods is None:
            yield Advice("If pods are still pending, add the remaining nodes by hand.", "now")
            yield Advice(
                "Set --balance-similar-node-groups, or give the pods a larger maxSkew or ScheduleAnyway.",
                without_flags="Give the pods a larger maxSkew or ScheduleAnyway.",
                flags=("balance-similar-node-groups",),
            )
        elif self.limit:
            yield Advice(f"Raise --max-nodes-per-scaleup to {self.needed} or more.", flags=("max-nodes-per-scaleup",))
        elif self.rule:
            yield from self.rule.fixes(context)
            if self.rule.kind == "spread":
                yield Advice("Raise maxSkew, which makes each scale-up larger.")
        else:
            yield Advice("Keep spare nodes, with a higher node group minimum or with low-priority placeholder pods.")

    def waiting(self, context: WordingContext) -> Waiting:
        if self.missing is None or self.until:
            return Waiting(helps=True, until=self.until, summary="Each loop adds a few more nodes.")
        return Waiting(helps=True, summary="These scale-ups are over. The next large one will be as slow.")
