"""Reads a live cluster, and its cloud account, into a Frame."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec import structs

from decisions.cluster.errors import InputError
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.installation import Installation, find_installation
from decisions.cluster_autoscaler.status import find_status
from decisions.diagnosis.frame import Frame, Gap, Source, optional_sources_in
from decisions.karpenter.installation import find_karpenter
from decisions.sources.aws.membership import DiscoveryHints
from decisions.sources.aws.read import read_cloud
from decisions.sources.connection import IN_CLUSTER, Connection, UnreadableClusterError
from decisions.sources.kubernetes.api import Api
from decisions.sources.kubernetes.autoscaler import Settings, read_leader_log, read_metrics, read_settings
from decisions.sources.kubernetes.credentials import current_context
from decisions.sources.kubernetes.karpenter import read_karpenter_lease, read_karpenter_log, read_karpenter_metrics
from decisions.sources.kubernetes.mirror import without_old_claims
from decisions.sources.kubernetes.namespace import are_all_pods_forbidden, read_namespace
from decisions.sources.kubernetes.objects import Identity, Objects, identify, read_objects
from decisions.sources.odd_values import without_odd_values
from decisions.sources.snapshot import Cursors, LogCursor, SnapshotCache, StoredSnapshot, VolatileState, digest, schema
from decisions.sources.table import pack

__all__ = [
    "IN_CLUSTER",
    "Collection",
    "Connection",
    "UnreadableClusterError",
    "collect",
    "current_context",
    "frame_from_snapshot",
    "is_of_another_release",
    "read_live",
    "snapshot_of",
]

# However unlikely a missed change is, it must not last for ever.
_LIST_AGAIN_AFTER = timedelta(hours=6)
_ASK_AGAIN_AFTER = timedelta(minutes=10)
"""For a kind that the cluster lacked or refused, and shows no use of."""
_POLL_AGAIN_AFTER = timedelta(minutes=3)
_TOLERATED_SKEW = timedelta(seconds=30)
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
    is_another_cluster: bool = False
    """The connection led elsewhere at the previous collection, as after a cluster is made again under its name."""


class _Running(NamedTuple):
    cluster_autoscaler: bool
    """It is assumed, unless the cluster shows Karpenter and no sign of it."""
    karpenter: bool


def collect(
    connection: Connection,
    now: datetime,
    cursors: bytes | None = None,
    load_snapshot: Callable[[], bytes | None] = lambda: None,
) -> Collection:
    """`load_snapshot` is called only when this process does not hold the snapshot. Raises UnreadableClusterError."""
    api = Api(connection)
    identity = identify(api)
    at, clock_gaps = _cluster_time(now, api.clock_skew)
    before = Cursors.read(cursors)
    previous = _previous(connection, before, load_snapshot)
    resumes = previous is not None and _can_resume(before, identity, now)
    trusts_absent = resumes and before.asked_at is not None and abs(now - before.asked_at) < _ASK_AGAIN_AFTER
    absent = before.absent if trusts_absent else {}
    tables, versions = previous.tables if previous else {}, before.versions if resumes else {}
    polls = not resumes or before.polled_at is None or abs(now - before.polled_at) >= _POLL_AGAIN_AFTER
    objects = read_objects(api, tables, versions, identity.head, absent, polls)
    objects.tables["NodeClaim"] = without_old_claims(objects.tables["NodeClaim"], at)

    tables_alone = StoredSnapshot(objects.tables, moment=VolatileState(listed=objects.listed))
    settings, running = _read_settings(api, tables_alone.autoscaler(), objects)
    moment = VolatileState(
        at=at,
        listed=objects.listed | settings.listed,
        config_maps=tuple(settings.config_maps),
        leases=tuple(settings.leases),
        server_version=identity.server_version or None,
    )
    cluster = replace(tables_alone, moment=moment).cluster()
    installation = find_installation(cluster)
    frame = Frame(at, cluster, gaps=(*objects.gaps(), *settings.gaps), server_version=moment.server_version)
    log, karpenter_log = before.log, before.karpenter_log
    if running.cluster_autoscaler:
        reading = read_leader_log(api, cluster, installation, log, at)
        metrics, gaps = read_metrics(api, installation) if connection.metrics else (None, [])
        log = reading.cursor
        frame = structs.replace(frame, log=reading.records, metrics=metrics, gaps=(*frame.gaps, *reading.gaps, *gaps))
    if running.karpenter:
        frame, karpenter_log = _with_karpenter(api, frame, connection, karpenter_log, at)
    cloud = read_cloud(connection, cluster.nodes.values(), _clues(cluster, installation, running))
    frame = without_odd_values(
        structs.replace(frame, replies=cloud.cloud, gaps=(*frame.gaps, *cloud.gaps, *clock_gaps))
    )

    catalogue = frame.karpenter_metrics
    snapshot = StoredSnapshot(objects.tables, cloud.cloud, structs.replace(moment, gaps=frame.gaps), catalogue)
    written = None if previous and _holds(previous, snapshot) else snapshot.write()
    after = Cursors(
        schema=schema(),
        snapshot=digest(written) if written else before.snapshot,
        cluster_uid=identity.uid,
        versions=objects.versions,
        listed_at=before.listed_at if resumes else now,
        absent=objects.absent,
        asked_at=before.asked_at if trusts_absent else now,
        polled_at=now if polls else before.polled_at,
        log=log,
        karpenter_log=karpenter_log,
        moment=snapshot.moment,
    )
    _snapshots.put(connection, after.snapshot, snapshot)
    is_another = bool(before.cluster_uid and identity.uid) and before.cluster_uid != identity.uid
    return Collection(frame, frozenset(objects.seen | _others_seen(frame)), pack(after), written, is_another)


def read_live(context: str | None = None, namespace: str | None = None, *, aws_prices: bool = False) -> Frame:
    """Without rights to all pods, reads only `namespace`. Empty is the context's own; None rules this out."""
    connection, now = Connection(context=context, aws_prices=aws_prices), datetime.now(UTC)
    if namespace is not None and are_all_pods_forbidden(api := Api(connection)):
        at, _ = _cluster_time(now, api.clock_skew)
        return read_namespace(api, namespace or api.namespace, at, identify(api).server_version or None)
    return collect(connection, now).frame


