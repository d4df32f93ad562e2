from collections.abc import Iterator

from decisions.cluster_autoscaler.messages.types import Block
from decisions.diagnosis.causes.shared.node import SAFE_TO_EVICT, BlockingPod
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext


class PodNotReplicated(BlockingPod, frozen=True, kw_only=True):
    cause = Cause.POD_NOT_REPLICATED
    docs = Docs(
        meaning="A pod has no controller that the autoscaler trusts to recreate it.",
        confirm="See the pod's `ownerReferences`.",
        fix="Run the pod under a controller, or annotate it `safe-to-evict`.",
    )
    setting_names = {
        Block.NOT_REPLICATED: "no controller that the autoscaler knows",
        Block.CONTROLLER_MISSING: "controller not found",
        Block.MIN_REPLICAS: "fewer replicas than --min-replica-count",
    }

    def reason(self) -> str:
        if self.block is Block.CONTROLLER_MISSING:
            return f"its {self.detail or 'controller'} cannot be found"
        if self.block is Block.MIN_REPLICAS:
            return f"its {self.detail or 'controller'} has fewer replicas than --min-replica-count"
        if self.detail:
            return f"the autoscaler does not trust its controller ({self.detail}) to recreate it"
        return "no controller would recreate it"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        annotate = f"If the pod may be evicted, annotate it {SAFE_TO_EVICT}=true."
        if self.block is Block.CONTROLLER_MISSING:
            yield Advice("Restore the pod's controller, or delete the pod if it is no longer needed.")
        elif self.block is Block.MIN_REPLICAS:
            yield Advice(
                "Add replicas, or lower --min-replica-count.",
                without_flags="Add replicas.",
                flags=("min-replica-count",),
            )
        elif self.detail:
            yield Advice(annotate)
            if context.has_flag("skip-nodes-with-custom-controller-pods"):
                yield Advice(
                    "Set --skip-nodes-with-custom-controller-pods=false, if all such pods may be evicted.",
                    flags=("skip-nodes-with-custom-controller-pods",),
                )
        else:
            yield Advice(annotate)
            yield Advice("Run the pod under a controller, such as a Deployment.")
