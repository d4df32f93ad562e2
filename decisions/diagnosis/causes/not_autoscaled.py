from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class NotAutoscaled(Detection, frozen=True, kw_only=True):
    cause = Cause.NOT_AUTOSCALED
    docs = Docs(
        meaning="It is in no managed group, or it is Karpenter's.",
        confirm="Its group is missing from the status.",
        fix="Put the group under the autoscaler, or remove the node by hand.",
    )
