from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class TemplateMissingLabel(Detection, frozen=True, kw_only=True):
    cause = Cause.TEMPLATE_MISSING_LABEL
    docs = Docs(
        meaning="A group at zero lacks the tag for a label that its real nodes have.",
        confirm="The label is in its user data, but in no `node-template/label/` tag.",
        fix="Add the tag.",
    )
