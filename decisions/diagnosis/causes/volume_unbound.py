from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class VolumeUnbound(Detection, frozen=True, kw_only=True):
    cause = Cause.VOLUME_UNBOUND
    docs = Docs(
        meaning="A claim is missing, unbound, in use by another pod, or cannot be provisioned.",
        confirm="Read the events in `kubectl describe pvc`.",
        fix="Create the claim, or mend its class.",
    )
