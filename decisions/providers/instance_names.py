"""What the names of instance types and zones say."""

import re

from decisions.cluster.names import GPU
from decisions.cluster.quantity import Resources

_AWS = r"([a-z]{1,4})\d[a-z-]{0,8}\.(nano|micro|small|medium|large|metal|(\d{0,3})xlarge)"
_GCE = r"[a-z]\d[a-z]?-(standard|highmem|highcpu)-(\d{1,3})"
_AZURE = r"(?:[Ss]tandard_)?([BDEF])(\d{1,3})([a-z]{0,4})_v\d"
INSTANCE_TYPE = re.compile(rf"\b(?:{_AWS}|{_GCE}|{_AZURE})\b", re.ASCII)
ZONE = re.compile(r"[a-z]{2}(?:-gov)?-[a-z]{4,9}-\d[a-z]|[a-z]{2,12}-[a-z]{4,9}\d{1,2}-[a-f]|[a-z]{6,20}\d?-[123]")

# By the family letter of AWS, the family of GCE and the family letter of Azure.
GIB_PER_CPU = {"c": 2, "m": 4, "t": 4, "r": 8} | {"standard": 4, "highmem": 8, "highcpu": 1} | {"D": 4, "E": 8, "F": 2}
_SMALL_BURSTABLE_GIB = {"small": 2, "medium": 4, "large": 8}
_G_SIZES = {1: 1, 2: 1, 4: 1, 8: 1, 12: 4, 16: 1, 24: 4, 48: 8}
# CPUs, GiB and GPUs. A GPU group is the one most often at zero, with no node to copy.
WITH_GPUS = {
    **{
        f"{family}.{size if size > 1 else ''}xlarge": (4 * size, 4 * size * ratio, gpus)
        for family, ratio in (("g4dn", 4), ("g5", 4), ("g6", 4), ("g6e", 8))
        for size, gpus in _G_SIZES.items()
    },
    **{f"p3.{2 * gpus}xlarge": (8 * gpus, 61 * gpus, gpus) for gpus in (1, 4, 8)},
    "p4d.24xlarge": (96, 1152, 8),
    "p5.48xlarge": (192, 2048, 8),
    **{f"a2-highgpu-{gpus}g": (12 * gpus, 85 * gpus, gpus) for gpus in (1, 2, 4, 8)},
    **{f"standard_nc{6 * gpus}s_v3": (6 * gpus, 112 * gpus, gpus) for gpus in (1, 2, 4)},
    **{f"standard_nc{24 * gpus}ads_a100_v4": (24 * gpus, 220 * gpus, gpus) for gpus in (1, 2, 4)},
    **{f"standard_nc{size[0]}as_t4_v3": size for size in ((4, 28, 1), (8, 56, 1), (16, 110, 1), (64, 440, 4))},
}


def nominal_size(instance_type: str) -> Resources:
    """About what the cloud advertises, for common GPU types and the families whose names follow a rule."""
    if known := WITH_GPUS.get(instance_type.lower()):
        return {"cpu": known[0] * 1000, "memory": known[1] << 30, GPU: known[2]}
    match = INSTANCE_TYPE.fullmatch(instance_type)
    if match is None:
        return {}
    family, size, multiple, gce_family, gce_cpus, azure_family, azure_cpus, azure_options = match.groups()
    if family == "t" and size in _SMALL_BURSTABLE_GIB:
        return {"cpu": 2000, "memory": _SMALL_BURSTABLE_GIB[size] << 30}
    if family and size != "large" and multiple is None:
        return {}
    cpus = int(gce_cpus or azure_cpus or (2 if size == "large" else 4 * int(multiple or 1)))
    ratio = GIB_PER_CPU.get(family or gce_family or azure_family, 0) // (2 if "l" in (azure_options or "") else 1)
    return {"cpu": cpus * 1000} | ({"memory": cpus * ratio << 30} if ratio else {})
