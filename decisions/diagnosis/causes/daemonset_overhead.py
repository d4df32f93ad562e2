from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class DaemonSetOverhead(Detection, frozen=True, kw_only=True):
    cause = Cause.DAEMONSET_OVERHEAD
    docs = Docs(
        meaning="The pod fits a node's allocatable resources, but not after its DaemonSet pods.",
        confirm="Subtract their requests in `kubectl describe node`.",
        fix="Request at most the amount given, trim the DaemonSets, or use larger nodes.",
    )
