"""What earlier frames showed. It is stored between collections, so each field has a default and keeps its key."""

from datetime import datetime

from msgspec import Struct, field

from decisions.cluster_autoscaler.messages.history import MessageHistory
from decisions.cluster_autoscaler.simulator.template_source import LastNode
from decisions.diagnosis.memory.launch_history import LaunchHistory
from decisions.diagnosis.memory.scaling_history import ScalingHistory
from decisions.karpenter.departures import DepartureHistory
from decisions.karpenter.messages import KarpenterMessage


class KarpenterMemory(Struct, frozen=True, kw_only=True, omit_defaults=True):
    messages: tuple[KarpenterMessage, ...] = ()
    launches: LaunchHistory = LaunchHistory()
    departures: DepartureHistory = DepartureHistory()
    removable_since: dict[str, datetime] = {}
    """By NodeClaim: since when the re-run finds that nothing but a wait keeps its node."""


class Memory(Struct, frozen=True, kw_only=True):
    history: MessageHistory = field(default=MessageHistory(), name="testimony")
    last_nodes: dict[str, LastNode] = {}
    """By group."""
    timers: dict[str, datetime] = field(default_factory=dict, name="doubts")
    """Since when each workload has been in a state that is normal for a moment and a fault if it lasts."""
    unneeded_since: dict[str, datetime] = {}
    """By node. Unlike the autoscaler's own timers, these outlast its restarts."""
    scaling: ScalingHistory = ScalingHistory()
    raised: tuple[tuple[str, str], ...] = ()
    """The cause and subject of each finding on a group or a scale-up."""
    karpenter: KarpenterMemory = KarpenterMemory()
