from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class MinSizeReached(Detection, frozen=True, kw_only=True):
    cause = Cause.MIN_SIZE_REACHED
    docs = Docs(
        meaning="Its group is at its minimum.",
        confirm="The status shows a target equal to `minSize`.",
        fix="Lower the minimum.",
    )
