from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class VersionSkew(Detection, frozen=True, kw_only=True):
    cause = Cause.VERSION_SKEW
    docs = Docs(
        meaning="The autoscaler's minor version is not the cluster's, so its scheduling rules may differ.",
        confirm="Compare its image with `kubectl version`.",
        fix="Run the latest patch of the cluster's minor.",
    )
