"""Instance types as Karpenter sees them."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from decisions.cluster.quantity import Resources


class Offering(NamedTuple):
    """One instance type in one zone at one capacity type."""

    zone: str
    capacity_type: str
    price: float | None = None
    is_available: bool = True


class InstanceType(Struct, frozen=True):
    name: str
    labels: Mapping[str, str | None]
    """None is a label that the type does not have. A label that is not known is left out, and so rules nothing out."""
    capacity: Resources
    allocatable: Resources
    offerings: tuple[Offering, ...] = ()
