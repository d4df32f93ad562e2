"""What the autoscaler counts as a node's GPUs."""

from decisions.cluster.names import GPU, GPU_KEYS
from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.versions import Behaviour, Change

DIRECTX = "microsoft.com/directx"
_DRA_DRIVER_LABEL = "cloud.google.com/gke-gpu-dra-driver"


def gpu_resources(behaviour: Behaviour) -> tuple[str, ...]:
    names = [GPU]
    if Change.AMD_AND_GAUDI_GPUS in behaviour:
        names += ["habana.ai/gaudi", "amd.com/gpu", DIRECTX]
    if Change.INTEL_GPUS in behaviour:
        names.append("gpu.intel.com/xe")
    return tuple(names)


def allocatable_gpu(node: Node, resources: tuple[str, ...]) -> str | None:
    """The first of these resources that the node has."""
    allocatable = node.status.allocatable
    return next((name for name in resources if name in allocatable and str(allocatable[name]) != "0"), None)


def expects_gpu(node: Node) -> bool:
    """Whether its labels promise an allocatable GPU. A DRA driver lists its GPUs in ResourceSlices instead."""
    return not node.labels.keys().isdisjoint(GPU_KEYS) and node.labels.get(_DRA_DRIVER_LABEL) != "true"
