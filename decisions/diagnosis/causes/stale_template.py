from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class StaleTemplate(Detection, frozen=True, kw_only=True):
    cause = Cause.STALE_TEMPLATE
    docs = Docs(
        meaning="The template copied a passing taint or an odd label from one node.",
        confirm="The refusal names something that new nodes would not have.",
        fix="Clean that node or start a fresh one. List the taint in `--ignore-taint`.",
    )
