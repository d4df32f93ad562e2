from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class ScaleUpInProgress(Detection, frozen=True, kw_only=True):
    cause = Cause.SCALE_UP_IN_PROGRESS
    docs = Docs(
        meaning="A node that fits has been requested, or is about to be, and nothing says that it is late.",
        confirm="The group's target is above its node count.",
        fix="Wait.",
    )
