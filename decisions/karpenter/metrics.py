"""Karpenter's /metrics: its own view of instance types and prices, and its version."""

import re

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.prices import OfferingKey
from decisions.cluster.quantity import parse_number

LONGEST_METRICS = 64 * 2**20
"""Characters. A region with 1,000 instance types and six zones gives under 5 million."""
_TYPE = "cloudprovider_instance_type_"
_SAMPLE = re.compile(
    rf"^karpenter_(?:{_TYPE}(offering_available|offering_price_estimate|cpu_cores|memory_bytes)|(build_info))"
    r"\{([^\n}]{0,2000})\} +(\S{1,40})",
    re.MULTILINE,
)
_LABEL = re.compile(r'\b(instance_type|zone|capacity_type|version)="([^"]{0,253})"')
_LARGEST = 2**50
HEADER = "# HELP karpenter_ Only the families that Whyscale uses are kept.\n"


class KarpenterMetrics(Struct, frozen=True):
    version: str = ""
    cpus: dict[str, int] = {}
    """By instance type; likewise `memory`, in bytes and as the cloud advertises it."""
    memory: dict[str, int] = {}
    available: dict[OfferingKey, bool] = {}
    """False also where the type is not sold, or no node class has a subnet."""
    prices: dict[OfferingKey, float] = {}
    is_too_long: bool = False


def read_karpenter_metrics(text: str) -> KarpenterMetrics:
    if len(text) > LONGEST_METRICS:
        return KarpenterMetrics(is_too_long=True)
    found, version = KarpenterMetrics(), ""
    for sample in _SAMPLE.finditer(text):
        labels, value = dict(_LABEL.findall(sample[3])), _number(sample[4])
        name = labels.get("instance_type")
        if sample[2]:
            version = labels.get("version", "")
        if not name or value is None:
            continue
        key = OfferingKey(name, labels.get("zone", ""), labels.get("capacity_type", ""))
        match sample[1]:
            case "offering_available":
                found.available[key] = value > 0
            # An offering without a price shows as 0.
            case "offering_price_estimate" if value:
                found.prices[key] = value
            case "cpu_cores" if value:
                found.cpus[name] = int(value)
            case "memory_bytes" if value:
                found.memory[name] = int(value)
    return replace(found, version=version)


def metrics_in_use(text: str | None) -> str | None:
    """For a frame, a capture or a snapshot. The histograms that this drops run to megabytes."""
    samples = "".join(f"{sample[0]}\n" for sample in _SAMPLE.finditer(text or ""))
    return HEADER + samples if samples else None


def _number(text: str) -> float | None:
    value = parse_number(text)
    return value if value is not None and 0 <= value < _LARGEST else None
