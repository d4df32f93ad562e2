from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class ClusterLimitReached(Detection, frozen=True, kw_only=True):
    cause = Cause.CLUSTER_LIMIT_REACHED
    docs = Docs(
        meaning="The cluster is at its limit of nodes, cores, memory or GPUs.",
        confirm="Compare it with `--max-nodes-total`, `--cores-total`, `--memory-total` and `--gpu-total`.",
        fix="Raise that flag.",
    )
