from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class UtilizationHigh(Detection, frozen=True, kw_only=True):
    cause = Cause.UTILIZATION_HIGH
    docs = Docs(
        meaning="Its pods' requests are above the threshold, whatever they really use.",
        confirm="See the allocated resources in `kubectl describe node`.",
        fix="Lower the requests, or raise `--scale-down-utilization-threshold`.",
    )
