"""What the objects that were read show of the kinds that a cluster may lack."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TypeVar

from decisions.cluster.controllers import Controller
from decisions.cluster.events import Event
from decisions.cluster.karpenter import NodePool
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.scalers import ReplicaScaler
from decisions.karpenter.messages import is_from_karpenter
from decisions.sources.table import Table

_T = TypeVar("_T")


class Usage:
    def __init__(self, tables: Mapping[str, Table]) -> None:
        self._tables = tables

    def all(self, kind: type[_T], name: str = "") -> Iterator[_T]:
        table = self._tables.get(name or kind.__name__) or Table()
        return (item for item in table.objects.values() if isinstance(item, kind))

    @cached_property
    def pod_templates(self) -> set[PodTemplate]:
        return {pod.pod_template for pod in self.all(Pod)}

    @cached_property
    def has_karpenter(self) -> bool:
        """By signs that need no permission on its own kinds."""
        return (
            any(node.is_karpenter for node in self.all(Node))
            or any(map(is_from_karpenter, self.all(Event)))
            or any(one.process and one.process.is_karpenter for one in self.all(Controller, "Deployment"))
            or any(pod.process and pod.process.is_karpenter for pod in self.all(Pod))
        )

    @property
    def has_keda(self) -> bool:
        """By signs that need no permission on ScaledObjects."""
        scalers = self.all(ReplicaScaler, "HorizontalPodAutoscaler")
        return any(owner.kind == "ScaledObject" for one in scalers for owner in one.metadata.owner_references) or any(
            one.name.endswith("keda-operator") for one in self.all(Controller, "Deployment")
        )

    @property
    def has_autoscaler_events(self) -> bool:
        return any(event.component == "cluster-autoscaler" for event in self.all(Event))

    @property
    def class_kinds(self) -> set[str]:
        """The kinds of node class that the NodePools name."""
        return {pool.spec.template.spec.node_class_ref.kind for pool in self.all(NodePool)}
