"""The parts of a pod's spec that decide where it can run and whether it can be moved."""

from msgspec import field

from decisions.cluster.nodes import Taint
from decisions.cluster.quantity import Quantity
from decisions.cluster.selectors import LabelSelector, NodeSelector, NodeSelectorTerm
from decisions.cluster.wire import Count, Int32, Int64, Wire

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Reference(Wire, frozen=True):
    name: str = ""


class PodClaim(Reference, frozen=True):
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class Present(Wire, frozen=True):
    """A section whose presence matters and whose content does not."""


class ResourceNeeds(Wire, frozen=True):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}


class Port(Wire, frozen=True):
    container_port: Count = 0
    host_port: Count = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    resources: ResourceNeeds = ResourceNeeds()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""


class Toleration(Wire, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: Int64 | None = None

    def tolerates(self, taint: Taint) -> bool:
        if (self.effect and self.effect != taint.effect) or (self.key and self.key != taint.key):
            return False
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


class PodAffinityTerm(Wire, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedTerm(Wire, frozen=True):
    weight: Int32 = 0
    pod_affinity_term: PodAffinityTerm = PodAffinityTerm()


class PodAffinity(Wire, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=REQUIRED)
    preferred: tuple[WeightedTerm, ...] = field(default=(), name=PREFERRED)


class PreferredTerm(Wire, frozen=True):
    weight: Int32 = 0
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Wire, frozen=True):
    required: NodeSelector | None = field(default=None, name=REQUIRED)
    preferred: tuple[PreferredTerm, ...] = field(default=(), name=PREFERRED)


class Affinity(Wire, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Wire, frozen=True):
    topology_key: str = ""
    max_skew: Count = 1
    when_unsatisfiable: str = ""
    label_selector: LabelSelector | None = None
    min_domains: Count | None = None
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: tuple[str, ...] = ()

    @property
    def is_hard(self) -> bool:
        return self.when_unsatisfiable != "ScheduleAnyway"


class ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class EmptyDir(Wire, frozen=True):
    medium: str = ""


class InlineDisk(Wire, frozen=True):
    volume_id: str = field(default="", name="volumeID")
    pd_name: str = ""
    read_only: bool = False


class Volume(Wire, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    empty_dir: EmptyDir | None = None
    host_path: Present | None = None
    aws_elastic_block_store: InlineDisk | None = None
    gce_persistent_disk: InlineDisk | None = None

    @property
    def matters(self) -> bool:
        """False for tokens, Secrets and ConfigMaps, which bind a pod to no node."""
        return bool(
            self.persistent_volume_claim
            or self.empty_dir
            or self.host_path
            or self.ephemeral
            or self.aws_elastic_block_store
            or self.gce_persistent_disk
        )


class PodSpec(Wire, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: ResourceNeeds | None = None
    overhead: dict[str, Quantity] | None = None
    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    host_network: bool = False
    priority: Int32 | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    scheduler_name: str = "default-scheduler"
    runtime_class_name: str = ""
    scheduling_gates: tuple[Reference, ...] = ()
    resource_claims: tuple[PodClaim, ...] = ()
    termination_grace_period_seconds: Int64 = 30

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)
