from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class UntoleratedTaint(Detection, frozen=True, kw_only=True):
    cause = Cause.UNTOLERATED_TAINT
    docs = Docs(
        meaning="The groups that otherwise fit carry a taint.",
        confirm="Compare the taint with the pod's tolerations.",
        fix="Add the toleration, if the pod belongs there.",
    )
