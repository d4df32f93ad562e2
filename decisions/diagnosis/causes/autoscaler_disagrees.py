from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class AutoscalerDisagrees(Detection, frozen=True, kw_only=True):
    cause = Cause.AUTOSCALER_DISAGREES
    docs = Docs(
        meaning="The re-run finds a group that fits and can grow, yet the autoscaler declines. Preferred affinity "
        "is never the reason.",
        confirm="`NotTriggerScaleUp` repeats although nothing has changed.",
        fix="Add a node by hand. Restart the autoscaler, then upgrade it.",
    )
