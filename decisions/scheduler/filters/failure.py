"""A rejection, as data."""

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from decisions.cluster.nodes import Taint
from decisions.cluster.podspec import SpreadConstraint
from decisions.cluster.selectors import NodeSelector
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import HostPort
from decisions.scheduler.terms import Term


class Constraint(Enum):
    CORDON = auto()
    TAINT = auto()
    SELECTOR = auto()
    PORT = auto()
    RESOURCE = auto()
    SIDECAR = auto()
    CLAIM = auto()
    """The claim can be used on no node."""
    VOLUME_IN_USE = auto()
    VOLUME_LIMIT = auto()
    VOLUME_TOPOLOGY = auto()
    SPREAD_KEY = auto()
    SPREAD_SKEW = auto()
    AFFINITY = auto()
    ANTI_AFFINITY = auto()
    EXISTING_ANTI_AFFINITY = auto()
    DEVICE = auto()
    DEVICE_OBJECT = auto()
    """A resource claim, its template or its DeviceClass does not exist."""
    DEVICE_ELSEWHERE = auto()

    # Enum's own is written in Python, and failures are hashed by the hundred thousand.
    __hash__ = object.__hash__


TOPOLOGY_RULES = (
    Constraint.SPREAD_SKEW,
    Constraint.AFFINITY,
    Constraint.ANTI_AFFINITY,
    Constraint.EXISTING_ANTI_AFFINITY,
)
"""These fail on every node of a domain or on none."""
PASSING_RULES = (Constraint.SPREAD_SKEW, Constraint.AFFINITY)
"""A pod that fails on these may pass on the same node once other pods are placed."""
_KEYED_RULES = (Constraint.RESOURCE, Constraint.SPREAD_KEY, Constraint.SPREAD_SKEW)


class Failure(NamedTuple):
    plugin: str
    rule: Constraint
    detail: str
    key: str = ""
    """The resource, the topology key or the claim."""
    subject: Taint | Term | SpreadConstraint | HostPort | NodeSelector | None = None
    requested: int | None = None
    available: int | None = None

    @property
    def broken_rule(self) -> Hashable:
        """Equal for two failures of the same rule, whatever the node, and whichever claim is behind it."""
        return self.plugin, self.rule, self.key if self.rule in _KEYED_RULES else self.subject


Check = Callable[[NodeInfo], Sequence[Failure]]
