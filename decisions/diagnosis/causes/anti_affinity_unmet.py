from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class AntiAffinityUnmet(Detection, frozen=True, kw_only=True):
    cause = Cause.ANTI_AFFINITY_UNMET
    docs = Docs(
        meaning="Every domain that a group can reach is taken.",
        confirm="There are more replicas than values of the topology key.",
        fix="Add a domain, make the rule preferred, or run fewer replicas.",
    )
