"""The kinds that are read across the whole cluster. deploy/rbac.yaml grants `list` and `watch` on exactly these."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

from decisions.providers.clusterapi import CLUSTER_NAME
from decisions.providers.openshift import MACHINE
from decisions.sources.kubernetes.usage import Usage

# Most of a cluster's events are about containers starting and stopping, and say nothing about scaling.
_NOISE = ("Pulling", "Pulled", "Created", "Started", "Killing", "Unhealthy", "SuccessfulCreate", "SuccessfulDelete")


@dataclass(frozen=True, slots=True)
class ResourceKind:
    name: str
    group: str
    resource: str
    needed_for: str
    """Completes "Unknown without them: …"."""
    field_selector: str = ""
    versions: tuple[str, ...] = ("v1",)
    """The first that the API server has is read."""
    optional: bool = False
    """A cluster may not have the kind at all, which is no gap."""
    is_used: Callable[[Usage], bool] = lambda _: False
    """For an optional kind: the lack of permission is a gap only while this holds."""
    if_absent: str = ""
    """For an optional kind that is used: what it means when the API server lacks it. Empty where that is no gap."""
    namespace: str = ""
    """Empty for the whole cluster."""
    for_forecasts: bool = False
    """Only risks and what-if use it."""
    churns: bool = False
    """Its controller rewrites each object's status, which we do not use, every few seconds."""

    @property
    def path(self) -> str:
        resource = f"namespaces/{quote(self.namespace, '')}/{self.resource}" if self.namespace else self.resource
        return f"/apis/{self.group}/{self.versions[0]}/{resource}" if self.group else f"/api/v1/{resource}"

    @property
    def query(self) -> dict[str, str | int]:
        return {"fieldSelector": self.field_selector} if self.field_selector else {}

    @property
    def qualified(self) -> str:
        return f"{self.resource}.{self.group}" if self.group else self.resource


def _device_kind(name: str, resource: str) -> ResourceKind:
    return ResourceKind(
        name,
        "resource.k8s.io",
        resource,
        "whether a node has the devices of a resource claim",
        versions=("v1", "v1beta2", "v1beta1"),
        optional=True,
        is_used=lambda usage: any(one.spec.resource_claims for one in usage.pod_templates),
    )


KINDS = (
    ResourceKind("Pod", "", "pods", "which pods wait for a node"),
    ResourceKind("Node", "", "nodes", "the node groups and their room"),
    ResourceKind(
        "Event", "", "events", "what the autoscaler said of each pod", ",".join(f"reason!={r}" for r in _NOISE)
    ),
    ResourceKind("Namespace", "", "namespaces", "affinity terms that select namespaces by label"),
    ResourceKind("PersistentVolumeClaim", "", "persistentvolumeclaims", "whether a volume ties a pod to a zone"),
    ResourceKind("PersistentVolume", "", "persistentvolumes", "whether a volume ties a pod to a zone"),
    ResourceKind("ReplicationController", "", "replicationcontrollers", "whether their pods can be moved"),
    ResourceKind("DaemonSet", "apps", "daemonsets", "how much of a new node DaemonSets take"),
    ResourceKind("Deployment", "apps", "deployments", "their replica counts and templates"),
    ResourceKind("ReplicaSet", "apps", "replicasets", "whether their pods can be moved"),
    ResourceKind("StatefulSet", "apps", "statefulsets", "whether their pods can be moved"),
    ResourceKind("Job", "batch", "jobs", "whether their pods can be moved"),
    ResourceKind("PodDisruptionBudget", "policy", "poddisruptionbudgets", "whether a budget keeps a node"),
    ResourceKind(
        "PriorityClass", "scheduling.k8s.io", "priorityclasses", "the priority of pods that are not yet created"
    ),
    ResourceKind("StorageClass", "storage.k8s.io", "storageclasses", "where a new volume can be made"),
    ResourceKind("CSINode", "storage.k8s.io", "csinodes", "how many volumes a node can attach"),
    _device_kind("DeviceClass", "deviceclasses"),
    _device_kind("ResourceClaim", "resourceclaims"),
    _device_kind("ResourceClaimTemplate", "resourceclaimtemplates"),
    _device_kind("ResourceSlice", "resourceslices"),
    ResourceKind(
        "ProvisioningRequest",
        "autoscaling.x-k8s.io",
        "provisioningrequests",
        "what stops a pod's ProvisioningRequest",
        versions=("v1", "v1beta1"),
        optional=True,
        is_used=lambda usage: any(one.annotations.provisioning_request for one in usage.pod_templates),
    ),
    ResourceKind(
        "HorizontalPodAutoscaler",
        "autoscaling",
        "horizontalpodautoscalers",
        "whether workloads can reach their maximum replicas",
        versions=("v2", "v1"),
        optional=True,
        is_used=lambda _: True,
        for_forecasts=True,
        churns=True,
    ),
    ResourceKind(
        "ScaledObject",
        "keda.sh",
        "scaledobjects",
        "whether KEDA's workloads can reach their maximum replicas",
        versions=("v1alpha1",),
        optional=True,
        is_used=lambda usage: usage.has_keda,
        for_forecasts=True,
        churns=True,
    ),
    ResourceKind(
        "LimitRange",
        "",
        "limitranges",
        "the requests that new pods get by default",
        optional=True,
        is_used=lambda _: True,
        for_forecasts=True,
    ),
)


def _class_kind(name: str, group: str, version: str = "v1") -> ResourceKind:
    return ResourceKind(
        name,
        group,
        f"{name.lower()}es",
        "the zones, disks and kubelet settings of Karpenter's nodes",
        versions=(version,),
        optional=True,
        is_used=lambda usage: name in usage.class_kinds,
    )


KARPENTER_KINDS = (
    ResourceKind(
        "NodePool",
        "karpenter.sh",
        "nodepools",
        "which nodes Karpenter may launch",
        optional=True,
        is_used=lambda usage: usage.has_karpenter,
        if_absent="Whyscale reads Karpenter 1.0 and later. If this is one, install its CRDs.",
    ),
    ResourceKind(
        "NodeClaim",
        "karpenter.sh",
        "nodeclaims",
        "which nodes Karpenter is launching, and why a launch failed",
        optional=True,
        is_used=lambda usage: usage.has_karpenter or bool(usage.class_kinds),
    ),
    _class_kind("EC2NodeClass", "karpenter.k8s.aws"),
    _class_kind("AKSNodeClass", "karpenter.azure.com", "v1beta1"),
    _class_kind("NodeClass", "eks.amazonaws.com"),
)


def _machine_kinds(group: str, versions: tuple[str, ...], *names: str) -> tuple[ResourceKind, ...]:
    needed_for = "the templates of groups at zero, and why Machines failed"
    return tuple(
        ResourceKind(name, group, f"{name.lower()}s", needed_for, versions=versions, optional=True) for name in names
    )


MACHINE_KINDS = {
    MACHINE: (
        *_machine_kinds("machine.openshift.io", ("v1beta1",), "MachineSet", "Machine"),
        *_machine_kinds("autoscaling.openshift.io", ("v1beta1",), "MachineAutoscaler"),
    ),
    CLUSTER_NAME: _machine_kinds(
        "cluster.x-k8s.io", ("v1beta2", "v1beta1"), "MachineDeployment", "MachineSet", "MachinePool", "Machine"
    ),
}
"""By the annotation on a node that shows which of the two APIs made it. Other clusters are not asked for them."""
