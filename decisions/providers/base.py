"""What a platform must answer. `Provider` itself serves for a platform that has no module."""

import re
from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from typing import ClassVar, Literal, NamedTuple

from msgspec import Struct

from decisions.cluster.cloud import CloudGroup, Scalable
from decisions.cluster.cloud import Declaration as Declaration
from decisions.cluster.karpenter import CAPACITY_TYPE, NodeClassSpec
from decisions.cluster.nodes import Node
from decisions.cluster.prices import ON_DEMAND, SPOT

When = Literal["now", "lasting", "check"]
Service = Literal["gke", "aks"]


class ErrorClass(Enum):
    """In the order of matching: a rate limit is worded like a quota, and a GCE quota error has status 403."""

    THROTTLED = auto()
    FORBIDDEN = auto()
    ADDRESSES = auto()
    QUOTA = auto()
    CAPACITY = auto()
    CREDENTIALS = auto()
    NO_REASON = auto()
    """The text says that a scale-up failed, and not why."""
    OTHER = auto()

    @property
    def is_denied(self) -> bool:
        return self in (ErrorClass.FORBIDDEN, ErrorClass.CREDENTIALS)


class GroupRef(Struct, frozen=True):
    """What a command needs to know of a node group. None and empty are unknown."""

    name: str = ""
    is_cloud_name: bool = True
    """False for a name that comes from a node label, which the cloud does not know."""
    labels: Mapping[str, str] = {}
    tags: Mapping[str, str] = {}
    zones: tuple[str, ...] = ()
    min: int | None = None
    max: int | None = None
    target: int | None = None
    node: Node | None = None
    """One of its nodes, or else any node of the cluster. Its name and provider id tell where the cluster is."""
    scalable: Scalable | None = None
    declared: Declaration | None = None
    kube_context: str = ""
    """The clouds' command lines name a context after its cluster."""
    discovery_tags: tuple[str, ...] = ()
    """The keys by which the autoscaler finds its groups."""

    @property
    def cloud_name(self) -> str:
        return self.name if self.is_cloud_name else ""


class ProviderFeatures(NamedTuple):
    """What a provider does in one autoscaler version. The version table has a change of the same name for each."""

    stable_aws_labels: bool
    eks_tag_labels: bool
    managed_group_api: bool
    no_beta_arch_labels: bool
    managed_group_name_label: bool
    ebs_zone_label: bool
    prefixed_capacity_type: bool
    managed_taints_translated: bool
    ignores_ebs_zone: bool
    ignores_aws_zone_id: bool
    ignores_azure_pool_and_disk: bool
    ignores_aks_build_labels: bool


class Shape(NamedTuple):
    series: str
    """The types of one series differ only in CPUs and memory."""
    cpus: int
    gibibytes: float
    architecture: str = "amd64"


class DiskChange(NamedTuple):
    """A node class with a larger disk, and the patch that makes it so."""

    spec: NodeClassSpec
    patch: object
    patch_type: str = "merge"


class Instruction(NamedTuple):
    """A step that only one platform has."""

    summary: str
    when: When = "now"
    command: str | None = None


