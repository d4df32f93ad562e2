"""Records nodes, why they stay, and zones."""

from collections.abc import Sequence
from datetime import timedelta

from decisions.diagnosis.analysis import Analysis, NodeReport
from decisions.models import BlockerTotal, NodeLife, NodeStay, WorkloadSpread, ZoneSize
from decisions.services.record.groups import GroupIds
from decisions.services.record.peaks import ZONE_PEAKS, record_peaks
from decisions.services.record.recording import Recording
from decisions.services.record.rows import IntervalTable, as_name, fields_of

_FIVE_MINUTES = timedelta(minutes=5)
_IDLE = ("idle_cpu", "idle_memory")
_LIVES = IntervalTable(NodeLife, key=("name", "created"))
_STAYS = IntervalTable(
    NodeStay, key=("node_id",), exact=("cause", "ready"), drifting=("pod", "hourly", *_IDLE), settle=timedelta(hours=1)
)
_BLOCKERS = IntervalTable(BlockerTotal, key=("cause",), exact=("nodes",), drifting=_IDLE, settle=_FIVE_MINUTES)
_ZONES = IntervalTable(
    ZoneSize,
    key=("name",),
    exact=("nodes", "cpu", "memory", "pending_pods"),
    drifting=("requested_cpu", "requested_memory"),
    settle=_FIVE_MINUTES,
)
_SPREADS = IntervalTable(WorkloadSpread, key=("namespace", "kind", "name"), exact=("pods", "skew", "max_skew"))


def record_nodes(recording: Recording, nodes: Sequence[NodeReport], groups: GroupIds, currency: str | None) -> None:
    if not recording.listed("Node"):
        return
    stored = _LIVES.open_rows(recording)
    lives = []
    for node in nodes:
        life = fields_of(node, "name", "created", "zone", "instance_type", "capacity_type", "cpu", "memory")
        known = stored.get((as_name(node.name), node.created), {})
        lives.append(life | {"group_id": groups.find(node.group) or known.get("group_id")})
    ids = _LIVES.write(recording, lives, stored=stored).ids
    stays = (
        fields_of(node, "certainty", "ready", "pod", "summary", "fix", "hourly", "price_source", *_IDLE)
        | {"node_id": ids[as_name(node.name), node.created], "cause": node.stays}
        | {"currency": None if node.hourly is None else currency}
        for node in nodes
    )
    if recording.listed("Pod"):
        _STAYS.write(recording, stays)
    else:
        present = set(ids.values())
        _STAYS.write(recording, (), ends=lambda old: old["node_id"] not in present)


def record_totals(recording: Recording, analysis: Analysis) -> None:
    if recording.listed("Node", "Pod"):
        for series, items in (
            (_BLOCKERS, analysis.blockers),
            (_ZONES, analysis.zones),
            (_SPREADS, analysis.workload_zones),
        ):
            series.write(recording, (fields_of(item, *series.key, *series.exact, *series.drifting) for item in items))
        record_peaks(
            recording, ZONE_PEAKS, (fields_of(zone, "name", "nodes", "pending_pods") for zone in analysis.zones)
        )
