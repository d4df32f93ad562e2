from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class ScaleDownStarved(Detection, frozen=True, kw_only=True):
    cause = Cause.SCALE_DOWN_STARVED
    docs = Docs(
        meaning="Scale-ups or restarts renew that wait without end.",
        confirm="It has been unneeded for over half an hour, and twice the timers.",
        fix="Set `--scale-down-delay-type-local`, or shorten `--scale-down-delay-after-add`.",
    )
