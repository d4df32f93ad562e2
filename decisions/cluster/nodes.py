"""Nodes and their taints."""

from msgspec import field

from decisions.cluster import names
from decisions.cluster.quantity import Quantity
from decisions.cluster.wire import Condition, Resource, Wire


class Taint(Wire, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""

    @property
    def repels(self) -> bool:
        return self.effect in ("NoSchedule", "NoExecute")

    def __str__(self) -> str:
        return f"{self.key}{'=' + self.value if self.value else ''}:{self.effect}"


class NodeSpec(Wire, frozen=True):
    provider_id: str = field(default="", name="providerID")
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class NodeSystem(Wire, frozen=True):
    kubelet_version: str = ""


class NodeStatus(Wire, frozen=True):
    capacity: dict[str, Quantity] = {}
    allocatable: dict[str, Quantity] = {}
    conditions: tuple[Condition, ...] = ()
    node_info: NodeSystem = NodeSystem()


class Node(Resource, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def zone(self) -> str | None:
        return names.zone_of(self.labels)

    @property
    def instance_type(self) -> str | None:
        return names.instance_type_of(self.labels)

    @property
    def is_karpenter(self) -> bool:
        return any(key in self.labels for key in names.KARPENTER_KEYS)

    @property
    def is_ready(self) -> bool:
        """The Ready condition alone. The autoscaler's stricter rule is in `estimator.readiness`."""
        ready = self.condition("Ready")
        return ready is not None and ready.status == "True"

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.status.conditions if condition.type == kind), None)

    def has_taint(self, key: str) -> bool:
        return any(taint.key == key for taint in self.spec.taints)
