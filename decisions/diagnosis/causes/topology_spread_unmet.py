from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class TopologySpreadUnmet(Detection, frozen=True, kw_only=True):
    cause = Cause.TOPOLOGY_SPREAD_UNMET
    docs = Docs(
        meaning="The domain that it needs has no group, or a template lacks the key.",
        confirm="Count its pods by domain, tainted nodes included.",
        fix="Add a group there, set `nodeTaintsPolicy: Honor`, or use `ScheduleAnyway`.",
    )
