"""Stores captured frames as a cluster. Frames that it already has are skipped, so importing again doubles nothing."""

from bisect import insort
from collections.abc import Iterable
from datetime import datetime
from math import ceil
from typing import NamedTuple

from django.db import transaction

from decisions.cluster.errors import InputError
from decisions.diagnosis.analyse import analyse
from decisions.diagnosis.frame import Frame, Options
from decisions.models import Checkpoint, Cluster
from decisions.models.clusters import pack
from decisions.queries.reports import declared_prices
from decisions.services.clusters import check_name
from decisions.services.record import record
from decisions.services.record.pasted_times import placed_at
from decisions.services.risk_process import CheckInput
from decisions.services.risks import check_risks
from decisions.sources.files.continuity import identity_after
from decisions.sources.live import frame_from_snapshot, snapshot_of

# Frames further apart than three times this have a gap between them, however regular they are.
_LONGEST_INTERVAL = 300
_SET_BY_AN_IMPORT = ("interval", "autoscaler_version", "group_label", "is_undated")


class Imported(NamedTuple):
    cluster: Cluster
    stored: int
    skipped: int


def import_frames(
    name: str,
    frames: Iterable[Frame],
    options: Options | None = None,
    kind: Cluster.Kind = Cluster.Kind.IMPORTED,
    pasted_at: datetime | None = None,
    with_risks: bool = True,
) -> Imported:
    """`frames` come oldest first. Each is its own transaction, so an interrupted import can be run again.

    A frame with no date is stored at `pasted_at`. The last frame is checked for risks.
    """
    check_name(name)
    cluster = Cluster.objects.filter(name=name).first() or Cluster(name=name, kind=kind, watched=False)
    if cluster.kind != kind:
        raise InputError(f"{name} is a {cluster.kind} cluster. Import under another name.")
    if options is not None:
        cluster.autoscaler_version = options.autoscaler_version or cluster.autoscaler_version
        cluster.group_label = options.group_label or cluster.group_label
    memory = (Checkpoint.objects.defer("snapshot").filter(cluster_id=cluster.pk or 0).first() or Checkpoint()).memory
    spacings = [cluster.interval] if cluster.observed_at != cluster.first_observed_at else []
    stored, skipped, newest = 0, 0, None
    for frame in frames:
        is_undated = frame.at is None or not frame.dated
        at = pasted_at if is_undated else frame.at
        if at is None:
            raise InputError(
                "Nothing in these files has a time with a date, so they cannot be stored. Try `whyscale explain`."
            )
        if cluster.observed_at is not None:
            if at <= cluster.observed_at:
                skipped, newest = skipped + 1, frame if at == cluster.observed_at else newest
                continue
            if not stored:
                _check_same_cluster(cluster, frame)
            insort(spacings, ceil((at - cluster.observed_at).total_seconds()))
            # The lower median: with only two spacings, a gap must not be taken for the usual interval.
            cluster.interval = min(spacings[(len(spacings) - 1) // 2], _LONGEST_INTERVAL)
        analysis, memory = analyse(frame.priced(declared_prices), memory, cluster.options)
        if not frame.timed:
            analysis = placed_at(analysis, frame, at)
        cluster.is_undated = is_undated
        with transaction.atomic():
            cluster.save(update_fields=_SET_BY_AN_IMPORT if cluster.pk else None)
            if record(cluster, analysis, frame):
                columns = {"at": at, "packed_memory": pack(memory), "snapshot": b""}
                Checkpoint.objects.update_or_create(cluster_id=cluster.pk, defaults=columns)
        stored, newest = stored + 1, frame
    if newest is not None and newest.at is not None and cluster.observed_at is not None:
        Checkpoint.objects.filter(cluster=cluster, at=cluster.observed_at).update(snapshot=snapshot_of(newest))
    if newest is not None and with_risks and cluster.risks_checked_at != cluster.observed_at:
        check_risks(cluster, CheckInput.report)
    return Imported(cluster, stored, skipped)


def _check_same_cluster(cluster: Cluster, frame: Frame) -> None:
    if snapshot := Checkpoint.objects.filter(cluster=cluster).values_list("snapshot", flat=True).first():
        identity_after(identity_after(None, frame_from_snapshot(bytes(snapshot))), frame)
