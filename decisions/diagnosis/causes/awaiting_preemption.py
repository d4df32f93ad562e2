from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class AwaitingPreemption(Detection, frozen=True, kw_only=True):
    cause = Cause.AWAITING_PREEMPTION
    docs = Docs(
        meaning="The scheduler is clearing a node for it.",
        confirm="It has a `nominatedNodeName`.",
        fix="Wait. If it lasts, look for a pod stuck terminating there.",
    )
