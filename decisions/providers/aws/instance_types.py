"""The labels and allocatable resources that Karpenter's AWS provider gives to an instance type."""

import re
from math import ceil

from decisions.cluster import names
from decisions.cluster.instance_types import InstanceType
from decisions.cluster.karpenter import NodeClass, NodeClassSpec
from decisions.cluster.quantity import Resources, parse_amount, parse_resources
from decisions.providers.aws import replies
from decisions.providers.base import reserved_of

LABEL_PREFIXES = ("karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-")
ZONE_ID = "topology.k8s.aws/zone-id"
_NAME = re.compile(r"([a-z]+)(?:-\d+tb)?(\d+)[\w-]*\.(.+)")
_GPUS = {"NVIDIA": names.GPU, "AMD": "amd.com/gpu", "Habana": "habana.ai/gaudi"}
# The kubelet reserves this share of each step of millicores.
_RESERVED_CPU = ((0, 1000, 0.06), (1000, 2000, 0.01), (2000, 4000, 0.005), (4000, 2**31, 0.0025))
_DEFAULT_PODS = 110
_MIB, _GIB = 2**20, 2**30


def instance_type(
    reply: replies.InstanceType, node_class: NodeClass, memory_overhead: float, reserved_interfaces: int
) -> InstanceType:
    """Without offerings."""
    spec, is_arm = node_class.spec, "arm64" in reply.processor_info.supported_architectures
    family = _image_family(spec)
    by_interfaces = _pods_by_interfaces(reply.network_info, reserved_interfaces)
    pods = spec.kubelet.max_pods or (_DEFAULT_PODS if family.startswith("windows") else by_interfaces)
    if spec.kubelet.pods_per_core and family != "bottlerocket":
        pods = min(pods, spec.kubelet.pods_per_core * reply.cpus.count)
    if node_class.kind == "NodeClass":
        pods = min(pods, _DEFAULT_PODS)
    mebibytes = reply.memory_info.mib - (64 if is_arm else 0)
    capacity = {
        "cpu": reply.cpus.count * 1000,
        "memory": (mebibytes - ceil(mebibytes * memory_overhead)) * _MIB,
        "ephemeral-storage": _disk(reply, spec, family),
        "pods": pods,
    }
    for gpu in reply.gpu_info.gpus:
        resource = _GPUS.get(gpu.manufacturer, names.GPU)
        capacity[resource] = capacity.get(resource, 0) + gpu.count
    reserves_by_pods = family == "bottlerocket" or family.startswith("windows")
    reserved = _reserved(capacity, spec, pods if reserves_by_pods else by_interfaces)
    labels: dict[str, str | None] = {
        names.INSTANCE_TYPE: reply.name,
        "kubernetes.io/arch": "arm64" if is_arm else "amd64",
        "kubernetes.io/os": "windows" if family.startswith("windows") else "linux",
    }
    prefix = LABEL_PREFIXES[1] if node_class.kind == "NodeClass" else LABEL_PREFIXES[0]
    labels |= {prefix + key: value for key, value in _instance_labels(reply).items()}
    allocatable = {name: max(amount - reserved.get(name, 0), 0) for name, amount in capacity.items()}
    return InstanceType(reply.name, labels, capacity, allocatable)


def _instance_labels(reply: replies.InstanceType) -> dict[str, str | None]:
    gpu, storage = next(iter(reply.gpu_info.gpus), None), reply.instance_storage_info
    labels = {
        "cpu": str(reply.cpus.count),
        "memory": str(reply.memory_info.mib),
        "local-nvme": str(storage.gigabytes) if storage.nvme_support not in ("", "unsupported") else None,
        "gpu-name": gpu.name.lower().replace(" ", "-") if gpu else None,
        "gpu-manufacturer": gpu.manufacturer.lower() if gpu else None,
        "gpu-count": str(gpu.count) if gpu else None,
        "gpu-memory": str(gpu.memory_info.mib) if gpu else None,
    }
    if parts := _NAME.fullmatch(reply.name):
        labels |= {"category": parts[1], "generation": parts[2], "size": parts[3]}
        labels["family"] = reply.name.partition(".")[0]
    labels |= {"hypervisor": reply.hypervisor, "cpu-manufacturer": reply.processor_info.manufacturer.lower()}
    return {key: value for key, value in labels.items() if value != ""}


def _image_family(spec: NodeClassSpec) -> str:
    alias = next((term.alias for term in spec.ami_selector_terms if term.alias), "")
    return (spec.ami_family or alias.partition("@")[0]).lower()


def _pods_by_interfaces(network: replies.NetworkInfo, reserved: int) -> int:
    cards = {card.network_card_index: card.maximum_network_interfaces for card in network.network_cards}
    interfaces = cards.get(network.default_network_card_index, network.maximum_network_interfaces)
    if not interfaces:
        return _DEFAULT_PODS
    usable = max(interfaces - reserved, 0)
    return usable * (network.ipv4_addresses_per_interface - 1) + 2 if usable else 0


def pod_disk(spec: NodeClassSpec) -> tuple[str, int | None]:
    """The device that holds the pods' files, and its place in blockDeviceMappings if it has one."""
    family, mappings = _image_family(spec), list(enumerate(spec.block_device_mappings))
    device = {"bottlerocket": "/dev/xvdb"}.get(family, "/dev/sda1" if family.startswith("windows") else "/dev/xvda")
    chosen = [at for at, one in mappings if one.root_volume] or [
        at for at, one in mappings if one.device_name == device
    ]
    # A custom image has no known device, so its last mapping counts.
    return device, next(iter(chosen), len(mappings) - 1 if mappings and family == "custom" else None)


def _disk(reply: replies.InstanceType, spec: NodeClassSpec, family: str) -> int:
    if spec.instance_store_policy == "RAID0" and reply.instance_storage_info.gigabytes:
        return reply.instance_storage_info.gigabytes * 10**9
    place = pod_disk(spec)[1]
    sizes = [] if place is None else [spec.block_device_mappings[place].ebs.volume_size]
    size = next(filter(None, (*sizes, spec.ephemeral_storage.size)), "50Gi" if family.startswith("windows") else "20Gi")
    return parse_amount("ephemeral-storage", size)


def _reserved(capacity: Resources, spec: NodeClassSpec, pods: int) -> Resources:
    """kube-reserved, system-reserved and the eviction threshold together."""
    cpu = reserved_of(capacity["cpu"], _RESERVED_CPU)
    kube = {"cpu": cpu, "memory": (255 + 11 * pods) * _MIB, "ephemeral-storage": _GIB}
    eviction = {"memory": 100 * _MIB, "ephemeral-storage": ceil(capacity["ephemeral-storage"] / 10)}
    for signal, resource in (("memory.available", "memory"), ("nodefs.available", "ephemeral-storage")):
        if (setting := spec.kubelet.eviction_hard.get(signal)) is not None:
            eviction[resource] = _threshold(setting, resource, capacity[resource])
    parts = (
        kube | parse_resources(spec.kubelet.kube_reserved),
        parse_resources(spec.kubelet.system_reserved),
        eviction,
    )
    return {name: sum(part.get(name, 0) for part in parts) for name in capacity}


def _threshold(setting: str, resource: str, capacity: int) -> int:
    if not setting.endswith("%"):
        return parse_amount(resource, setting)
    # 100% switches the threshold off.
    return ceil(capacity * (float(setting[:-1]) % 100) / 100)
