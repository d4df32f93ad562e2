from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class NoNodeGroups(Detection, frozen=True, kw_only=True):
    cause = Cause.NO_NODE_GROUPS
    docs = Docs(
        meaning="It found no group at all.",
        confirm="The status lists none, and the event gives no reason.",
        fix="Correct the region, the discovery tags or the cluster's name.",
    )
