from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class NoMatchingGroup(Detection, frozen=True, kw_only=True):
    cause = Cause.NO_MATCHING_GROUP
    docs = Docs(
        meaning="Its node selector or affinity matches no group.",
        confirm="Compare it with `kubectl get nodes --show-labels`.",
        fix="Correct the selector, or add such a group.",
    )
