"""The DaemonSet pods that a new node would carry."""

from collections.abc import Sequence
from functools import cached_property

from decisions.cluster.nodes import Node
from decisions.cluster.pods import PodTemplate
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
    def pod_templates(self) -> list[PodTemplate]:
        """One for each DaemonSet. Without the objects, those whose pods run on every node stand for them."""
        if "DaemonSet" in self._cluster.listed:
            return [daemonset.new_pod_template() for daemonset in self._cluster.daemonsets]
        nodes: dict[tuple[str, str], set[str]] = {}
        pod_templates = {}
        for pod in self._cluster.pods.values():
            if pod.node_name and pod.pod_template.is_daemon:
                nodes.setdefault(daemon_key(pod.pod_template), set()).add(pod.node_name)
                pod_templates[daemon_key(pod.pod_template)] = pod.pod_template
        return [
            pod_template for key, pod_template in pod_templates.items() if len(nodes[key]) >= len(self._cluster.nodes)
        ]

    @cached_property
    def any_critical(self) -> bool:
        specs = (daemonset.spec.template.spec for daemonset in self._cluster.daemonsets)
        return any(spec.priority_class_name == "system-node-critical" for spec in specs)

    def on(self, node: Node) -> tuple[PodTemplate, ...]:
        """The DaemonSet and mirror pods that run on a real node."""
        pod_templates = (pod.pod_template for pod in self._cluster.pods_by_node.get(node.name, ()))
        return tuple(
            pod_template
            for pod_template in pod_templates
            if (pod_template.is_daemon or pod_template.is_mirror) and not pod_template.terminating
        )

    def wanted_on(self, node: Node, present: Sequence[PodTemplate] = ()) -> list[PodTemplate]:
        """Those that the autoscaler expects on the node and that are not among `present`."""
        have = set(map(daemon_key, present))
        matching = [
            pod_template
            for pod_template in self.pod_templates
            if daemon_key(pod_template) not in have and runs_on(pod_template, node)
        ]
        if Change.DAEMONSETS_BY_CONTROLLER_RULE in self._behaviour:
            return matching
        alone = Snapshot(self._cluster, self._behaviour.scheduler)
        alone.add(node_info := alone.new_node_info(node, present))
        return [pod_template for pod_template in matching if fit_of(pod_template, alone).passes(node_info)]


def runs_on(pod_template: PodTemplate, node: Node) -> bool:
    """By the DaemonSet controller's rule, which does not look at resources."""
    taints = tuple(taint for taint in node.spec.taints if taint.key not in _ALWAYS_TOLERATED)
    selector = selector_of(pod_template.spec)
    return not untolerated(pod_template.spec, taints) and (selector is None or selector.matches(node.name, node.labels))


def daemon_key(pod_template: PodTemplate) -> tuple[str, str]:
    """The namespace and name of the pod's DaemonSet. A static pod goes by its first container."""
    if pod_template.owner and not pod_template.is_mirror:
        return pod_template.namespace, pod_template.owner.name
    return pod_template.namespace, pod_template.spec.containers[
        0
    ].name if pod_template.spec.containers else "static pod"
