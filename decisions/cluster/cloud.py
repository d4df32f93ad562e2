"""Node groups, their instances and their launches as any cloud reports them."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from enum import Enum, auto
from typing import Literal

from msgspec import Struct, field

from decisions.cluster.managers import Manager
from decisions.cluster.nodes import Taint
from decisions.cluster.quantity import Quantity, Resources, parse_amount

InstanceState = Literal["starting", "running", "leaving"]
Outcome = Literal["pending", "succeeded", "failed", "cancelled"]


class Declaration(Struct, frozen=True):
    """What the autoscaler is told about the nodes of a group at zero."""

    labels: Mapping[str, str] = {}
    resources: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()

    @property
    def amounts(self) -> Resources:
        """The resources that are valid quantities. The autoscaler ignores the others."""
        amounts = {}
        for name, quantity in self.resources.items():
            with suppress(ValueError):
                amounts[name] = parse_amount(name, quantity)
        return amounts


class CloudInstance(Struct, frozen=True):
    id: str
    provider_id: str = ""
    """What its node's spec.providerID must be."""
    instance_type: str = ""
    zone: str = ""
    state: InstanceState = "running"
    """An instance on standby or in a warm pool is "leaving": it does not count towards the target."""
    weight: int = 1


class Scalable(Struct, frozen=True):
    """The MachineDeployment, MachineSet or MachinePool that is a node group."""

    node_names: frozenset[str] = frozenset()
    """The nodes of its Machines."""
    machine_autoscaler: str | None = None
    topology_cluster: str | None = None
    """The Cluster whose topology owns it, and puts back any annotation that is changed by hand."""
    manager: Manager | None = None
    """What manages the object that holds its limits."""


class CloudGroup(Struct):
    """A node group as a cloud's API, its command line, eksctl, kOps or Terraform shows it. None or empty is unknown."""

    name: str = ""
    min: int | None = None
    max: int | None = None
    target: int | None = None
    zones: list[str] = []
    instances: tuple[CloudInstance, ...] | None = None
    tags: dict[str, str] = {}
    has_all_tags: bool = False
    """False when a tag that is not in `tags` may still exist."""
    autoscaled: bool | None = None
    launches_suspended: bool = False
    zone_rebalancing_suspended: bool = False

    instance_type: str | None = None
    """The one that a template from zero is built on."""
    instance_types: list[str] = []
    """All that it lists or runs."""
    mixes_types: bool = False
    """Whether it is set up to launch several instance types."""
    weights: list[tuple[str, int]] = []
    """How many units of the target an instance type counts for. The type is empty where it is unknown."""
    capacity: dict[str, Quantity] | None = None
    """Of one instance of `instance_type`."""
    architecture: str = "amd64"
    disk_bytes: int | None = None

    labels: dict[str, str] = {}
    """Those that its real nodes get, besides the well-known ones. Likewise `taints`."""
    taints: tuple[Taint, ...] = ()
    has_launch_settings: bool = False
    """Whether the kubelet's labels and taints were read."""
    declared: Declaration = field(default_factory=Declaration)
    pool: "CloudGroup | None" = None
    """The managed node group or node pool that owns it. Its taints are in the platform's spelling."""
    capacity_type: str = ""
    buys: str | None = None
    """on-demand, spot or mixed, by its launch settings."""
    scalable: Scalable | None = None

    @property
    def usable_disk_bytes(self) -> int | None:
        """The kubelet holds back a tenth of the disk for eviction, and a little more for itself."""
        return int(self.disk_bytes * 0.85) >> 30 << 30 if self.disk_bytes else None

    @property
    def is_weighted(self) -> bool:
        return any(weight != 1 for _, weight in self.weights)


class TerminationReason(Enum):
    """Why the cloud ended an instance that nobody asked it to end."""

    ZONE_REBALANCING = auto()
    SPOT_INTERRUPTION = auto()
    SPOT_REBALANCING = auto()
    HEALTH_CHECK = auto()


class CloudActivity(Struct, frozen=True):
    """`description`, `cause` and `error` are the cloud's own words, to quote as evidence."""

    group: str
    kind: Literal["launch", "termination", "detachment", "other"]
    outcome: Outcome
    at: datetime | None = None
    instance: str = ""
    reason: TerminationReason | None = None
    description: str = ""
    cause: str = ""
    error: str = ""

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "cancelled")


class CloudState(Struct, frozen=True):
    groups: Mapping[str, CloudGroup] = {}
    has_groups: bool = False
    """Whether the groups were read, which may have found none."""
    activities: tuple[CloudActivity, ...] = ()
    pools: tuple[CloudGroup, ...] = ()
    """Managed node groups or node pools, also those whose groups were not read."""
    provider: str | None = None
    """The name of the provider that answered, if it gave any group or activity."""
