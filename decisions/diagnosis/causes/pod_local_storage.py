from collections.abc import Iterator

from decisions.cluster_autoscaler.messages.types import Block
from decisions.diagnosis.causes.shared.node import SAFE_TO_EVICT, BlockingPod
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs
from decisions.diagnosis.wording_context import WordingContext


class PodLocalStorage(BlockingPod, frozen=True, kw_only=True):
    cause = Cause.POD_LOCAL_STORAGE
    docs = Docs(
        meaning="A pod uses an `emptyDir` or `hostPath` volume.",
        confirm="See the pod's volumes.",
        fix="If the data may be lost, annotate the pod `safe-to-evict-local-volumes`.",
    )
    setting_names = {Block.LOCAL_STORAGE: "local storage"}

    def reason(self) -> str:
        return f"it has the local volume {self.detail}" if self.detail else "it has an emptyDir or hostPath volume"

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        volumes = f", or {SAFE_TO_EVICT}-local-volumes={self.detail}" if self.detail else ""
        yield Advice(f"If that data may be lost, annotate the pod {SAFE_TO_EVICT}=true{volumes}.")
