from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class TemplateMissingResource(Detection, frozen=True, kw_only=True):
    cause = Cause.TEMPLATE_MISSING_RESOURCE
    docs = Docs(
        meaning="The same for a resource, such as ephemeral storage.",
        confirm="The refusal says `Insufficient` for a resource with no `node-template/resources/` tag.",
        fix="Add the tag.",
    )
