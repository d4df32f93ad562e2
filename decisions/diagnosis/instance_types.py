"""What the names of instance types and zones say."""

import re

from decisions.cluster.quantity import Resources

_AWS = r"([a-z]{1,4})\d[a-z-]{0,8}\.(nano|micro|small|medium|large|metal|(\d{0,3})xlarge)"
_GCE = r"[a-z]\d[a-z]?-(standard|highmem|highcpu)-(\d{1,3})"
_AZURE = r"(?:[Ss]tandard_)?([BDEF])(\d{1,3})[a-z]{0,4}_v\d"
INSTANCE_TYPE = re.compile(rf"\b(?:{_AWS}|{_GCE}|{_AZURE})\b", re.ASCII)
ZONE = re.compile(r"[a-z]{2}(?:-gov)?-[a-z]{4,9}-\d[a-z]|[a-z]{2,12}-[a-z]{4,9}\d{1,2}-[a-f]|[a-z]{6,20}\d?-[123]")

_GIB_PER_CPU = {
    "c": 2,
    "m": 4,
    "r": 8,
    "standard": 4,
    "highmem": 8,
    "highcpu": 1,
    "D": 4,
    "E": 8,
    "F": 2,
}
_SMALL_BURSTABLE_GIB = {"small": 2, "medium": 4, "large": 8}


def nominal_size(instance_type: str) -> Resources:
    """About what the cloud advertises, for the families whose names follow a rule. Other resources are left out."""
    match = INSTANCE_TYPE.fullmatch(instance_type)
    if match is None:
        return {}
    family, size, multiple, gce_family, gce_cpus, azure_family, azure_cpus = match.groups()
    if family == "t" and size in _SMALL_BURSTABLE_GIB:
        return {"cpu": 2000, "memory": _SMALL_BURSTABLE_GIB[size] << 30}
    if family and size != "large" and multiple is None:
        return {}
    cpus = int(gce_cpus or azure_cpus or (2 if size == "large" else 4 * int(multiple or 1)))
    ratio = _GIB_PER_CPU.get("m" if family == "t" else family or gce_family or azure_family)
    return {"cpu": cpus * 1000} | ({"memory": cpus * ratio << 30} if ratio else {})
