from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class PodDisruptionBudget(Detection, frozen=True, kw_only=True):
    cause = Cause.POD_DISRUPTION_BUDGET
    docs = Docs(
        meaning="A budget allows no disruption.",
        confirm="`kubectl get pdb` shows 0 allowed.",
        fix="Add a replica, mend the unready ones, or loosen the budget.",
    )
