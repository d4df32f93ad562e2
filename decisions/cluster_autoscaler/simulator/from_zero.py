"""The template of an AWS group with no node to copy, and what its nodes would really be like."""

from contextlib import suppress

from decisions.cluster import names
from decisions.cluster.cloud import AutoScalingGroup, CloudState, ManagedGroup
from decisions.cluster.nodes import Node, NodeSpec, NodeStatus, Taint
from decisions.cluster.pods import PodAnnotations, PodTemplate
from decisions.cluster.podspec import Container, PodSpec, ResourceNeeds
from decisions.cluster.quantity import Quantity, Resources, exact_quantities, parse_amount
from decisions.cluster.userdata import kubelet_settings
from decisions.cluster.wire import Metadata
from decisions.cluster_autoscaler.versions import Behaviour, Change

_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}
_POD_SLOTS = 110

KUBE_PROXY = PodTemplate(
    "kube-system",
    {"component": "kube-proxy", "tier": "node"},
    PodSpec((Container("kube-proxy (assumed)", resources=ResourceNeeds({"cpu": "100m"})),)),
    annotations=PodAnnotations(mirror=""),
)
"""The autoscaler puts this on every template from zero, on top of any kube-proxy DaemonSet."""


def instance_type_of(group: AutoScalingGroup, cloud: CloudState) -> str | None:
    if group.overrides:
        return group.overrides[0].instance_type or None
    launch = cloud.launch_data(group)
    return (launch and launch.instance_type) or None


def node_from_zero(group: AutoScalingGroup, cloud: CloudState, behaviour: Behaviour) -> Node | None:
    """None when the cloud's data does not give the instance's size or the group's tags."""
    type_name = instance_type_of(group, cloud)
    size = _size(group, type_name, cloud)
    if size is None or group.tags is None or not group.availability_zones:
        return None
    capacity = size | exact_quantities(tagged_resources(group))
    managed = cloud.managed_group(group) if Change.MANAGED_GROUP_API in behaviour else None
    labels = _built_in_labels(group, type_name, _architecture(type_name, cloud), behaviour) | _tagged(group, "label/")
    if Change.EKS_TAG_LABELS in behaviour:
        labels |= {key[4:]: value for key, value in group.tag_values.items() if key.startswith("eks:")}
    taints = [
        Taint(key, *setting.rsplit(":", 1))
        for key, setting in _tagged(group, "taint/").items()
        if ":" in setting and setting.rpartition(":")[2] in _EFFECTS.values()
    ]
    if managed:
        labels |= _managed_labels(managed, behaviour)
        taints += _translated(managed) if Change.MANAGED_TAINTS_TRANSLATED in behaviour else managed.taints
    return Node(Metadata(group.name, labels=labels), NodeSpec(taints=tuple(taints)), NodeStatus(capacity, capacity))


def tagged_resources(group: AutoScalingGroup) -> Resources:
    resources = {}
    for name, quantity in _tagged(group, "resources/").items():
        with suppress(ValueError):
            resources[name] = parse_amount(name, quantity)
    return resources


def real_settings(group: AutoScalingGroup, cloud: CloudState) -> tuple[dict[str, str], tuple[Taint, ...]]:
    """The labels and taints that the kubelet and the platform give to the group's real nodes."""
    launch, managed = cloud.launch_data(group), cloud.managed_group(group)
    labels, taints = kubelet_settings(launch.user_data if launch else "")
    if group.availability_zones:
        type_name = instance_type_of(group, cloud)
        labels = _stable_labels(group, type_name, _architecture(type_name, cloud)) | labels
    if managed:
        labels |= {"eks.amazonaws.com/nodegroup": managed.nodegroup_name} | managed.labels
        labels |= {"eks.amazonaws.com/capacityType": managed.capacity_type} if managed.capacity_type else {}
        taints += _translated(managed)
    return labels, taints


def disk_size(group: AutoScalingGroup, cloud: CloudState) -> int | None:
    """Of the largest disk, in bytes."""
    launch, managed = cloud.launch_data(group), cloud.managed_group(group)
    sizes = [device.ebs.volume_size for device in launch.block_device_mappings] if launch else []
    largest = max(filter(None, [*sizes, managed.disk_size if managed else None]), default=None)
    return largest << 30 if largest else None


def _tagged(group: AutoScalingGroup, section: str) -> dict[str, str]:
    prefix = names.NODE_TEMPLATE_TAG + section
    return {key.removeprefix(prefix): value for key, value in group.tag_values.items() if key.startswith(prefix)}


def _size(group: AutoScalingGroup, type_name: str | None, cloud: CloudState) -> dict[str, Quantity] | None:
    if known := next((entry for entry in cloud.instance_types if entry.name == type_name), None):
        cpus, mebibytes, gpus = known.cpus.count, known.memory_info.mib, sum(gpu.count for gpu in known.gpu_info.gpus)
    elif group.overrides and (least := group.overrides[0].instance_requirements):
        cpus, mebibytes, gpus = least.cpus.min, least.memory_mib.min, 0
    else:
        return None
    return {"cpu": str(cpus), "memory": f"{mebibytes}Mi", "pods": str(_POD_SLOTS), names.GPU: str(gpus)}


def _architecture(type_name: str | None, cloud: CloudState) -> str:
    kinds = (entry.processor_info.supported_architectures for entry in cloud.instance_types if entry.name == type_name)
    return "arm64" if "arm64" in next(kinds, ()) else "amd64"


def _stable_labels(group: AutoScalingGroup, type_name: str | None, architecture: str) -> dict[str, str]:
    zone = group.availability_zones[0]
    labels = {
        "kubernetes.io/arch": architecture,
        "kubernetes.io/os": "linux",
        names.ZONE: zone,
        names.REGION: zone[:-1],
    }
    return labels | ({names.INSTANCE_TYPE: type_name} if type_name else {})


def _built_in_labels(
    group: AutoScalingGroup, type_name: str | None, architecture: str, behaviour: Behaviour
) -> dict[str, str]:
    zone = group.availability_zones[0]
    is_stable = Change.STABLE_AWS_LABELS in behaviour
    labels = {names.HOSTNAME: group.name, names.BETA_ZONE: zone, names.BETA_REGION: zone[:-1]}
    if type_name:
        labels[names.BETA_INSTANCE_TYPE] = type_name
    if Change.NO_BETA_ARCH_LABELS not in behaviour:
        labels |= {"beta.kubernetes.io/arch": architecture if is_stable else "amd64", "beta.kubernetes.io/os": "linux"}
    if is_stable:
        labels |= _stable_labels(group, type_name, architecture)
    if Change.EBS_ZONE_LABEL in behaviour:
        labels[names.EBS_ZONE] = zone
    return labels


def _managed_labels(managed: ManagedGroup, behaviour: Behaviour) -> dict[str, str]:
    labels = dict(managed.labels)
    if Change.MANAGED_GROUP_NAME_LABEL in behaviour:
        labels["eks.amazonaws.com/nodegroup"] = managed.nodegroup_name
    if managed.capacity_type:
        prefix = "eks.amazonaws.com/" if Change.PREFIXED_CAPACITY_TYPE in behaviour else ""
        labels[f"{prefix}capacityType"] = managed.capacity_type
    return labels


def _translated(managed: ManagedGroup) -> tuple[Taint, ...]:
    return tuple(Taint(taint.key, taint.value, _EFFECTS.get(taint.effect, taint.effect)) for taint in managed.taints)
