from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class SlowScaleUp(Detection, frozen=True, kw_only=True):
    cause = Cause.SLOW_SCALE_UP
    docs = Docs(
        meaning="Pods that were all waiting at the start were served in many small steps, loop after loop.",
        confirm="The burst's scale-ups each add a node or two while `needed` counts down.",
        fix="Add the rest by hand now. Then use `ScheduleAnyway`, a larger `maxSkew` or one workload for each "
        "zone, or raise `--max-nodes-per-scaleup` if that is the cap.",
    )
