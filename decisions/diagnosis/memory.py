"""What earlier frames taught. It is stored between collections, so every field has a default."""

from datetime import datetime

from msgspec import Struct

from decisions.autoscaler.testimony import Testimony
from decisions.diagnosis.scale_ups.history import History
from decisions.estimator.template_source import LastNode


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
