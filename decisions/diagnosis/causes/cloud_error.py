from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class CloudError(Detection, frozen=True, kw_only=True):
    cause = Cause.CLOUD_ERROR
    docs = Docs(
        meaning="Another cloud failure: throttling, a broken launch template, suspended processes.",
        confirm="Read the group's failed launches.",
        fix="Mend what the error names.",
    )
