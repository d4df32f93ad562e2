from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class PodNotSafeToEvict(Detection, frozen=True, kw_only=True):
    cause = Cause.POD_NOT_SAFE_TO_EVICT
    docs = Docs(
        meaning="A pod is annotated so.",
        confirm="See its `safe-to-evict` annotation.",
        fix="Remove the annotation, or gather such pods on one group.",
    )
