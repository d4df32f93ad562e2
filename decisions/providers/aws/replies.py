"""What AWS says about node groups, with the field names of `aws … describe-…`. Captures and snapshots hold these."""

from typing import Annotated

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from decisions.cluster.names import NODE_TEMPLATE_TAG
from decisions.cluster.nodes import Taint
from decisions.cluster.wire import Count, Int64, Time, Wire
from decisions.providers.aws.userdata import kubelet_settings, user_data_for

DEAREST = 10**6


class Reply(Struct, frozen=True, gc=False, rename="pascal", omit_defaults=True):
    pass


class Tag(Reply, frozen=True):
    key: str = ""
    value: str = ""


class Instance(Reply, frozen=True):
    instance_id: str = ""
    instance_type: str = ""
    availability_zone: str = ""
    lifecycle_state: str = ""
    weighted_capacity: str = ""


class LaunchTemplateReference(Reply, frozen=True):
    launch_template_id: str = ""
    launch_template_name: str = ""
    version: str = "$Default"


class Bounds(Reply, frozen=True):
    min: Count = 0


class InstanceRequirements(Reply, frozen=True):
    cpus: Bounds = field(default=Bounds(), name="VCpuCount")
    memory_mib: Bounds = field(default=Bounds(), name="MemoryMiB")
    accelerator_count: Bounds = Bounds()
    accelerator_types: tuple[str, ...] = ()
    accelerator_manufacturers: tuple[str, ...] = ()

    @property
    def gpus(self) -> int:
        is_nvidia = "nvidia" in self.accelerator_manufacturers and "gpu" in self.accelerator_types
        return self.accelerator_count.min if is_nvidia else 0


class Override(Reply, frozen=True):
    instance_type: str = ""
    weighted_capacity: str = ""
    instance_requirements: InstanceRequirements | None = None


class MixedTemplate(Reply, frozen=True):
    launch_template_specification: LaunchTemplateReference | None = None
    overrides: tuple[Override, ...] = ()


class InstancesDistribution(Reply, frozen=True):
    on_demand_base_capacity: Count = 0
    on_demand_percentage_above_base_capacity: Count = 100


class MixedPolicy(Reply, frozen=True):
    launch_template: MixedTemplate = MixedTemplate()
    instances_distribution: InstancesDistribution = InstancesDistribution()


class SuspendedProcess(Reply, frozen=True):
    process_name: str = ""


class AutoScalingGroup(Reply, frozen=True):
    name: str = field(default="", name="AutoScalingGroupName")
    min_size: Count | None = None
    max_size: Count | None = None
    desired_capacity: Count | None = None
    availability_zones: tuple[str, ...] = ()
    instances: tuple[Instance, ...] | None = None
    """None when a `--query` left the list out; likewise `tags`."""
    tags: tuple[Tag, ...] | None = None
    launch_template: LaunchTemplateReference | None = None
    launch_configuration_name: str = ""
    mixed_instances_policy: MixedPolicy = MixedPolicy()
    suspended_processes: tuple[SuspendedProcess, ...] = ()

    @property
    def tag_values(self) -> dict[str, str]:
        return {tag.key: tag.value for tag in self.tags or ()}

    @property
    def overrides(self) -> tuple[Override, ...]:
        return self.mixed_instances_policy.launch_template.overrides

    @property
    def template_reference(self) -> LaunchTemplateReference | None:
        return self.launch_template or self.mixed_instances_policy.launch_template.launch_template_specification


class Activity(Reply, frozen=True):
    activity_id: str = ""
    group: str = field(default="", name="AutoScalingGroupName")
    description: str = ""
    cause: str = ""
    status_code: str = ""
    status_message: str = ""
    start_time: Time | None = None
    end_time: Time | None = None


class Disk(Reply, frozen=True):
    volume_size: Count | None = None


class BlockDevice(Reply, frozen=True):
    ebs: Disk = Disk()


class MarketOptions(Reply, frozen=True):
    market_type: str = ""


class LaunchData(Reply, frozen=True):
    """A launch template's data, or a launch configuration."""

    launch_configuration_name: str = ""
    instance_type: str = ""
    user_data: str = ""
    block_device_mappings: tuple[BlockDevice, ...] = ()
    instance_requirements: InstanceRequirements | None = None
    instance_market_options: MarketOptions = MarketOptions()
    spot_price: str = ""
    """A launch configuration's bid."""

    def reduced(self) -> "LaunchData":
        return replace(self, user_data=user_data_for(*kubelet_settings(self.user_data)))


class LaunchTemplateVersion(Reply, frozen=True):
    launch_template_id: str = ""
    launch_template_name: str = ""
    version_number: Int64 = 0
    default_version: bool = False
    launch_template_data: LaunchData = LaunchData()


class Processor(Reply, frozen=True):
    supported_architectures: tuple[str, ...] = ()
    manufacturer: str = ""


class Cpus(Reply, frozen=True):
    count: Count = field(default=0, name="DefaultVCpus")


class MemorySize(Reply, frozen=True):
    mib: Count = field(default=0, name="SizeInMiB")


