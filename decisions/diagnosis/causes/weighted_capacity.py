from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class WeightedCapacity(Detection, frozen=True, kw_only=True):
    cause = Cause.WEIGHTED_CAPACITY
    docs = Docs(
        meaning="The group's target counts weight units, and the autoscaler waits for them as nodes.",
        confirm="The group has `WeightedCapacity`, and fewer instances than its desired capacity.",
        fix="Remove the weights, and use one group for each size.",
    )
