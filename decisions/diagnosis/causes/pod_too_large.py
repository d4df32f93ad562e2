from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class PodTooLarge(Detection, frozen=True, kw_only=True):
    cause = Cause.POD_TOO_LARGE
    docs = Docs(
        meaning="It exceeds every node that it may use.",
        confirm="Compare its requests with the nodes' allocatable resources.",
        fix="Request less, or add a group with larger nodes.",
    )
