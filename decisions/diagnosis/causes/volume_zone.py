from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class VolumeZone(Detection, frozen=True, kw_only=True):
    cause = Cause.VOLUME_ZONE
    docs = Docs(
        meaning="Its volume is in a zone that no group reaches.",
        confirm="See the node affinity in `kubectl describe pv`.",
        fix="Add a group in that zone, or move the data.",
    )
