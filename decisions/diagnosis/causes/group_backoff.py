from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class GroupBackoff(Detection, frozen=True, kw_only=True):
    cause = Cause.GROUP_BACKOFF
    docs = Docs(
        meaning="The group is in backoff or unhealthy, and the evidence does not say why.",
        confirm="The status says `Backoff` or `Unhealthy`.",
        fix="Read the cloud's record of launches, or give Whyscale the log or AWS access.",
    )
