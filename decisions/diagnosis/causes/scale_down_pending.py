from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class ScaleDownPending(Detection, frozen=True, kw_only=True):
    cause = Cause.SCALE_DOWN_PENDING
    docs = Docs(
        meaning="It is unneeded, and waits for its timer or a cooldown.",
        confirm="It has the `DeletionCandidateOfClusterAutoscaler` taint.",
        fix="Wait until the time given.",
    )
