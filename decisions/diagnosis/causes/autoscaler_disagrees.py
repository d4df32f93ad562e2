from collections.abc import Iterator
from datetime import timedelta

from decisions.diagnosis.causes.shared.advice import SAME_EVERY_LOOP, add_node, rerun_check
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs, check
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext
from decisions.diagnosis.words import gist, named, span


class AutoscalerDisagrees(Detection, frozen=True, kw_only=True):
    cause = Cause.AUTOSCALER_DISAGREES
    docs = Docs(
        meaning="The pod fits a node group that can grow, but the autoscaler adds no node. Preferred affinity "
        "is never the reason.",
        confirm="The `NotTriggerScaleUp` event repeats although nothing has changed.",
        fix="Add a node by hand. Restart the autoscaler, then upgrade it.",
    )

    groups: tuple[str, ...] = ()
    """Those that the re-run fits the pod on. Empty without a re-run."""
    lasted: timedelta | None = None
    has_preferred_affinity: bool = False
    may_hold_old_template: bool = False

    def summary(self, context: WordingContext) -> str:
        fits = f"The pod fits a new node of {context.names(self.groups)}, which can grow, but the autoscaler"
        if not self.groups:
            summary = (
                "The autoscaler says that the pod fits no new node, but nothing in the pod's spec rules one out. "
                "If a node group can grow and has no taint, this is a defect in the autoscaler."
            )
        elif self.lasted:
            summary = f"{fits} has added no node for {span(self.lasted)}."
        else:
            summary = f"{fits} adds no node. This assumes that nothing has changed since its last message."
        if self.has_preferred_affinity:
            summary += " Preferred affinity rules never block a scale-up, so they are not the cause."
        if self.may_hold_old_template:
            summary += " The autoscaler may still use an old node of that node group as its template."
        return summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield add_node(context, self.groups[0]) if self.groups else Advice("Add a node by hand.", "now")
        if self.groups:
            restart = context.autoscaler.restart()
            yield Advice("Restart the autoscaler, which clears its cached templates.", "now", command=restart)
        yield Advice(
            "Upgrade the autoscaler to the latest patch of the cluster's minor version. If that does not help, report "
            "the defect upstream with a bundle from `whyscale capture --anonymize`."
        )
        if not self.groups:
            yield rerun_check("A re-run shows whether the pod fits a node group.")

    def waiting(self, context: WordingContext) -> Waiting:
        return SAME_EVERY_LOOP


class SidecarRefused(AutoscalerDisagrees, frozen=True, kw_only=True):
    def summary(self, context: WordingContext) -> str:
        return "The pod has a sidecar init container, and the scheduler code in autoscaler 1.28 refuses every such pod."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield Advice(
            "Upgrade the autoscaler to 1.29 or later, or start it with --feature-gates=SidecarContainers=true.",
            without_flags="Upgrade the cluster to 1.29 or later, which upgrades its autoscaler.",
            flags=("feature-gates",),
        )


class KarpenterDisagrees(AutoscalerDisagrees, frozen=True, kw_only=True):
    error: str = ""
    """Empty when Karpenter has said nothing of the pod."""

    def summary(self, context: WordingContext) -> str:
        pools = named("NodePool", self.groups) if self.groups else "a NodePool"
        fits = f"In the re-run the pod fits {pools}, which can grow, but Karpenter"
        if self.error:
            return f"{fits} refuses the pod: {gist(self.error)} This assumes that nothing has changed since it said so."
        return f"{fits} has launched no node for it{f' in {span(self.lasted)}' if self.lasted else ''}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        yield check("Read Karpenter's latest events on the pod.", context.pod.show("describe"))
        if context.autoscaler.is_hidden:
            yield Advice("If nothing explains it, ask the cloud's support, since the cloud runs this Karpenter.", "now")
        else:
            yield Advice(
                "If nothing explains it, restart Karpenter's controller, which clears its cached state.", "now"
            )
