from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class SchedulerDisagrees(Detection, frozen=True, kw_only=True):
    cause = Cause.SCHEDULER_DISAGREES
    docs = Docs(
        meaning="The autoscaler sees room on a settled node that the scheduler refuses.",
        confirm="The log fits the pod on a real node, loop after loop.",
        fix="Cordon that node. Look for attach limits or a custom scheduler.",
    )
