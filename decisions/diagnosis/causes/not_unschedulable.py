from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class NotUnschedulable(Detection, frozen=True, kw_only=True):
    cause = Cause.NOT_UNSCHEDULABLE
    docs = Docs(
        meaning="It is Pending for another reason: a scheduling gate, no scheduler has looked at it, or it has a "
        "node and has not started in five minutes.",
        confirm="`kubectl describe pod` shows no `Unschedulable` condition.",
        fix="Lift the gate, start its scheduler, or mend its image or volume.",
    )
