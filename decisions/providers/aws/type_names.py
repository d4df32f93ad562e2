"""What DescribeInstanceTypes would probably say of a type, from its name."""

import re

from decisions.providers.aws import replies
from decisions.providers.instance_names import GIB_PER_CPU, WITH_GPUS

_NAME = re.compile(r"([a-z]{1,4})(\d{1,2})([a-z]{0,6})(?:-flex)?\.([a-z0-9-]{1,20})", re.ASCII)
_MULTIPLE = re.compile(r"(\d{0,3})xlarge|metal-(\d{1,3})xl", re.ASCII)
# The other families vary, so theirs is only the usual ratio.
_GIB_PER_CPU = GIB_PER_CPU | {"a": 2, "g": 4, "i": 8, "z": 8, "x": 16}
# Its memory in MiB, its interfaces and the addresses of each.
_BURSTABLE = {"nano": (512, 2, 2), "micro": (1024, 2, 2), "small": (2048, 3, 4), "medium": (4096, 3, 6)}
_BURSTABLE |= {"large": (8192, 3, 12)}
# From this many CPUs: the interfaces and the addresses of each.
_NETWORKS = ((64, 15, 50), (16, 8, 30), (4, 4, 15), (2, 3, 10), (0, 2, 4))
_GPUS_BY_SIZE = {
    "g": {"12xlarge": 4, "24xlarge": 4, "48xlarge": 8, "metal": 8},
    "p": {"xlarge": 1, "2xlarge": 1, "4xlarge": 1, "8xlarge": 4},
}
_GPUS_OTHERWISE = {"g": 1, "p": 8}


def probable_reply(name: str, cpus: int | None = None, mebibytes: int | None = None) -> replies.InstanceType | None:
    """Figures that are given take the place of the name's. None when CPU or memory cannot be told."""
    parts = _NAME.fullmatch(name)
    category, _, options, size = parts.groups() if parts else ("", "", "", "")
    burstable = _BURSTABLE.get(size) if category == "t" else None
    cpus = cpus or (2 if burstable else _cpus(size))
    if name in WITH_GPUS:
        mebibytes = mebibytes or WITH_GPUS[name][1] * 1024
    mebibytes = mebibytes or (burstable[0] if burstable else cpus * _GIB_PER_CPU.get(category, 0) * 1024)
    if not (cpus and mebibytes):
        return None
    _, interfaces, addresses = burstable or next(row for row in _NETWORKS if cpus >= row[0])
    gpus = _GPUS_BY_SIZE[category].get(size, _GPUS_OTHERWISE[category]) if category in _GPUS_BY_SIZE else 0
    gpu = replies.Gpu(gpus, manufacturer="AMD" if name.startswith("g4ad") else "NVIDIA")
    return replies.InstanceType(
        name,
        replies.Processor(("arm64",) if options.startswith("g") or category == "a" else ("x86_64",)),
        replies.Cpus(cpus),
        replies.MemorySize(mebibytes),
        replies.GpuInfo((gpu,) if gpus else ()),
        network_info=replies.NetworkInfo(interfaces, addresses),
    )


def labels_not_in_name(name: str) -> tuple[str, ...]:
    """The instance labels for which `probable_reply` is no evidence."""
    parts = _NAME.fullmatch(name)
    is_plain = parts is not None and parts[1] in ("c", "m", "r", "t")
    disk = () if parts and is_plain and "d" not in parts[3] else ("local-nvme",)
    return disk if is_plain else (*disk, "gpu-name", "gpu-memory")


def _cpus(size: str) -> int:
    if multiple := _MULTIPLE.fullmatch(size):
        return 4 * int(multiple[1] or multiple[2] or 1)
    return {"medium": 1, "large": 2}.get(size, 0)
