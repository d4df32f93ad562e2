from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class ScaleDownFailed(Detection, frozen=True, kw_only=True):
    cause = Cause.SCALE_DOWN_FAILED
    docs = Docs(
        meaning="It was chosen, but the drain or the deletion failed.",
        confirm="The node has a `ScaleDownFailed` event.",
        fix="Mend what the error names.",
    )
