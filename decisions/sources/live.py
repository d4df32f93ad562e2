"""Reads a live cluster, and its cloud account, into a Frame."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from decisions.cluster.cloud import CloudState
from decisions.cluster.errors import InputError
from decisions.diagnosis.frame import Frame, Source
from decisions.sources.connection import IN_CLUSTER, Connection, UnreadableClusterError
from decisions.sources.kubernetes.api import Api
from decisions.sources.kubernetes.credentials import current_context
from decisions.sources.kubernetes.objects import identify, read_objects
from decisions.sources.snapshot import Cursors, Moment, Snapshot, SnapshotCache, digest, schema
from decisions.sources.table import pack

__all__ = [
    "IN_CLUSTER",
    "Collection",
    "Connection",
    "UnreadableClusterError",
    "collect",
    "current_context",
    "frame_from_snapshot",
    "read_live",
    "snapshot_of",
]

# However unlikely a missed change is, it must not last for ever.
_LIST_AGAIN_AFTER = timedelta(hours=6)
_snapshots = SnapshotCache()


@dataclass(frozen=True, slots=True)
class Collection:
    """Store `cursors` and `snapshot` in one write, with the records made from `frame`."""

    frame: Frame
    seen: frozenset[Source]
    """The sources that were read, with nothing missed since the previous collection."""
    cursors: bytes
    snapshot: bytes | None
    """None when the stored one still holds."""


def collect(
    connection: Connection,
    now: datetime,
    cursors: bytes | None = None,
    load_snapshot: Callable[[], bytes | None] = lambda: None,
) -> Collection:
    """`load_snapshot` is called only when this process does not hold the snapshot. Raises UnreadableClusterError."""
    api = Api(connection)
    identity = identify(api)
    before = Cursors.read(cursors)
    previous = _previous(connection, before, load_snapshot)
    resumes = (
        previous is not None
        and before.listed_at is not None
        and abs(now - before.listed_at) < _LIST_AGAIN_AFTER
        and before.cluster_uid == identity.uid
        and not identity.is_behind(before.versions)
    )
    objects = read_objects(api, previous.tables if previous else {}, before.versions if resumes else {}, identity.head)
    moment = Moment(
        at=now, listed=objects.listed, gaps=tuple(objects.gaps()), server_version=identity.server_version or None
    )
    snapshot = Snapshot(objects.tables, CloudState(), moment)
    written = None if previous and _holds(previous, snapshot) else snapshot.write()
    after = Cursors(
        schema=schema(),
        snapshot=digest(written) if written else before.snapshot,
        cluster_uid=identity.uid,
        versions=objects.versions,
        listed_at=before.listed_at if resumes else now,
        moment=moment,
    )
    _snapshots.put(connection, after.snapshot, snapshot)
    return Collection(_frame(snapshot), frozenset(objects.seen), pack(after), written)


def read_live(context: str | None = None) -> Frame:
    return collect(Connection(context=context), datetime.now(UTC)).frame


def frame_from_snapshot(snapshot: bytes, cursors: bytes | None = None) -> Frame:
    """The cluster and the cloud, with no log. Its time is the last collection's with `cursors`, else the last change's."""
    decoded = Snapshot.read(snapshot)
    if decoded is None:
        raise InputError("The cluster's stored snapshot cannot be read. The next collection rebuilds it.")
    latest = Cursors.read(cursors)
    return _frame(replace(decoded, moment=latest.moment) if latest.snapshot == digest(snapshot) else decoded)


def snapshot_of(frame: Frame) -> bytes:
    """For a frame that came from files, so that what-if works on an imported cluster too."""
    return Snapshot.of(frame).write()


def _previous(connection: Connection, cursors: Cursors, load: Callable[[], bytes | None]) -> Snapshot | None:
    if cursors.schema != schema():
        return None
    if cached := _snapshots.get(connection, cursors.snapshot):
        return cached
    data = load()
    return Snapshot.read(data) if data and digest(data) == cursors.snapshot else None


def _holds(old: Snapshot, new: Snapshot) -> bool:
    same_tables = all(old.tables.get(kind) is table for kind, table in new.tables.items())
    return same_tables and old.cloud == new.cloud and old.moment.listed == new.moment.listed


def _frame(snapshot: Snapshot) -> Frame:
    moment = snapshot.moment
    return Frame(
        moment.at, snapshot.cluster(), cloud=snapshot.cloud, gaps=moment.gaps, server_version=moment.server_version
    )
