from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class ClusterUnhealthy(Detection, frozen=True, kw_only=True):
    cause = Cause.CLUSTER_UNHEALTHY
    docs = Docs(
        meaning="Too many nodes are unready, so all scaling is halted.",
        confirm="The status says `Unhealthy` for the cluster.",
        fix="Repair or remove the unready nodes, or raise `--max-total-unready-percentage`.",
    )
