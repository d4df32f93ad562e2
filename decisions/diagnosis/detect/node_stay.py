"""Why a node stays, as the detectors of either autoscaler find it."""

from enum import Enum, auto

from msgspec import Struct

from decisions.cluster.nodes import Node
from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.causes.unknown import UnknownForNode
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Detection
from decisions.scheduler.node_info import NodeInfo


class Transition(Enum):
    """A state of a node that has no cause."""

    BEING_REMOVED = auto()
    STARTING = auto()


class NodeStay(Struct, frozen=True):
    name: str | None
    found: Detection | Transition
    group: str | None = None
    node: Node | None = None
    node_info: NodeInfo | None = None
    """None unless all of the node's pods are known."""
    is_every_node: bool = False
    """Of the group, or without one of the cluster."""

    @property
    def cause(self) -> Cause | None:
        return None if isinstance(self.found, Transition) else self.found.cause

    @property
    def pod(self) -> str | None:
        """The pod that holds the node."""
        return self.found.pod if isinstance(self.found, NodeDetection | UnknownForNode) else None
