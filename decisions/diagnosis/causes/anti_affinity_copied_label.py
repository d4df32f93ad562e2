from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class AntiAffinityCopiedLabel(Detection, frozen=True, kw_only=True):
    cause = Cause.ANTI_AFFINITY_COPIED_LABEL
    docs = Docs(
        meaning="The topology key is a label of one node, which the template copied.",
        confirm="Each node has its own value of that label.",
        fix="Use `kubernetes.io/hostname` as the key.",
    )
