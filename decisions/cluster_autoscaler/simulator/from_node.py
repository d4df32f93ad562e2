"""A template copied from a node."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from decisions.cluster.names import DELETION_CANDIDATE_TAINT, TO_BE_DELETED_TAINT
from decisions.cluster.nodes import Node, NodeSpec, NodeStatus, Taint
from decisions.cluster.wire import Metadata
from decisions.cluster_autoscaler.flags import Flags
from decisions.cluster_autoscaler.simulator.daemonsets import Daemons
from decisions.cluster_autoscaler.simulator.readiness import NodeRules, ready_since
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.cluster_autoscaler.versions import Behaviour, Change

_CONDITIONS = ("not-ready", "unreachable", "unschedulable", "network-unavailable")
_PRESSURES = ("memory-pressure", "disk-pressure", "pid-pressure")
_ALWAYS_STRIPPED = frozenset(
    {
        *(TO_BE_DELETED_TAINT, DELETION_CANDIDATE_TAINT, "NodeWithImpairedVolumes"),
        *(f"node.kubernetes.io/{name}" for name in _CONDITIONS + _PRESSURES),
        *(f"node.cloudprovider.kubernetes.io/{name}" for name in ("uninitialized", "shutdown")),
        "cloud.google.com/impending-node-termination",
    }
)
_STATUS_PREFIX = "status-taint.cluster-autoscaler.kubernetes.io/"
_SETTLING_TIME = timedelta(minutes=1)


class NodeCopier:
    def __init__(self, flags: Flags, behaviour: Behaviour, daemons: Daemons) -> None:
        self._flags = flags
        self._behaviour = behaviour
        self._daemons = daemons
        self._rules = NodeRules(flags, behaviour)

    def samples(self, ready: Sequence[Node], now: datetime | None) -> list[Node]:
        """The ready nodes that can serve. The autoscaler takes any one; `now` is None when ages are not known."""
        skips_deleted = Change.SAMPLE_NOT_BEING_DELETED in self._behaviour
        cutoff = now - _SETTLING_TIME if now and Change.SAMPLE_READY_A_MINUTE in self._behaviour else None
        return [
            node
            for node in ready
            if not node.spec.unschedulable
            and not (skips_deleted and node.has_taint(TO_BE_DELETED_TAINT))
            and not (cutoff and (ready_since(node) or cutoff) > cutoff)
        ]

    def copy(self, node: Node) -> NodeTemplate:
        clean = self.sanitised(node)
        pods = self._daemons.on(node)
        if self._flags.enabled("force-ds") and Change.FORCED_DAEMONSETS in self._behaviour:
            pods += tuple(self._daemons.wanted_on(clean, pods))
        elif Change.CRITICAL_DAEMONSETS_ADDED in self._behaviour and self._daemons.any_critical:
            pods += tuple(
                pod_template
                for pod_template in self._daemons.wanted_on(clean, pods)
                if pod_template.spec.priority_class_name == "system-node-critical"
                and pod_template.spec.preemption_policy != "Never"
            )
        return NodeTemplate(clean, pods)

    def sanitised(self, node: Node) -> Node:
        cordoned = node.spec.unschedulable and not self._flags.enabled("scale-from-unschedulable")
        return replace(
            node,
            metadata=Metadata(node.name, labels=node.labels),
            spec=NodeSpec(taints=self.kept_taints(node), unschedulable=cordoned),
            status=NodeStatus(node.status.capacity, node.status.allocatable),
        )

    def kept_taints(self, node: Node) -> tuple[Taint, ...]:
        return tuple(taint for taint in node.spec.taints if not self._is_stripped(taint))

    def _is_stripped(self, taint: Taint) -> bool:
        key = taint.key
        if key == "CriticalAddonsOnly":
            return Change.KEEPS_CRITICAL_ADDONS_TAINT not in self._behaviour
        is_status = key.startswith(_STATUS_PREFIX) or key in self._flags.values("status-taint")
        if is_status and Change.STARTUP_AND_STATUS_TAINTS in self._behaviour:
            return True
        return key in _ALWAYS_STRIPPED or self._rules.is_startup_taint(taint)
