from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class PodNotReplicated(Detection, frozen=True, kw_only=True):
    cause = Cause.POD_NOT_REPLICATED
    docs = Docs(
        meaning="A pod has no controller that the autoscaler trusts.",
        confirm="See the pod's `ownerReferences`.",
        fix="Run it under a controller, or annotate it `safe-to-evict`.",
    )
