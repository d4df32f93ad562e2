"""What-if, against the snapshot that a cluster's last collection or import left."""

from datetime import datetime

from decisions.cluster.errors import InputError
from decisions.diagnosis.whatif import Changes, Forecast, what_if
from decisions.models import Checkpoint, Cluster
from decisions.queries.reports import declared_prices
from decisions.sources.live import frame_from_snapshot


def snapshot_time(cluster: Cluster) -> datetime | None:
    """None if there is no snapshot."""
    return Checkpoint.objects.filter(cluster=cluster).exclude(snapshot=b"").values_list("at", flat=True).first()


def forecast_for(cluster: Cluster, changes: Changes) -> Forecast:
    checkpoint = Checkpoint.objects.filter(cluster=cluster).first()
    if checkpoint is None or not checkpoint.snapshot:
        if not cluster.is_live:
            raise InputError(f"{cluster.name} has no snapshot. What-if needs one that lists the pods and nodes.")
        raise InputError(f"{cluster.name} has no snapshot yet. What-if works once a collection has succeeded.")
    frame = frame_from_snapshot(bytes(checkpoint.snapshot), bytes(checkpoint.cursors)).priced(declared_prices)
    return what_if(frame, checkpoint.memory, cluster.options, changes)
