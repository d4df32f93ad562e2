from collections.abc import Iterator
from enum import Enum, auto

from decisions.cluster.names import HOSTNAME
from decisions.cluster_autoscaler.versions import Behaviour, Change
from decisions.diagnosis.causes.shared.advice import rerun_check
from decisions.diagnosis.causes.shared.no_fit import domain_noun
from decisions.diagnosis.causes.shared.scale_ups import PlacementRule
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import counted, listed, span


def is_far_too_many(requested: int | None, needed: int | None) -> bool:
    return requested is not None and needed is not None and requested >= max(1.5 * needed, needed + 3)


class Defect(Enum):
    """A known bug of the estimator."""

    ZONE_SPREAD = auto()
    HOSTNAME_SPREAD = auto()


def known_defect(topology_key: str, behaviour: Behaviour | None) -> Defect | None:
    """The bug that a rule on this key triggers. An unknown version (None) may have either."""
    if topology_key != HOSTNAME:
        is_fixed = behaviour is not None and Change.ESTIMATOR_CHECKS_NEW_NODE in behaviour
        return None if is_fixed else Defect.ZONE_SPREAD
    if behaviour is None or (
        Change.PACKS_EQUIVALENCE_GROUPS in behaviour and Change.HOSTNAME_SPREAD_RETRY not in behaviour
    ):
        return Defect.HOSTNAME_SPREAD
    return None


class OverProvisioning(Detection, frozen=True, kw_only=True):
    cause = Cause.OVER_PROVISIONING
    docs = Docs(
        meaning="The autoscaler asked for far more nodes than the pending pods needed.",
        confirm="Compare `requested`, `rerun` and `needed` on the scale-up. The usual reason is a required spread or "
        "anti-affinity over zones up to 1.24.0, or a spread over hostnames from 1.30 to 1.33.0.",
        fix="Make the rule a preference (`ScheduleAnyway`) with `--balance-similar-node-groups`, or run one "
        "workload for each zone. From 1.24.1 a zone rule causes `slow-scale-up` instead.",
    )

    sizes: tuple[int, ...]
    """The nodes that each scale-up asked for."""
    requested: int
    needed: int | None = None
    pods: int | None = None
    workloads: tuple[str, ...] = ()
    unplaced: int = 0
    """Further pods, which fit no new node."""
    used_share: float | None = None
    """Of the new nodes, by the autoscaler's own estimate."""
    rule: PlacementRule | None = None
    defect: Defect | None = None
    is_repeated: bool = False
    """Nodes were ordered again because the first ones were Ready too early."""

    def summary(self, context: WordingContext) -> str:
        asked = f"The autoscaler asked for {counted(self.requested, 'node')}"
        if len(self.sizes) > 1:
            sizes = f"{len(self.sizes)} scale-ups ({listed([str(size) for size in self.sizes], 6)})"
            asked += f" in {sizes}" if sum(self.sizes) == self.requested else f" in one of {sizes}"
        return " ".join((f"{asked}{self._need()}.", *self._reasons()))

    def _need(self) -> str:
        if self.used_share is not None:
            return f", but by its own estimate the pods would use only {self.used_share:.0%} of them"
        if self.pods is None:
            return ", which is probably far more than the pods need"
        whose = f" of {listed(list(self.workloads), 3)}" if self.workloads else ""
        need = "far fewer" if self.needed is None else self.needed
        return f" where {counted(self.pods, 'pod')}{whose} needed {need}"

    def _reasons(self) -> Iterator[str]:
        if self.unplaced:
            yield f"Another {counted(self.unplaced, 'pod')} can use no new node at all."
        if self.is_repeated:
            yield "The first nodes were Ready before the pods could use them, so the autoscaler ordered more."
            return
        if self.defect:
            yield self.rule.sentence() if self.rule else "The pods have topologySpreadConstraints."
        if self.defect is Defect.ZONE_SPREAD:
            domain = domain_noun(self.rule.key) if self.rule else "zone"
            yield (
                f"Up to 1.24.0 the autoscaler estimates for one {domain} at a time, and counts a whole node for each "
                f"pod that the rule keeps out of that {domain}."
            )
        elif self.defect:
            yield "From 1.30 to 1.33.0 the autoscaler then counts a new node for pods that fit an earlier one."
        if self.certainty is Certainty.POSSIBLE:
            yield "This assumes that no other pods were pending, and that the pods can share nodes."

    def related(self) -> tuple[Cause, ...]:
        return (Cause.STARTUP_NOT_DECLARED,) if self.is_repeated else ()

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.rule and not self.is_repeated:
            yield from self.rule.fixes(context)
        if self.defect is Defect.ZONE_SPREAD:
            yield Advice(
                "Upgrade the autoscaler to 1.24.1 or later, which does not add the extra nodes. With this rule those "
                "versions scale up slowly instead, as little as one node in each loop. Only a change to the rule "
                "avoids both."
            )
        elif self.defect:
            yield Advice("Upgrade the autoscaler to 1.33.1 or later, which tries every earlier node first.")
        elif self.is_repeated:
            yield Advice("Make the autoscaler wait for new nodes: see the startup-not-declared finding.")
        else:
            flag = " or --max-nodes-per-scaleup" if context.has_flag("max-nodes-per-scaleup") else ""
            yield Advice(
                f"Limit the cost of one scale-up with a lower node group maximum{flag}.",
                without_flags="Limit the cost of one scale-up with a lower node group maximum.",
                flags=("max-nodes-per-scaleup",) if flag else (),
            )
        if context.is_partial:
            yield rerun_check("Find out how many nodes the pods need.")

    def waiting(self, context: WordingContext) -> Waiting:
        flags = context.flags
        if not flags.enabled("scale-down-enabled"):
            return Waiting(helps=False, summary="Scale-down is off, so the extra nodes stay.")
        wait = max(flags.duration("scale-down-delay-after-add"), flags.duration("scale-down-unneeded-time"))
        delay = span(wait) if flags.known else "the scale-down delay"
        summary = f"The autoscaler can remove the extra nodes after {delay}. You pay for them until then."
        if self.rule:
            summary += " Pods that have spread over them must be evicted first."
        return Waiting(helps=True, summary=summary)
