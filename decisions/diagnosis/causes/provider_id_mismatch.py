from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class ProviderIdMismatch(Detection, frozen=True, kw_only=True):
    cause = Cause.PROVIDER_ID_MISMATCH
    docs = Docs(
        meaning="Nodes join, but their provider id is missing or wrong, so they are deleted as unregistered.",
        confirm="Compare `spec.providerID` with the instance's id.",
        fix="Mend the kubelet's provider id, or the cloud controller.",
    )