class Provider(Struct, frozen=True):
    """A command is None where the platform has none. A word in capitals is one that the evidence does not give."""

    region: str | None = None
    is_managed_service: bool = False
    """Whether the cluster is one of `service`, which runs the autoscaler where it cannot be seen."""

    name: ClassVar[str] = "generic"
    """As in --cloud-provider."""
    service: ClassVar[Service | None] = None
    service_log: ClassVar[str | None] = None
    """The source of the messages that `service` gives in place of the autoscaler's log."""
    service_labels: ClassVar[tuple[str, ...]] = ()
    """Node labels that only `service` sets."""
    service_defaults: ClassVar[Mapping[str, str]] = {}
    """The flags that `service` runs the autoscaler with, where they differ from upstream's defaults."""
    service_flags: ClassVar[tuple[str, ...]] = ()
    """The flags that `service` lets people set."""
    service_flags_note: ClassVar[str] = ""
    """A sentence that says where."""
    service_signs: ClassVar[re.Pattern[str] | None] = None
    """Words in names, selectors and events that point to `service`."""
    group_labels: ClassVar[tuple[str, ...]] = ("kops.k8s.io/instancegroup", "doks.digitalocean.com/node-pool")
    """Node labels whose value names the node's pool."""
    reserved_labels: ClassVar[tuple[str, ...]] = ()
    """How other labels start that only the platform's own node groups should have."""
    capacity_labels: ClassVar[Mapping[tuple[str, str | None], str]] = {
        (CAPACITY_TYPE, SPOT): SPOT,
        (CAPACITY_TYPE, ON_DEMAND): ON_DEMAND,
        (CAPACITY_TYPE, "reserved"): "reserved",
        ("node.kubernetes.io/lifecycle", "spot"): SPOT,
        ("node-role.kubernetes.io/spot-worker", None): SPOT,
    }
    """The capacity type that a node label shows, by its key and its value in lower case. None is any value."""
    generated_names: ClassVar[tuple[re.Pattern[str], ...]] = (re.compile(r"([^./]+)\.[^/]+"),)
    """How a group's name is made from its pool's name, which each pattern captures. This one is kOps's."""
    pool_tag: ClassVar[str] = ""
    """The tag of a group that names its pool."""
    group_names: ClassVar[re.Pattern[str] | None] = None
    """Names that only this platform gives to a group."""
    text_signs: ClassVar[re.Pattern[str] | None] = None
    """Words in an error or in a node's name that point to this platform."""
    errors: ClassVar[Mapping[ErrorClass, tuple[str, ...]]] = {
        ErrorClass.THROTTLED: ("throttled", "TooManyRequests"),
        ErrorClass.QUOTA: ("quota",),
        ErrorClass.CAPACITY: ("Insufficient capacity", "out of resources"),
        ErrorClass.CREDENTIALS: ("not authorized", "Unauthorized"),
        ErrorClass.NO_REASON: (
            "instances with errorCode",
            "because of create errors",
            "failed to provision a node",
            "size increase too large",
            "Scale-up timed out",
        ),
    }
    id_prefix: ClassVar[str] = ""
    """How every valid providerID of a node starts."""
    identity: ClassVar[str] = "cloud identity"
    """The platform's word for what the autoscaler signs in as."""
    may_have_weights: ClassVar[bool] = True
    """Whether a group's target may count weight units instead of nodes."""
    discovers_by_tags: ClassVar[bool] = False
    pool_is_a_group_per_zone: ClassVar[bool] = False
    balances_by_pool: ClassVar[bool] = False
    """Nodes with the same value of one of `group_labels` count as similar, whatever else differs."""
    groups_span_zones: ClassVar[bool] = False
    """Whether a group may reach zones where it has no node yet."""
    gpu_label: ClassVar[str] = ""
    """The node label that makes the autoscaler wait for a new node's GPU."""
    launch_settings: ClassVar[str] = "launch template"
    """The platform's word for what a group makes its instances from."""
    zone_rebalancing: ClassVar[str] = "the cloud's zone rebalancing"
    autoscaler_namespace: ClassVar[str] = "kube-system"
    autoscaler_deployment: ClassVar[str] = "cluster-autoscaler"
    """The usual place, for an autoscaler that the evidence does not show."""
    autoscaler_resource: ClassVar[str] = ""
    """As `kind/name`: the object from which an operator writes the autoscaler's Deployment."""
    why_no_log: ClassVar[str] = "the platform hides it"
    template_source: ClassVar[str] = "Add the autoscaler's /snapshotz output"
    """How to get the template of a group at zero."""
    region_variable: ClassVar[str | None] = None
    """The environment variable that sets the autoscaler's region."""
    discovery_flag: ClassVar[str | None] = None
    """None where the autoscaler may find node groups without a flag."""
    instance_type_advice: ClassVar[str] = "Upgrade the autoscaler to a patch release that knows this instance type."
    instance_type_listing: ClassVar[str | None] = None
    """The command whose output gives Karpenter's catalogue every instance type."""
    capacity_flags: ClassVar[tuple[str, ...]] = ()
    """Those that `capacity_advice` names."""
    capacity_advice: ClassVar[str] = (
        "Keep a second node group with another machine type or zone for these pods, or reserve capacity."
    )

    @property
    def hiding_service(self) -> Service | None:
        """The managed service that runs this cluster's autoscaler on its own control plane."""
        return self.service if self.is_managed_service else None

    @classmethod
    def shape_of(cls, instance_type: str) -> Shape | None:
        """By its name, for the series whose names tell it."""
        return None

    @classmethod
    def short_name(cls, group: str) -> str:
        """The one spelling of a group's name that the autoscaler writes in several ways."""
        return group

    @classmethod
    def display_name(cls, group: GroupRef, others: Sequence[GroupRef]) -> str | None:
        """The name that people gave to the group, if this platform generated its full name."""
        if tagged := group.tags.get(cls.pool_tag):
            return tagged
        pool = next((match[1] for pattern in cls.generated_names if (match := pattern.fullmatch(group.name))), None)
        # Any name with a dot looks like one of kOps's, so only a node label can confirm that pattern.
        if cls.generated_names is Provider.generated_names and pool not in map(group.labels.get, cls.group_labels):
            return None
        return pool

    @classmethod
    def pool_of(cls, node: Node) -> str | None:
        """The name that the node's labels or annotations give to its group."""
        return next((node.labels[key] for key in cls.group_labels if key in node.labels), None)

    @classmethod
    def group_candidates(cls, node: Node) -> list[str]:
        """Short names, in lower case, that the node's group may have by the node's name, provider id or annotations."""
        return []

    def is_of_pool(self, group: str, pool: str) -> bool:
        """For a platform whose group names do not show where the pool's name starts."""
        return False

    def cluster_in_tag(self, tag: str) -> str | None:
        """The cluster that a discovery tag names."""
        return None

    def zone_in_name(self, group: str) -> str | None:
        return None

    def node_from_zero(self, group: CloudGroup, features: ProviderFeatures) -> Node | None:
        """The autoscaler's template of a group with no node to copy. None when too little is known of the group."""
        return None

    def real_labels(self, group: CloudGroup) -> dict[str, str]:
        """The labels that a real node gets, for a group that has a `node_from_zero`."""
        return group.labels

    def balancing_ignored_labels(self, features: ProviderFeatures) -> list[str]:
        """Labels that do not keep two groups from being similar, besides those that every platform ignores."""
        return []

    def raise_maximum(self, group: GroupRef, maximum: int) -> str | None:
        return None

    def raise_maxima(self, maxima: Sequence[tuple[GroupRef, int]]) -> str | None:
        """One command line for them all. None unless each group has a command."""
        commands = [self.raise_maximum(group, maximum) for group, maximum in maxima]
        return " && ".join(filter(None, commands)) if all(commands) else None

    def maximum_note(self, group: GroupRef) -> str:
        """A sentence on where the maximum is set, or on what it counts, if that is not plain from the command."""
        return ""

    def nodes_flag(self, group: GroupRef) -> str:
        """The value of --nodes that puts the group under the autoscaler."""
        return f"{group.min or 0}:{group.max or 'MAX'}:{group.name}"

    def creates_groups(self, groups: Collection[str]) -> bool:
        """Whether these names show that the autoscaler makes a new group for a pod that fits none."""
        return False

    def raise_target(self, group: GroupRef, target: int) -> str | None:
        """Adds nodes by hand. The command must never shrink a group that has grown since."""
        return None

    def declare(self, group: GroupRef, declaration: Declaration) -> str | None:
        return None

    def declared_as(self, declaration: Declaration) -> str | None:
        """The settings that `declare` makes, for a sentence: "the tag KEY=VALUE"."""
        return None

    def manage(self, group: GroupRef, discovery_tags: Mapping[str, str]) -> str | None:
        """Puts the group under the autoscaler."""
        return None

    def stop_zone_rebalancing(self, group: GroupRef) -> str | None:
        return None

    def resume_launches(self, group: GroupRef) -> str | None:
        return None

    def describe(self, group: GroupRef) -> str | None:
        """Shows the group's settings, or those of every group if it has no cloud name."""
        return None

    def launch_failures(self, group: GroupRef) -> str | None:
        return None

    def boot_log(self, group: GroupRef, instance: str | None) -> str | None:
        return None

    def quotas(self, error: str) -> str | None:
        return None

    def subnets(self) -> str | None:
        return None

    def hidden_log(self) -> str:
        """The nearest thing to the log of an autoscaler that the platform runs."""
        return "kubectl get events -A --field-selector source=cluster-autoscaler"

    @classmethod
    def missing_role(cls, error: str) -> Instruction | None:
        """Creates the role that a launch failed for lack of."""
        return None

    def restore_access(self, error: str, namespace: str) -> tuple[Instruction, ...]:
        """`namespace` is the autoscaler's."""
        permission = refused_action(error) or "the permission that the error names"
        check = f"Check that the {self.identity} still exists and that its credentials have not expired."
        return (Instruction(f"Give the autoscaler's {self.identity} {permission}. {check}"),)


def refused_action(error: str) -> str | None:
    match = re.search(r"(?:to perform:? (?!this )(?:action ')?|Required ')([\w.:/]+\w)", error)
    return match[1] if match else None


def reserved_of(amount: int, steps: Sequence[tuple[int, int, float]]) -> int:
    """What the kubelet reserves of a resource. Each step has its start, its end and the share that is reserved."""
    return sum(int((min(amount, end) - start) * share) for start, end, share in steps if amount > start)
