"""All the Kubernetes objects known at one moment."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from decisions.cluster.controllers import CONTROLLER_KINDS, Controller, PodDisruptionBudget
from decisions.cluster.declared import NodeGroupDeclaration
from decisions.cluster.device_index import DeviceIndex
from decisions.cluster.devices import DEVICE_TYPES
from decisions.cluster.events import Event
from decisions.cluster.grouping import grouped
from decisions.cluster.identities import keep_identities_if_selected
from decisions.cluster.karpenter import NodeClaim, NodeClass, NodePool
from decisions.cluster.launchers import cron_job_of, launcher_of
from decisions.cluster.machines import Machine, MachineAutoscaler, MachineGroup
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.provisioning import ProvisioningRequest
from decisions.cluster.scalers import ReplicaScaler, by_target
from decisions.cluster.settings import ConfigMap, Lease, LimitRange, Namespace, PriorityClass
from decisions.cluster.storage import CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass
from decisions.cluster.wire import Resource, controller_of

ClusterObject = Pod | Resource
_OF_MANY_KINDS = (Controller, NodeClass, ReplicaScaler)
_R = TypeVar("_R", bound=Resource)


def kind_of(item: ClusterObject) -> str:
    return item.kind if isinstance(item, _OF_MANY_KINDS) else type(item).__name__


class ClusterState:
    """Never changed once built. Of two objects with one name, the later is kept.

    `listed` names the kinds that were listed in full, so that none of a kind means "there are none" and not "unknown".
    Kinds that are present count as listed. Namespaced objects are keyed by (namespace, name).
    """

    def __init__(self, objects: Iterable[ClusterObject] = (), listed: Iterable[str] = ()) -> None:
        pods: dict[tuple[str, str], Pod] = {}
        others: dict[tuple[str, str, str | int], Resource] = {}
        for item in objects:
            if isinstance(item, Pod):
                pods[item.pod_template.namespace, item.name] = item
            else:
                # Events read from a table have no name.
                meta = item.metadata
                others[kind_of(item), meta.namespace or "default", meta.name or len(others)] = item
        self._others = list(others.values())
        self._workloads: dict[PodTemplate, tuple[str, str]] = {}
        self._by_type: dict[type, list[Any]] = grouped(self._others, type)
        self.listed = frozenset(chain(listed, {kind for kind, _, _ in others}, ["Pod"] if pods else []))
        self.nodes = {item.name: item for item in self._of(Node)}
        self.events = self._of(Event)
        self.controllers = {(item.kind, item.namespace, item.name): item for item in self._of(Controller)}
        self.budgets = self._of(PodDisruptionBudget)
        self.claims = {(item.namespace, item.name): item for item in self._of(PersistentVolumeClaim)}
        self.volumes = {item.name: item for item in self._of(PersistentVolume)}
        self.storage_classes = {item.name: item for item in self._of(StorageClass)}
        self.csi_nodes = {item.name: item for item in self._of(CSINode)}
        self.namespaces = {item.name: item for item in self._of(Namespace)}
        self.priority_classes = {item.name: item for item in self._of(PriorityClass)}
        self.machine_groups = self._of(MachineGroup)
        self.machines = self._of(Machine)
        self.machine_autoscalers = self._of(MachineAutoscaler)
        self.declared_groups = [item.spec for item in self._of(NodeGroupDeclaration)]
        self.node_pools = {item.name: item for item in self._of(NodePool)}
        self.node_claims = {item.name: item for item in self._of(NodeClaim) if not item.is_gone}
        self.gone_claims = {item.name: item for item in self._of(NodeClaim) if item.is_gone}
        self.node_classes = {(item.kind, item.name): item for item in self._of(NodeClass)}
        self.config_maps = self._of(ConfigMap)
        self.pods = keep_identities_if_selected(pods, self.budgets)
        self.leases = self._of(Lease)

    def _of(self, kind: type[_R]) -> list[_R]:
        """In their order. A large cluster has too many objects to go through for each of the kinds."""
        lists = [items for own, items in self._by_type.items() if issubclass(own, kind)]
        return [item for item in self._others if isinstance(item, kind)] if lists[1:] else list(*lists)

    @property
    def resources(self) -> list[Resource]:
        """Everything but the pods."""
        return self._others

    def objects(self) -> Iterator[ClusterObject]:
        return chain(self._others, self.pods.values())

    @cached_property
    def pods_by_node(self) -> dict[str, list[Pod]]:
        """Pods that have not finished. Those without a node are under the empty name."""
        by_node: dict[str, list[Pod]] = {name: [] for name in ("", *self.nodes)}
        for pod in self.pods.values():
            if pod.phase not in ("Succeeded", "Failed"):
                try:
                    by_node[pod.node_name].append(pod)
                except KeyError:
                    by_node[pod.node_name] = [pod]
        return by_node

    @cached_property
    def pod_templates(self) -> set[PodTemplate]:
        return {pod.pod_template for pod in self.pods.values()}

    @cached_property
    def has_preferred_anti_affinity(self) -> bool:
        return any(one.spec.affinity.pod_anti_affinity.preferred for one in self.pod_templates)

    @property
    def unbound_pods(self) -> list[Pod]:
        return self.pods_by_node[""]

    @cached_property
    def autoscaler_pods(self) -> list[Pod]:
        """Cluster Autoscaler's."""
        return [pod for pod in self._pods_with_process if pod.process and not pod.process.is_karpenter]

    @cached_property
    def karpenter_pods(self) -> list[Pod]:
        return [pod for pod in self._pods_with_process if pod.process and pod.process.is_karpenter]

    @cached_property
    def _pods_with_process(self) -> list[Pod]:
        return [pod for pod in self.pods.values() if pod.process is not None]

    @cached_property
    def daemonsets(self) -> list[Controller]:
        return [controller for controller in self.controllers.values() if controller.kind == "DaemonSet"]

    @cached_property
    def scalers(self) -> dict[tuple[str, str, str], ReplicaScaler]:
        """By the namespace, kind and name of the workload."""
        return by_target(self._of(ReplicaScaler))

    @cached_property
    def limit_ranges(self) -> list[LimitRange]:
        return self._of(LimitRange)

    @cached_property
    def devices(self) -> DeviceIndex:
        return DeviceIndex([item for kind in DEVICE_TYPES for item in self._of(kind)], self.pods.values(), self.listed)

    @cached_property
    def provisioning_requests(self) -> dict[tuple[str, str], ProvisioningRequest]:
        return {(item.namespace, item.name): item for item in self._of(ProvisioningRequest)}

    @cached_property
    def namespace_labels(self) -> dict[str, dict[str, str]]:
        """A namespace that was not listed still has the label that names it."""
        names = {namespace for namespace, _ in self.pods} | self.namespaces.keys()
        listed = {name: namespace.labels for name, namespace in self.namespaces.items()}
        return {name: {"kubernetes.io/metadata.name": name} | listed.get(name, {}) for name in names}

    @cached_property
    def scheduler_misses_claims(self) -> bool:
        messages = (pod.scheduled.message for pod in self.unbound_pods if pod.scheduled)
        return any("persistentvolumeclaim" in message and "not found" in message for message in messages)

    def pod(self, key: str) -> Pod | None:
        """By `namespace/name`."""
        namespace, _, name = key.partition("/")
        return self.pods.get((namespace, name))

    def workload_of(self, pod_template: PodTemplate, pod_name: str = "") -> tuple[str, str]:
        """The kind and name of what a person would edit: the Deployment, not its ReplicaSet."""
        known = self._workloads.get(pod_template)
        if known is None:
            known = self._workload_of(pod_template, pod_name)
            # The name of a pod counts only where no built-in controller owns it.
            if pod_template.owner and pod_template.owner.kind in CONTROLLER_KINDS:
                self._workloads[pod_template] = known
        return known

    def _workload_of(self, pod_template: PodTemplate, pod_name: str) -> tuple[str, str]:
        owner = pod_template.owner
        is_custom = owner is None or owner.kind not in (*CONTROLLER_KINDS, "Node")
        if is_custom and (launcher := launcher_of(pod_template.labels, pod_name)):
            return launcher
        if owner is None or owner.kind == "Node":
            return "Pod", pod_name
        controller = self.controllers.get((owner.kind, pod_template.namespace, owner.name))
        if controller is not None:
            parent = controller_of(controller.metadata.owner_references) or owner
            return parent.kind, parent.name
        suffix = f"-{pod_template.labels.get('pod-template-hash')}"
        if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
            return "Deployment", owner.name.removesuffix(suffix)
        suffix = f"-{pod_template.labels.get('rollouts-pod-template-hash')}"
        if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
            return "Rollout", owner.name.removesuffix(suffix)
        if owner.kind == "Job" and (cron_job := cron_job_of(owner.name)):
            return "CronJob", cron_job
        return owner.kind, owner.name

    def newest_time(self) -> datetime | None:
        times = {pod.created for pod in self.pods.values()}
        times.update(pod.scheduled.last_transition_time for pod in self.unbound_pods if pod.scheduled)
        times.update(item.metadata.creation_timestamp for item in self._others)
        times.update(event.last_seen for event in self.events)
        times.update(lease.spec.renew_time for lease in self.leases)
        for node in self.nodes.values():
            times.update(condition.last_transition_time for condition in node.status.conditions)
        return max(filter(None, times), default=None)
