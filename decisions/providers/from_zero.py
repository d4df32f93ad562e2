"""The template of a group at zero whose size, labels and taints are all stated."""

from decisions.cluster import names
from decisions.cluster.cloud import CloudGroup
from decisions.cluster.nodes import Node, NodeSpec, NodeStatus
from decisions.cluster.quantity import exact_quantities
from decisions.cluster.wire import Metadata


def template_of(group: CloudGroup) -> Node | None:
    """None unless its CPU and memory are known."""
    capacity = {"pods": "110", **(group.capacity or {}), **exact_quantities(group.declared.amounts)}
    if not {"cpu", "memory"} <= capacity.keys():
        return None
    labels = {names.HOSTNAME: group.name, "kubernetes.io/os": "linux", "kubernetes.io/arch": group.architecture}
    metadata = Metadata(group.name, labels=labels | dict(group.declared.labels))
    return Node(metadata, NodeSpec(taints=group.declared.taints), NodeStatus(capacity, capacity))
