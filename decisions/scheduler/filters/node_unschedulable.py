"""A cordoned node takes only pods that tolerate the cordon."""

from decisions.cluster.names import UNSCHEDULABLE_TAINT
from decisions.cluster.nodes import Taint
from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot

_CORDON = Taint(UNSCHEDULABLE_TAINT, "", "NoSchedule")
_CORDONED = (Failure("NodeUnschedulable", Constraint.CORDON, "the node is cordoned"),)


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check | None:
    if pod_info.pod_template.spec.tolerates(_CORDON):
        return None
    return lambda node_info: _CORDONED if node_info.node.spec.unschedulable else ()
