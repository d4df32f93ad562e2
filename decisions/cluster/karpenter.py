"""Karpenter's objects. A node class's user data is never decoded."""

import re
from collections.abc import Iterable
from datetime import datetime

from msgspec import field

from decisions.cluster.nodes import Taint
from decisions.cluster.quantity import Quantity
from decisions.cluster.selectors import Requirement
from decisions.cluster.times import newest
from decisions.cluster.wire import Condition, Count, Int32, Resource, Time, Wire

NODE_POOL = "karpenter.sh/nodepool"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
INITIALIZED = "karpenter.sh/initialized"
REGISTERED = "karpenter.sh/registered"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
DISRUPTED_TAINT = "karpenter.sh/disrupted"
_PERCENT = re.compile(r"[0-9]{1,3}(?:\.[0-9]{1,20})?%")
NODE_CLASS_KINDS = ("EC2NodeClass", "AKSNodeClass", "NodeClass")
KINDS = {kind.lower(): kind for kind in ("NodePool", "NodeClaim", *NODE_CLASS_KINDS)}
"""By the name that kubectl prints."""
CLAIM_STAGES = ("Launched", "Registered", "Initialized")
_OWN_CONDITIONS = {
    **dict.fromkeys(CLAIM_STAGES, "NodeClaim"),
    **dict.fromkeys(("NodeClassReady", "NodeRegistrationHealthy"), "NodePool"),
    **dict.fromkeys(("SubnetsReady", "SecurityGroupsReady", "AMIsReady", "InstanceProfileReady"), "EC2NodeClass"),
    **dict.fromkeys(("ImagesReady", "KubernetesVersionReady"), "AKSNodeClass"),
}


def kind_with_conditions(types: Iterable[str]) -> str | None:
    """Which of Karpenter's kinds has such conditions. Pods have `Initialized` too."""
    return next((_OWN_CONDITIONS[one] for one in types if one in _OWN_CONDITIONS and one != "Initialized"), None)


class PoolRequirement(Requirement, frozen=True):
    min_values: Count | None = None


class ClassReference(Wire, frozen=True):
    group: str = ""
    kind: str = ""
    name: str = ""

    @property
    def label(self) -> str:
        """The node label that names the class."""
        return f"{self.group}/{self.kind.lower()}"


class ClaimRequests(Wire, frozen=True):
    requests: dict[str, Quantity] = {}


class NodeClaimSpec(Wire, frozen=True):
    requirements: tuple[PoolRequirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    node_class_ref: ClassReference = ClassReference()
    expire_after: str = "720h"
    termination_grace_period: str = ""
    resources: ClaimRequests = ClaimRequests()


class Conditions(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == kind), None)

    def is_true(self, kind: str) -> bool:
        return any(condition.type == kind and condition.status == "True" for condition in self.conditions)


class NodeClaimStatus(Conditions, frozen=True):
    provider_id: str = field(default="", name="providerID")
    node_name: str = ""
    capacity: dict[str, Quantity] = {}
    allocatable: dict[str, Quantity] = {}
    """Karpenter's estimate, not the kubelet's figure."""
    last_pod_event_time: Time | None = None


class NodeClaim(Resource, frozen=True):
    spec: NodeClaimSpec = NodeClaimSpec()
    status: NodeClaimStatus = NodeClaimStatus()
    is_gone: bool = field(default=False, name="whyscaleSawDeleted")
    """The last state of one that a watch saw deleted before it was initialised."""

    @property
    def last_change(self) -> datetime | None:
        changes = (condition.last_transition_time for condition in self.status.conditions)
        return newest(self.metadata.creation_timestamp, self.metadata.deletion_timestamp, *changes)

    @property
    def pool(self) -> str:
        return self.labels.get(NODE_POOL, "")


class ClaimLabels(Wire, frozen=True):
    labels: dict[str, str] = {}


class NodeClaimTemplate(Wire, frozen=True):
    metadata: ClaimLabels = ClaimLabels()
    spec: NodeClaimSpec = NodeClaimSpec()


class DisruptionBudget(Wire, frozen=True):
    nodes: str | Int32 = "10%"
    reasons: tuple[str, ...] = ()
    schedule: str = ""
    duration: str = ""


class Disruption(Wire, frozen=True):
    consolidation_policy: str = "WhenEmptyOrUnderutilized"
    consolidate_after: str = "0s"
    budgets: tuple[DisruptionBudget, ...] = (DisruptionBudget(),)


class NodePoolSpec(Wire, frozen=True):
    template: NodeClaimTemplate = NodeClaimTemplate()
    weight: Int32 = 0
    limits: dict[str, Quantity] = {}
    replicas: Count | None = None
    """Set on a static NodePool."""
    disruption: Disruption = Disruption()


class NodePoolStatus(Conditions, frozen=True):
    resources: dict[str, Quantity] = {}


class NodePool(Resource, frozen=True):
    spec: NodePoolSpec = NodePoolSpec()
    status: NodePoolStatus = NodePoolStatus()

    @property
    def grows_for_pods(self) -> bool:
        """Whether it is neither static nor being deleted."""
        return self.spec.replicas is None and self.metadata.deletion_timestamp is None

    @property
    def is_usable(self) -> bool:
        """Whether a scheduling run may open a NodeClaim in it. A manifest has no conditions, and counts as ready."""
        is_ready = self.status.is_true("Ready") or not self.status.conditions
        return is_ready and self.grows_for_pods


class Kubelet(Wire, frozen=True):
    max_pods: Count | None = None
    pods_per_core: Count | None = None
    kube_reserved: dict[str, Quantity] = {}
    system_reserved: dict[str, Quantity] = {}
    eviction_hard: dict[str, str] = {}

    @property
    def eviction_amounts(self) -> dict[str, Quantity]:
        """The thresholds that are not percentages."""
        return {signal: text for signal, text in self.eviction_hard.items() if not _PERCENT.fullmatch(text)}


class EbsVolume(Wire, frozen=True):
    volume_size: Quantity | None = None


class BlockDeviceMapping(Wire, frozen=True):
    device_name: str = ""
    root_volume: bool = False
    ebs: EbsVolume = EbsVolume()


class ImageTerm(Wire, frozen=True):
    alias: str = ""


class EphemeralStorage(Wire, frozen=True):
    size: Quantity | None = None


class NodeClassSpec(Wire, frozen=True):
    """The fields of EC2NodeClass, AKSNodeClass and EKS Auto Mode's NodeClass that size a node."""

    ami_family: str = ""
    ami_selector_terms: tuple[ImageTerm, ...] = ()
    block_device_mappings: tuple[BlockDeviceMapping, ...] = ()
    instance_store_policy: str = ""
    kubelet: Kubelet = Kubelet()
    ephemeral_storage: EphemeralStorage = EphemeralStorage()
    os_disk_size_gb: Count | None = field(default=None, name="osDiskSizeGB")
    max_pods: Count | None = None


class Subnet(Wire, frozen=True):
    zone: str = ""
    zone_id: str = field(default="", name="zoneID")


class NodeClassStatus(Conditions, frozen=True):
    subnets: tuple[Subnet, ...] = ()


class NodeClass(Resource, frozen=True):
    kind: str = ""
    spec: NodeClassSpec = NodeClassSpec()
    status: NodeClassStatus = NodeClassStatus()
