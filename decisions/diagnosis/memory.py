"""What earlier frames taught. It is stored between collections, so every field has a default."""

from datetime import datetime

from msgspec import Struct

from decisions.cluster_autoscaler.messages.history import Testimony
from decisions.cluster_autoscaler.simulator.template_source import LastNode
from decisions.diagnosis.scale_ups.history import History


class Memory(Struct, frozen=True, kw_only=True):
    testimony: Testimony = Testimony()
    last_nodes: dict[str, LastNode] = {}
    """By group."""
    doubts: dict[str, datetime] = {}
    """Since when each workload has been in a state that is normal for a moment and a fault if it lasts."""
    unneeded_since: dict[str, datetime] = {}
    """By node. Unlike the autoscaler's own timers, these outlast its restarts."""
    scaling: History = History()
    raised: tuple[tuple[str, str], ...] = ()
    """The cause and subject of each finding on a group or a scale-up."""