class Gpu(Reply, frozen=True):
    count: Count = 0
    name: str = ""
    manufacturer: str = ""
    memory_info: MemorySize = MemorySize()


class GpuInfo(Reply, frozen=True):
    gpus: tuple[Gpu, ...] = ()


class NetworkCard(Reply, frozen=True):
    network_card_index: Count = 0
    maximum_network_interfaces: Count = 0


class NetworkInfo(Reply, frozen=True):
    maximum_network_interfaces: Count = 0
    ipv4_addresses_per_interface: Count = 0
    default_network_card_index: Count = 0
    network_cards: tuple[NetworkCard, ...] = ()


class InstanceStorage(Reply, frozen=True):
    gigabytes: Count = field(default=0, name="TotalSizeInGB")
    nvme_support: str = ""


class InstanceType(Reply, frozen=True):
    name: str = field(default="", name="InstanceType")
    processor_info: Processor = Processor()
    cpus: Cpus = field(default=Cpus(), name="VCpuInfo")
    memory_info: MemorySize = MemorySize()
    gpu_info: GpuInfo = GpuInfo()
    hypervisor: str = ""
    supported_usage_classes: tuple[str, ...] = ("on-demand", "spot")
    network_info: NetworkInfo = NetworkInfo()
    instance_storage_info: InstanceStorage = InstanceStorage()


class GroupName(Wire, frozen=True):
    name: str = ""


class ManagedResources(Wire, frozen=True):
    auto_scaling_groups: tuple[GroupName, ...] = ()


class ManagedGroup(Wire, frozen=True):
    """An EKS managed node group. Taint effects are in EKS's spelling, such as NO_SCHEDULE."""

    nodegroup_name: str = ""
    cluster_name: str = ""
    capacity_type: str = ""
    instance_types: tuple[str, ...] = ()
    disk_size: Count | None = None
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    resources: ManagedResources = ManagedResources()
    tags: dict[str, str] = {}

    def reduced(self) -> "ManagedGroup":
        """With only the tags that the autoscaler reads."""
        return replace(self, tags={key: value for key, value in self.tags.items() if key.startswith(NODE_TEMPLATE_TAG)})


class Ec2Price(Reply, frozen=True):
    """What is kept of AWS's price lists: US dollars for an hour of Linux."""

    instance_type: str
    hourly: Annotated[float, Meta(gt=0, le=DEAREST)]
    spot_zone: str = ""
    """Empty for the on-demand price."""


class AwsReplies(Reply, frozen=True):
    """Each field has the key of the AWS answer that holds it, so any such answer decodes as AwsReplies."""

    auto_scaling_groups: tuple[AutoScalingGroup, ...] | None = None
    """None when the groups were not read."""
    activities: tuple[Activity, ...] = ()
    launch_template_versions: tuple[LaunchTemplateVersion, ...] = ()
    launch_configurations: tuple[LaunchData, ...] = ()
    instance_types: tuple[InstanceType, ...] = ()
    managed_groups: tuple[ManagedGroup, ...] = field(default=(), name="Nodegroups")
    prices: tuple[Ec2Price, ...] = field(default=(), name="Ec2Prices")

    def merged(self, other: "AwsReplies") -> "AwsReplies":
        """Both together, with the other's user data reduced. Every source adds what it reads through this."""
        read = self.auto_scaling_groups is not None or other.auto_scaling_groups is not None
        groups = {group.name: group for group in (self.auto_scaling_groups or ()) + (other.auto_scaling_groups or ())}
        versions = tuple(
            replace(version, launch_template_data=version.launch_template_data.reduced())
            for version in other.launch_template_versions
        )
        return AwsReplies(
            tuple(groups.values()) if read else None,
            self.activities + other.activities,
            self.launch_template_versions + versions,
            self.launch_configurations + tuple(data.reduced() for data in other.launch_configurations),
            self.instance_types + other.instance_types,
            self.managed_groups + tuple(group.reduced() for group in other.managed_groups),
            self.prices + other.prices,
        )

    def launch_data(self, group: AutoScalingGroup) -> LaunchData | None:
        reference = group.template_reference
        if reference is None:
            name = group.launch_configuration_name
            return next((data for data in self.launch_configurations if data.launch_configuration_name == name), None)
        versions = [
            version
            for version in self.launch_template_versions
            if (reference.launch_template_id or reference.launch_template_name)
            in (version.launch_template_id, version.launch_template_name)
            and (
                reference.version in ("$Latest", str(version.version_number))
                or (reference.version == "$Default" and version.default_version)
            )
        ]
        newest = max(versions, key=lambda version: version.version_number, default=None)
        return newest.launch_template_data if newest else None

    def managed_group(self, group: AutoScalingGroup) -> ManagedGroup | None:
        tags = group.tag_values
        for managed in self.managed_groups:
            tagged = (tags.get("eks:cluster-name"), tags.get("eks:nodegroup-name"))
            if GroupName(group.name) in managed.resources.auto_scaling_groups or tagged == (
                managed.cluster_name,
                managed.nodegroup_name,
            ):
                return managed
        return None
