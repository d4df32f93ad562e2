from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class CloudCapacity(Detection, frozen=True, kw_only=True):
    cause = Cause.CLOUD_CAPACITY
    docs = Docs(
        meaning="The cloud has no such instances to give.",
        confirm="The group's failed launches say so.",
        fix="Offer other instance types or zones, or reserve capacity.",
    )