def frame_from_snapshot(snapshot: bytes, cursors: bytes | None = None) -> Frame:
    """The cluster and the cloud, with no log. It dates from the last change or, with `cursors`, the last collection."""
    decoded = StoredSnapshot.read(snapshot)
    if decoded is None:
        raise InputError("The cluster's stored snapshot cannot be read. The next collection rebuilds it.")
    latest = Cursors.read(cursors)
    moment = latest.moment if latest.snapshot == digest(snapshot) else decoded.moment
    cluster = replace(decoded, moment=moment).cluster()
    frame = Frame(
        moment.at,
        cluster,
        replies=decoded.cloud,
        gaps=moment.gaps,
        server_version=moment.server_version,
        karpenter_metrics=decoded.catalogue,
        prices=decoded.prices,
    )
    return without_odd_values(frame)


def is_of_another_release(cursors: bytes) -> bool:
    """Its snapshot may lack fields that this one reads, until the next collection."""
    return Cursors.read(cursors).schema not in ("", schema())


def snapshot_of(frame: Frame) -> bytes:
    """For a frame that came from files, so that what-if works on an imported cluster too."""
    return StoredSnapshot.of(frame).write()


def _read_settings(api: Api, own_objects: ClusterState, objects: Objects) -> tuple[Settings, _Running]:
    installation = find_installation(own_objects)
    settings = read_settings(api, installation)
    if not (objects.usage.has_karpenter or objects.usage.class_kinds):
        return settings, _Running(cluster_autoscaler=True, karpenter=False)
    signs = (installation.pods, installation.controller, settings.config_maps, objects.usage.has_autoscaler_events)
    lease = read_karpenter_lease(api, find_karpenter(own_objects))
    return settings + lease if any(signs) else lease, _Running(any(signs), karpenter=True)


def _with_karpenter(
    api: Api, frame: Frame, connection: Connection, cursor: LogCursor, at: datetime
) -> tuple[Frame, LogCursor]:
    installation = find_karpenter(frame.cluster)
    log = read_karpenter_log(api, frame.cluster, installation, cursor, at)
    metrics, gaps = read_karpenter_metrics(api, installation) if connection.metrics else (None, [])
    all_gaps = (*frame.gaps, *log.gaps, *gaps)
    return structs.replace(frame, karpenter_log=log.records, karpenter_metrics=metrics, gaps=all_gaps), log.cursor


def _previous(connection: Connection, cursors: Cursors, load: Callable[[], bytes | None]) -> StoredSnapshot | None:
    if cursors.schema != schema():
        return None
    if cached := _snapshots.get(connection, cursors.snapshot):
        return cached
    data = load()
    return StoredSnapshot.read(data) if data and digest(data) == cursors.snapshot else None


def _holds(old: StoredSnapshot, new: StoredSnapshot) -> bool:
    same_tables = all(old.tables.get(kind) is table for kind, table in new.tables.items())
    return same_tables and (old.cloud, old.catalogue, old.moment.listed) == (
        new.cloud,
        new.catalogue,
        new.moment.listed,
    )


def _can_resume(cursors: Cursors, identity: Identity, now: datetime) -> bool:
    recent = cursors.listed_at is not None and abs(now - cursors.listed_at) < _LIST_AGAIN_AFTER
    return recent and cursors.cluster_uid == identity.uid and not identity.is_behind(cursors.versions)


def _cluster_time(now: datetime, skew: timedelta) -> tuple[datetime, list[Gap]]:
    """Ages are taken against the cluster's own times. By a fast clock, a live autoscaler would look dead."""
    if abs(skew) <= _TOLERATED_SKEW:
        return now, []
    seconds = abs(skew.total_seconds())
    amount = f"{seconds / 60:.0f} minutes" if seconds >= 120 else "over half a minute"
    side = "behind" if skew > timedelta() else "ahead of"
    text = f"This machine's clock is {amount} {side} the API server's, whose time is used. Set both by NTP."
    return now + skew, [Gap(Source.CLUSTER, text)]


def _clues(cluster: ClusterState, installation: Installation, running: _Running) -> DiscoveryHints:
    status, flags = find_status(cluster), installation.flags
    names = frozenset((*(status.groups if status else ()), *flags.named_bounds("nodes")))
    on_aws = [one for one in cluster.node_classes.values() if one.kind != "AKSNodeClass"]
    zones = frozenset(subnet.zone for one in on_aws for subnet in one.status.subnets) if on_aws else None
    return DiscoveryHints(names, tuple(flags.discovery_tags), running.cluster_autoscaler, zones)


def _others_seen(frame: Frame) -> set[Source]:
    troubled = {gap.source for gap in frame.gaps}
    return optional_sources_in(frame) - (troubled & {Source.LOG})
