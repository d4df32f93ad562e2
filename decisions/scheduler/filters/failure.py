"""A rejection, as data."""

from collections.abc import Callable, Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from decisions.cluster.nodes import Taint
from decisions.cluster.podspec import SpreadConstraint
from decisions.cluster.selectors import NodeSelector
from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import HostPort
from decisions.scheduler.terms import Term


class Rule(Enum):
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


TOPOLOGY_RULES = (Rule.SPREAD_SKEW, Rule.AFFINITY, Rule.ANTI_AFFINITY, Rule.EXISTING_ANTI_AFFINITY)
"""These fail on every node of a domain or on none."""
PASSING_RULES = (Rule.SPREAD_SKEW, Rule.AFFINITY)
"""A pod that fails on these may pass on the same node once other pods are placed."""


class Failure(NamedTuple):
    plugin: str
    rule: Rule
    detail: str
    key: str = ""
    """The resource, the topology key or the claim."""
    subject: Taint | Term | SpreadConstraint | HostPort | NodeSelector | None = None
    requested: int | None = None
    available: int | None = None

    @property
    def broken_rule(self) -> Hashable:
        """Equal for two failures of the same rule, whatever the node, and whichever claim is behind it."""
        is_keyed = self.rule in (Rule.RESOURCE, Rule.SPREAD_KEY, Rule.SPREAD_SKEW)
        return self.plugin, self.rule, self.key if is_keyed else self.subject


Check = Callable[[Host], Sequence[Failure]]
