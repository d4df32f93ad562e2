from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class Unknown(Detection, frozen=True, kw_only=True):
    cause = Cause.UNKNOWN
    docs = Docs(
        meaning="The evidence is not enough.",
        confirm="The verdict names what is missing.",
        fix="Run the command that it gives, and add the output.",
    )
