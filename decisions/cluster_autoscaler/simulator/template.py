"""The node template: what the autoscaler expects a new node of a group to be."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.names import HOSTNAME, ZONE_KEYS
from decisions.cluster.nodes import Node, Taint
from decisions.cluster.pods import PodTemplate
from decisions.cluster.quantity import Resources, exact_quantities

Origin = Literal["node", "cached", "cloud", "snapshot"]


class NodeTemplate(Struct, frozen=True):
    node: Node
    pods: tuple[PodTemplate, ...] = ()
    """The DaemonSet and mirror pods that it starts with."""
    origin: Origin = "node"
    own_keys: tuple[str, ...] = (HOSTNAME,)
    """The labels of which each copy gets its own value."""

    @property
    def labels(self) -> dict[str, str]:
        return self.node.labels

    def with_labels(self, labels: Mapping[str, str | None]) -> "NodeTemplate":
        """None removes a label."""
        merged = {key: value for key, value in {**self.labels, **labels}.items() if value is not None}
        return replace(self, node=replace(self.node, metadata=replace(self.node.metadata, labels=merged)))

    def in_zone(self, zone: str, also: Collection[str] = ()) -> "NodeTemplate":
        """`also` are zone labels to set even if the template lacks them."""
        return self.with_labels({key: zone for key in ZONE_KEYS if key in self.labels or key in also})

    def with_taints(self, taints: Iterable[Taint]) -> "NodeTemplate":
        return replace(self, node=replace(self.node, spec=replace(self.node.spec, taints=tuple(taints))))

    def with_resources(self, resources: Resources) -> "NodeTemplate":
        exact = exact_quantities(resources)
        status = self.node.status
        status = replace(status, capacity=status.capacity | exact, allocatable=status.allocatable | exact)
        return replace(self, node=replace(self.node, status=status))
