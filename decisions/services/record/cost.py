"""Records what the nodes cost, and what could be saved."""

from datetime import timedelta
from hashlib import blake2b

from msgspec import to_builtins
from msgspec.structs import replace

from decisions.diagnosis.cost_figures import Cost
from decisions.models import CostLine
from decisions.services.record.recording import Recording
from decisions.services.record.rows import IntervalTable

_LINES = IntervalTable(CostLine, key=("kind", "key"), drifting=("figures",), settle=timedelta(hours=6))


def record_cost(recording: Recording, cost: Cost) -> None:
    if not recording.listed("Node", "Pod"):
        return
    kinds = CostLine.Kind
    lines = [
        (kinds.TOTAL, cost.currency or "", replace(cost, savings=(), stranded=())),
        *((kinds.SAVING, blake2b(ascii(one.holders).encode(), digest_size=8).hexdigest(), one) for one in cost.savings),
        *((kinds.STRANDED, one.group, one) for one in cost.stranded),
    ]
    # A cluster with no nodes has nothing to record.
    lines = [] if cost == Cost() else lines
    _LINES.write(recording, ({"kind": kind, "key": key, "figures": to_builtins(one)} for kind, key, one in lines))
