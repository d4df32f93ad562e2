"""Why a place does not take a pod."""

from enum import Enum, auto
from typing import NamedTuple

from decisions.cluster.nodes import Taint
from decisions.karpenter.catalogue import Types
from decisions.karpenter.requirements import RequirementSet
from decisions.karpenter.simulator.topology import TopologyGroup


class Test(Enum):
    """In Karpenter's order."""

    LIMITS = auto()
    TAINTS = auto()
    HOST_PORTS = auto()
    REQUIREMENTS = auto()
    VOLUMES = auto()
    TOPOLOGY = auto()
    INSTANCE_TYPES = auto()
    MIN_VALUES = auto()


class Refusal(NamedTuple):
    test: Test
    keys: tuple[str, ...] = ()
    """The labels, or for limits the resources."""
    taints: tuple[Taint, ...] = ()
    group: TopologyGroup | None = None
    requirements: RequirementSet | None = None
    """The node's and the pod's together, for the tests of instance types."""
    types: Types = 0
    """Those that were left before the pod."""
