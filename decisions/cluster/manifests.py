"""What a set of manifests holds, and what must be said about the reading of it."""

from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from decisions.cluster.controllers import ControllerSpec
from decisions.cluster.state import ClusterObject
from decisions.cluster.wire import Resource

NO_NAMESPACE = "?"
"""Stands for the namespace of a manifest that names none. No real namespace can have this name."""
ISTIO_INJECT = "sidecar.istio.io/inject"


class Weight(Enum):
    IGNORED = auto()
    ASSUMED = auto()
    DOUBT = auto()
    """Pods may be missing from the answer, or larger than it takes them to be."""


class Remark(NamedTuple):
    weight: Weight
    text: str


class CompositeWorkload(Resource, frozen=True):
    """One object with several pod templates, such as a PyTorchJob."""

    kind: str = ""
    roles: dict[str, ControllerSpec] = {}


class Manifests(Struct, frozen=True):
    objects: tuple[ClusterObject, ...] = ()
    remarks: tuple[Remark, ...] = ()

    def __add__(self, other: "Manifests") -> "Manifests":
        return Manifests(self.objects + other.objects, self.remarks + other.remarks)
