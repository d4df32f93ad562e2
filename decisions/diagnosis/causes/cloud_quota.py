from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class CloudQuota(Detection, frozen=True, kw_only=True):
    cause = Cause.CLOUD_QUOTA
    docs = Docs(
        meaning="An account quota, or a subnet's addresses, ran out.",
        confirm="The failed launch names the quota.",
        fix="Have it raised, or free some of it.",
    )
