from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class TemplateTooGenerous(Detection, frozen=True, kw_only=True):
    cause = Cause.TEMPLATE_TOO_GENEROUS
    docs = Docs(
        meaning="The pod fits the template from zero but not the real node, so nodes come and go unused.",
        confirm="Compare its requests and tolerations with a real node.",
        fix="Lower the request or use larger nodes. Tag the group with the real figures.",
    )
