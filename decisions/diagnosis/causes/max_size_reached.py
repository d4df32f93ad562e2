from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class MaxSizeReached(Detection, frozen=True, kw_only=True):
    cause = Cause.MAX_SIZE_REACHED
    docs = Docs(
        meaning="Every group that fits is at its maximum.",
        confirm="The status shows a target equal to `maxSize`.",
        fix="Raise the maximum to the number given.",
    )
