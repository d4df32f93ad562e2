from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection, Docs


class DaemonSetPod(Detection, frozen=True, kw_only=True):
    cause = Cause.DAEMONSET_POD
    docs = Docs(
        meaning="It is tied to one node that has no room. No new node can help.",
        confirm="Its owner is a DaemonSet, and the scheduler names what that node lacks.",
        fix="Move a pod off that node. Give the DaemonSet a higher priority.",
    )
