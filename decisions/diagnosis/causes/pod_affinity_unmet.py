from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class PodAffinityUnmet(Detection, frozen=True, kw_only=True):
    cause = Cause.POD_AFFINITY_UNMET
    docs = Docs(
        meaning="No new node would be beside the pods that it needs.",
        confirm="Its required affinity is by hostname, or to pods that do not run.",
        fix="Widen the key to the zone, or make the rule preferred.",
    )
