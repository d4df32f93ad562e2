from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class ZoneImbalance(Detection, frozen=True, kw_only=True):
    cause = Cause.ZONE_IMBALANCE
    docs = Docs(
        meaning="The nodes of one pool lean to a zone, or a workload's pods do against its own zone spread.",
        confirm="`kubectl get nodes -L topology.kubernetes.io/zone`. The summary names the reason: balancing off, "
        "groups not similar, or a group at its maximum or in backoff.",
        fix="Remove that reason, then grow the emptiest zone and drain the fullest. The autoscaler never moves "
        "nodes or pods to even out zones.",
    )
