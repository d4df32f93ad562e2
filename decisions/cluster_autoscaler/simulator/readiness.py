"""How the autoscaler classes a node."""

from datetime import datetime
from enum import Enum, auto

from decisions.cluster.names import IGNORE_TAINT_PREFIX, TO_BE_DELETED_TAINT
from decisions.cluster.nodes import Node, Taint
from decisions.cluster_autoscaler.flags import Flags
from decisions.cluster_autoscaler.simulator.gpus import DIRECTX, allocatable_gpu, expects_gpu, gpu_resources
from decisions.cluster_autoscaler.versions import Behaviour, Change

_UNREADY_TAINTS = frozenset(
    f"node.kubernetes.io/{name}" for name in ("not-ready", "disk-pressure", "network-unavailable")
)


class Readiness(Enum):
    DELETED = auto()
    SUSPENDED = auto()
    READY = auto()
    NOT_STARTED = auto()
    UNREADY = auto()


class NodeRules:
    def __init__(self, flags: Flags, behaviour: Behaviour) -> None:
        self._behaviour = behaviour
        self._gpus = (*gpu_resources(behaviour), DIRECTX)
        self._startup_time = flags.duration("max-node-startup-time")
        self._startup_keys = {*flags.values("ignore-taint"), *flags.values("startup-taint")}
        self._startup_prefixes = (IGNORE_TAINT_PREFIX, *flags.values("startup-taint-prefix"))
        if Change.STARTUP_AND_STATUS_TAINTS in behaviour:
            self._startup_prefixes += ("startup-taint.cluster-autoscaler.kubernetes.io/",)

    def is_startup_taint(self, taint: Taint) -> bool:
        return taint.key in self._startup_keys or taint.key.startswith(self._startup_prefixes)

    def classify(self, node: Node, now: datetime | None) -> Readiness:
        if Change.CLOUD_TELLS_DELETED not in self._behaviour and node.has_taint(TO_BE_DELETED_TAINT):
            return Readiness.DELETED
        true = {condition.type for condition in node.status.conditions if condition.status == "True"}
        if "Suspended" in true and Change.SUSPENDED_NODES in self._behaviour:
            return Readiness.SUSPENDED
        # A manifest without a status does not show that the node is unready.
        is_ready = "Ready" in true or not node.status.conditions
        if is_ready and true.isdisjoint(("DiskPressure", "NetworkUnavailable")) and not self._is_held(node):
            return Readiness.READY
        created = node.metadata.creation_timestamp
        is_young = now is not None and created is not None and now - created < self._startup_time
        return Readiness.NOT_STARTED if is_young else Readiness.UNREADY

    def _is_held(self, node: Node) -> bool:
        if any(taint.key in _UNREADY_TAINTS or self.is_startup_taint(taint) for taint in node.spec.taints):
            return True
        return expects_gpu(node) and allocatable_gpu(node, self._gpus) is None


def ready_since(node: Node) -> datetime | None:
    ready = node.condition("Ready")
    return (ready and ready.last_transition_time) or node.metadata.creation_timestamp
