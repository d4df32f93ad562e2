"""The DaemonSet pods that a new node would carry."""

from collections.abc import Sequence
from functools import cached_property

from decisions.cluster.nodes import Node
from decisions.cluster.pods import Shape
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.versions import Behaviour, Change
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.filters.taint_toleration import untolerated
from decisions.scheduler.fit import fit_of
from decisions.scheduler.snapshot import Snapshot

# The DaemonSet controller adds tolerations for these.
_ALWAYS_TOLERATED = tuple(
    f"node.kubernetes.io/{name}"
    for name in ("not-ready", "unreachable", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
)


class Daemons:
    def __init__(self, cluster: ClusterState, behaviour: Behaviour) -> None:
        self._cluster = cluster
        self._behaviour = behaviour

    @cached_property
    def shapes(self) -> list[Shape]:
        """One for each DaemonSet. Without the objects, those whose pods run on every node stand for them."""
        if "DaemonSet" in self._cluster.listed:
            return [daemonset.new_shape() for daemonset in self._cluster.daemonsets]
        nodes: dict[tuple[str, str], set[str]] = {}
        shapes = {}
        for pod in self._cluster.pods.values():
            if pod.node_name and pod.shape.is_daemon:
                nodes.setdefault(daemon_key(pod.shape), set()).add(pod.node_name)
                shapes[daemon_key(pod.shape)] = pod.shape
        return [shape for key, shape in shapes.items() if len(nodes[key]) >= len(self._cluster.nodes)]

    @cached_property
    def any_critical(self) -> bool:
        specs = (daemonset.spec.template.spec for daemonset in self._cluster.daemonsets)
        return any(spec.priority_class_name == "system-node-critical" for spec in specs)

    def on(self, node: Node) -> tuple[Shape, ...]:
        """The DaemonSet and mirror pods that run on a real node."""
        shapes = (pod.shape for pod in self._cluster.pods_by_node.get(node.name, ()))
        return tuple(shape for shape in shapes if (shape.is_daemon or shape.is_mirror) and not shape.terminating)

    def wanted_on(self, node: Node, present: Sequence[Shape] = ()) -> list[Shape]:
        """Those that the autoscaler expects on the node and that are not among `present`."""
        have = set(map(daemon_key, present))
        matching = [shape for shape in self.shapes if daemon_key(shape) not in have and runs_on(shape, node)]
        if Change.DAEMONSETS_BY_CONTROLLER_RULE in self._behaviour:
            return matching
        alone = Snapshot(self._cluster, self._behaviour)
        alone.add(host := alone.new_host(node, present))
        return [shape for shape in matching if fit_of(shape, alone).passes(host)]


def runs_on(shape: Shape, node: Node) -> bool:
    """By the DaemonSet controller's rule, which does not look at resources."""
    taints = tuple(taint for taint in node.spec.taints if taint.key not in _ALWAYS_TOLERATED)
    selector = selector_of(shape.spec)
    return not untolerated(shape.spec, taints) and (selector is None or selector.matches(node.name, node.labels))


def daemon_key(shape: Shape) -> tuple[str, str]:
    """The namespace and name of the pod's DaemonSet. A static pod goes by its first container."""
    if shape.owner and not shape.is_mirror:
        return shape.namespace, shape.owner.name
    return shape.namespace, shape.spec.containers[0].name if shape.spec.containers else "static pod"
