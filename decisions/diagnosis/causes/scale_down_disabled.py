from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class ScaleDownDisabled(Detection, frozen=True, kw_only=True):
    cause = Cause.SCALE_DOWN_DISABLED
    docs = Docs(
        meaning="An annotation or a flag protects it.",
        confirm="See the node's `scale-down-disabled` annotation and `--scale-down-enabled`.",
        fix="Remove that setting.",
    )
