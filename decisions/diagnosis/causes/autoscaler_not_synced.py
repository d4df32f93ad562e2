from collections.abc import Iterator

from decisions.diagnosis.causes.shared.node_pool import claim_check
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Detection, Docs
from decisions.diagnosis.verdict import Waiting
from decisions.diagnosis.wording_context import WordingContext


class AutoscalerNotSynced(Detection, frozen=True, kw_only=True):
    cause = Cause.AUTOSCALER_NOT_SYNCED
    docs = Docs(
        meaning="A NodeClaim cannot launch, and until it does Karpenter adds and removes nothing in any NodePool.",
        confirm="A NodeClaim has no provider id, and `karpenter_cluster_state_synced` is 0.",
        fix="Fix that launch. If no such NodeClaim exists, restart the controller.",
    )

    subject: str = "autoscaler"
    claim: str | None = None
    launch: Detection | None = None
    """Why that claim does not launch."""

    def related(self) -> tuple[Cause, ...]:
        return (self.launch.cause,) if self.launch else ()

    def summary(self, context: WordingContext) -> str:
        if self.claim is None:
            return "Karpenter adds and removes no node until its cluster state has synced."
        summary = f"Karpenter adds and removes no node while the NodeClaim {self.claim} has not launched."
        return f"{summary} {self.launch.summary(context)}" if self.launch else summary

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if self.launch:
            yield from self.launch.fixes(context)
            return
        yield claim_check(self.claim, "Look for a NodeClaim that has no provider id, and read why.")
        last = "ask the cloud's support" if context.autoscaler.is_hidden else "restart the controller"
        yield Advice(f"If a NodeClaim has not launched, fix its launch. If all have, {last}.", "now")

    def waiting(self, context: WordingContext) -> Waiting:
        return Waiting(
            summary="Karpenter deletes an unlaunched NodeClaim after 5 to 15 minutes, but may create another."
        )
