from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class AutoscalerError(Detection, frozen=True, kw_only=True):
    cause = Cause.AUTOSCALER_ERROR
    docs = Docs(
        meaning="It runs, but its loops abort.",
        confirm="The log repeats an error: a Kubernetes permission, an unknown instance type, a bad flag.",
        fix="Mend what the error names.",
    )
