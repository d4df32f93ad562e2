from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class PhantomNode(Detection, frozen=True, kw_only=True):
    cause = Cause.PHANTOM_NODE
    docs = Docs(
        meaning="The target stays above the node count, for another or an unknown reason.",
        confirm="The log fits pods on an upcoming node while no scale-up is under way.",
        fix="Look at the group's instances and weights. Raise the target by hand.",
    )
