from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class CloudTerminatedNode(Detection, frozen=True, kw_only=True):
    cause = Cause.CLOUD_TERMINATED_NODE
    docs = Docs(
        meaning="The cloud removed a node, for zone rebalancing, a spot reclaim or a failed health check. The "
        "autoscaler did not.",
        confirm="Read the Cause in `aws autoscaling describe-scaling-activities`, or the node's SpotInterruption or"
        " PreemptScheduled event.",
        fix="Suspend AZRebalance or use one group for each zone. For spot, drain on the notice and offer more "
        "instance types.",
    )
