"""A cordoned node takes only pods that tolerate the cordon."""

from decisions.cluster.names import UNSCHEDULABLE_TAINT
from decisions.cluster.nodes import Taint
from decisions.scheduler.filters.failure import Check, Failure, Rule
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.snapshot import Snapshot

_CORDON = Taint(UNSCHEDULABLE_TAINT, "", "NoSchedule")
_CORDONED = (Failure("NodeUnschedulable", Rule.CORDON, "the node is cordoned"),)


def prepare(demand: Demand, snapshot: Snapshot) -> Check | None:
    if demand.shape.spec.tolerates(_CORDON):
        return None
    return lambda host: _CORDONED if host.node.spec.unschedulable else ()
