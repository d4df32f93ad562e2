from collections.abc import Iterator, Mapping

from decisions.diagnosis.causes.groups_not_similar import GroupsNotSimilar
from decisions.diagnosis.causes.shared.advice import failures_check
from decisions.diagnosis.causes.shared.scale_ups import add_nodes_command
from decisions.diagnosis.changes.actions import RaiseMaximum
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs, Observation, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import PodRef, WordingContext
from decisions.diagnosis.words import counted, listed
from decisions.providers.names import display_name


def is_imbalanced(most: int, fewest: int) -> bool:
    return most >= max(2 * fewest, fewest + 3)


def format_counts(counts: Mapping[str, int]) -> str:
    return listed([f"{count} in {display_name(place)}" for place, count in sorted(counts.items())], 6)


class ZoneImbalance(Detection, frozen=True, kw_only=True):
    cause = Cause.ZONE_IMBALANCE
    docs = Docs(
        meaning="One zone has far more of a pool's nodes than another, or far more of a workload's pods than its "
        "topologySpreadConstraints ask for.",
        confirm="Run `kubectl get nodes -L topology.kubernetes.io/zone`. The summary names the reason: balancing is "
        "off, or a node group is not similar, at its maximum or in backoff.",
        fix="Remove that reason, then add nodes in the emptiest zone and drain as many in the fullest. The autoscaler "
        "never moves nodes or pods to balance zones.",
    )

    counts: Mapping[str, int]
    """By zone, or by node group where the zones are unknown."""
    groups: tuple[str, ...] = ()

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(helps=False, summary="The autoscaler never moves nodes or pods to balance zones.")

    def _uneven_nodes(self, context: WordingContext) -> str:
        whose = f" of {context.names(self.groups)}" if self.groups else ""
        return f"The nodes{whose} are spread unevenly over zones: {format_counts(self.counts)}."


class SmallestGroupBlocked(ZoneImbalance, frozen=True, kw_only=True):
    """The group in the emptiest zone cannot grow."""

    smallest: str
    fault: Detection | None = None
    new_maximum: int | None = None
    """Set when the group is at its maximum. With neither this nor a fault, the group is in backoff or unhealthy."""

    def summary(self, context: WordingContext) -> str:
        reason = "is in backoff or unhealthy."
        if self.fault:
            reason = f"cannot grow. {self.fault.summary(context)}"
        elif self.new_maximum:
            reason = f"is at its maximum of {context.group(self.smallest).max}."
        return f"{self._uneven_nodes(context)} {context.name(self.smallest)} {reason}"

    def related(self) -> tuple[Cause, ...]:
        if self.fault:
            return (self.fault.cause,)
        return (Cause.MAX_SIZE_REACHED if self.new_maximum else Cause.GROUP_BACKOFF,)

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.fault:
            yield from self.fault.fixes(context)
        elif self.new_maximum:
            summary = f"Raise the maximum of {context.name(self.smallest)} to {self.new_maximum}."
            yield Advice(summary, action=RaiseMaximum({self.smallest: self.new_maximum}))
        else:
            yield Advice(f"Find out why {context.name(self.smallest)} fails to start nodes.", "now")


class GroupsNotBalanced(ZoneImbalance, frozen=True, kw_only=True):
    """Nothing is known to keep the emptiest zone from growing."""

    smallest: str | None = None
    missing: int = 0
    """The nodes that the smallest group lacks for an even share."""
    not_similar: GroupsNotSimilar | None = None
    is_balancing_on: bool | None = None

    def summary(self, context: WordingContext) -> str:
        return f"{self._uneven_nodes(context)} {self._reason(context)}"

    def _reason(self, context: WordingContext) -> str:
        difference = self.not_similar.difference(context) if self.not_similar else None
        if self.certainty is Certainty.POSSIBLE:
            return "This assumes that these are all the nodes of one pool."
        if self.is_balancing_on is None:
            also = f" Balancing would not help, because {difference}." if difference else ""
            return f"Whether --balance-similar-node-groups is set could not be read.{also}"
        if not self.is_balancing_on:
            also = f" Balancing alone would not help, because {difference}." if difference else ""
            return f"Balancing is off, so each scale-up goes to one node group.{also}"
        if difference:
            return f"Balancing is on, but {difference}."
        return "Balancing is on and the node groups are similar, but a scale-down ignores zones."

    def related(self) -> tuple[Cause, ...]:
        return (Cause.GROUPS_NOT_SIMILAR,) if self.not_similar and self.is_balancing_on else ()

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if not self.is_balancing_on:
            unless = ", if it is not set" if self.is_balancing_on is None else ""
            yield Advice(
                f"Set --balance-similar-node-groups{unless}. The flag needs one node group for each zone.",
                flags=("balance-similar-node-groups",),
            )
        elif not self.not_similar:
            yield Advice("Give the workloads topologySpreadConstraints over zones, or raise the node groups' minimum.")
        if self.not_similar:
            yield from self.not_similar.fixes(context)
        if self.smallest:
            yield Advice(
                f"Add {counted(self.missing, 'node')} to {context.name(self.smallest)}, then drain as many in the "
                "fullest zone.",
                "now",
                command=add_nodes_command(context, {self.smallest: self.missing}),
            )
        else:
            yield check("Compare a node of each zone.", "kubectl get nodes --show-labels")


class GroupSpansZones(ZoneImbalance, frozen=True, kw_only=True):
    is_rebalancing_off: bool

    def summary(self, context: WordingContext) -> str:
        reason = "The cloud chooses the zone of each new node, and may lack capacity in one zone."
        if self.is_rebalancing_off:
            reason = f"Nothing corrects this, because {context.provider.zone_rebalancing} is turned off."
        return f"{self._uneven_nodes(context)} A scale-down ignores zones. {reason}"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        group = context.name(self.subject)
        yield Advice(
            f"Replace {group} with one node group for each zone, and set --balance-similar-node-groups.",
            without_flags=f"Replace {group} with one node group for each zone.",
            flags=("balance-similar-node-groups",),
        )
        if not self.is_rebalancing_off:
            yield failures_check(context, self.subject)


class WorkloadSkew(ZoneImbalance, frozen=True, kw_only=True):
    """A workload's pods break its own topologySpreadConstraints."""

    workload: PodRef
    max_skew: int | None
    is_required: bool

    def summary(self, context: WordingContext) -> str:
        why = "With ScheduleAnyway, pods go where there is room, and the autoscaler adds no node for the spread."
        if self.is_required:
            why = "topologySpreadConstraints apply only when a pod is scheduled, not when pods are removed."
        return (
            f"The pods of {self.subject} are spread unevenly over zones: {format_counts(self.counts)}, although "
            f"maxSkew is {self.max_skew}. {why}"
        )

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        restart = self.workload.kubectl("rollout", "restart", f"deployment/{self.workload.workload}")
        command = restart if self.workload.kind == "Deployment" else None
        yield Advice("Recreate the pods once the emptiest zone has room for them.", "now", command=command)
        yield Advice("Run the descheduler, which evicts pods that break their topologySpreadConstraints.")


class ZoneCounts(Observation, frozen=True):
    counts: tuple[tuple[str, int], ...]
    groups: tuple[str, ...] = ()
    workload: str | None = None

    def text(self, context: WordingContext) -> str:
        counts = format_counts(dict(self.counts))
        if self.workload:
            return f"Pods of {self.workload}: {counts}"
        return f"Nodes of {listed(list(self.groups))}: {counts}" if self.groups else counts
