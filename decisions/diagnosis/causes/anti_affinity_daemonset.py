from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class AntiAffinityDaemonSet(Detection, frozen=True, kw_only=True):
    cause = Cause.ANTI_AFFINITY_DAEMONSET
    docs = Docs(
        meaning="An anti-affinity term matches a pod that every new node carries. `NotIn` also matches pods without"
        " the label.",
        confirm="Run the term's selector in `kubectl get pods -A -l`.",
        fix="Narrow the term, usually with `Exists`.",
    )
