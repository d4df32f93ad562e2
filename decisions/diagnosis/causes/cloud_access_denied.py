from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class CloudAccessDenied(Detection, frozen=True, kw_only=True):
    cause = Cause.CLOUD_ACCESS_DENIED
    docs = Docs(
        meaning="The cloud refuses its credentials or an action.",
        confirm="The log or an event names the role and the action.",
        fix="Allow that action, or mend the role's trust.",
    )
