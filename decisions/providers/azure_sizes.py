"""The labels and allocatable resources that Karpenter's Azure provider gives to a VM size, from its name."""

import re

from decisions.cluster import names
from decisions.cluster.instance_types import InstanceType
from decisions.cluster.karpenter import NodeClass
from decisions.providers.base import reserved_of
from decisions.providers.instance_names import GIB_PER_CPU

LABEL_PREFIX = "karpenter.azure.com/sku-"
_NAME = re.compile(
    r"Standard_([A-Z])[A-Z]{0,2}(\d{1,3})(?:-(\d{1,3}))?([a-z]{0,8})(?:_\w{1,12}?)??(?:_v(\d))?", re.ASCII
)
_GIB_PER_CPU = GIB_PER_CPU | {"B": 4, "L": 8}
# The kubelet reserves this share of each step of millicores, and of MiB.
_RESERVED_CPU = ((0, 1000, 0.06), (1000, 2000, 0.04), (2000, 4000, 0.02), (4000, 2**31, 0.01))
_RESERVED_MEMORY = ((0, 4096, 0.25), (4096, 8192, 0.2), (8192, 16384, 0.1), (16384, 2**17, 0.06), (2**17, 2**31, 0.02))
_EVICTION_MIB, _DEFAULT_PODS, _DEFAULT_DISK_GB = 750, 250, 128


def vm_size(
    name: str, node_class: NodeClass, memory_overhead: float, cpus: int | None = None, mebibytes: int | None = None
) -> InstanceType | None:
    """Without offerings. Figures that are given take the place of the name's. None when the size cannot be told."""
    parts = _NAME.fullmatch(name)
    if parts is None:
        return None
    family, nominal_cpus, constrained, options, version = parts.groups()
    ratio = _GIB_PER_CPU.get(family, 0) // (2 if "l" in options else 1)
    cpus, mebibytes = cpus or int(constrained or nominal_cpus), mebibytes or int(nominal_cpus) * ratio * 1024
    if not (cpus and mebibytes):
        return None
    capacity = {
        "cpu": cpus * 1000,
        "memory": int(mebibytes * 2**20 * (1 - memory_overhead)),
        "ephemeral-storage": (node_class.spec.os_disk_size_gb or _DEFAULT_DISK_GB) * 10**9,
        "pods": node_class.spec.max_pods or _DEFAULT_PODS,
    }
    reserved = {
        "cpu": reserved_of(cpus * 1000, _RESERVED_CPU),
        "memory": (reserved_of(mebibytes, _RESERVED_MEMORY) + _EVICTION_MIB) * 2**20,
    }
    own = {"name": name, "family": family, "version": version or "1", "cpu": str(cpus), "memory": str(mebibytes)}
    labels = {
        names.INSTANCE_TYPE: name,
        "kubernetes.io/arch": "arm64" if "p" in options else "amd64",
        "kubernetes.io/os": "linux",
        **{LABEL_PREFIX + key: value for key, value in own.items()},
    }
    allocatable = {resource: max(amount - reserved.get(resource, 0), 0) for resource, amount in capacity.items()}
    return InstanceType(name, labels, capacity, allocatable)
