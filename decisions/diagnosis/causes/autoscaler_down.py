from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class AutoscalerDown(Detection, frozen=True, kw_only=True):
    cause = Cause.AUTOSCALER_DOWN
    docs = Docs(
        meaning="No loop runs: no pod, a crash loop, or a lease that is not renewed.",
        confirm="The lease's `renewTime` and the status's time are old.",
        fix="Read its last log lines, and restart it.",
    )
