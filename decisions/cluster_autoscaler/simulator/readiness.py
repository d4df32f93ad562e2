"""How the autoscaler classes a node."""

from datetime import datetime
from enum import Enum, auto

from decisions.cluster.names import GPU, GPU_KEYS, TO_BE_DELETED_TAINT
from decisions.cluster.nodes import Node, Taint
from decisions.cluster_autoscaler.flags import Flags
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
        self._startup_time = flags.duration("max-node-startup-time")
        self._startup_keys = {*flags.values("ignore-taint"), *flags.values("startup-taint")}
        self._startup_prefixes = (
            "ignore-taint.cluster-autoscaler.kubernetes.io/",
            *flags.values("startup-taint-prefix"),
        )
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
        has_gpu = any(str(node.status.allocatable.get(name, 0)) != "0" for name in (GPU, "microsoft.com/directx"))
        return not has_gpu and any(key in node.labels for key in GPU_KEYS)


def ready_since(node: Node) -> datetime | None:
    ready = node.condition("Ready")
    return (ready and ready.last_transition_time) or node.metadata.creation_timestamp
