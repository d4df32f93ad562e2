from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class MultiZoneGroup(Detection, frozen=True, kw_only=True):
    cause = Cause.MULTI_ZONE_GROUP
    docs = Docs(
        meaning="A group spans zones but is simulated in one, which the pod's rules or volume rule out.",
        confirm="The group lists several zones.",
        fix="Use one group for each zone, with `--balance-similar-node-groups`.",
    )
