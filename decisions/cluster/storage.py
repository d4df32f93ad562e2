"""Claims, volumes and what provisions them."""

from msgspec import field

from decisions.cluster.podspec import ResourceNeeds
from decisions.cluster.quantity import Quantity
from decisions.cluster.selectors import LabelSelector, NodeSelector, Requirements
from decisions.cluster.wire import Count, Resource, Wire


class Phase(Wire, frozen=True):
    phase: str = ""


class ClaimSpec(Wire, frozen=True):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    volume_name: str = ""
    volume_mode: str = "Filesystem"
    resources: ResourceNeeds = ResourceNeeds()
    selector: LabelSelector | None = None


class PersistentVolumeClaim(Resource, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()


class ClaimReference(Wire, frozen=True):
    namespace: str = ""
    name: str = ""


class VolumeAffinity(Wire, frozen=True):
    required: NodeSelector | None = None


class CsiSource(Wire, frozen=True):
    driver: str = ""


class VolumeSpec(Wire, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: dict[str, Quantity] = {}
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    claim_ref: ClaimReference | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()
    csi: CsiSource | None = None


class PersistentVolume(Resource, frozen=True):
    spec: VolumeSpec = VolumeSpec()
    status: Phase = Phase()


class Topology(Wire, frozen=True):
    requirements: Requirements = field(default=(), name="matchLabelExpressions")


class StorageClass(Resource, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[Topology, ...] = ()


class AttachLimit(Wire, frozen=True):
    count: Count | None = None


class NodeDriver(Wire, frozen=True):
    name: str = ""
    allocatable: AttachLimit = AttachLimit()


class NodeDrivers(Wire, frozen=True):
    drivers: tuple[NodeDriver, ...] = ()


class CSINode(Resource, frozen=True):
    spec: NodeDrivers = NodeDrivers()
