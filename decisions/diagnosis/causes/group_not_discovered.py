from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class GroupNotDiscovered(Detection, frozen=True, kw_only=True):
    cause = Cause.GROUP_NOT_DISCOVERED
    docs = Docs(
        meaning="Nodes of the kind that the pod needs exist, but their group is not managed.",
        confirm="The group is missing from the status.",
        fix="Give it the discovery tags, or switch on its autoscaling.",
    )
