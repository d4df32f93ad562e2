"""What one collection leaves for the next: a large snapshot, rewritten on change, and small cursors."""

import hashlib
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import chain
from threading import Lock
from typing import Self

import msgspec
from msgspec import Struct

from decisions.cluster.controllers import Controller
from decisions.cluster.decode import RESOURCE_TYPES
from decisions.cluster.pods import Pod
from decisions.cluster.prices import PriceList
from decisions.cluster.settings import ConfigMap, Lease
from decisions.cluster.state import ClusterObject, ClusterState, kind_of
from decisions.diagnosis.frame import Frame, Gap
from decisions.karpenter.metrics import metrics_in_use
from decisions.providers.aws.replies import AwsReplies
from decisions.sources.table import Table, pack, packed_type, unpack

# Raise it when decoding changes what it keeps. A change to the fields themselves is noticed without.
_FORMAT = 1
_MOST_CACHED_OBJECTS = 300_000
_UNREADABLE = (msgspec.MsgspecError, zlib.error, KeyError)


class VolatileState(Struct, frozen=True, kw_only=True):
    """The part of a frame that differs at every collection, even of an idle cluster."""

    at: datetime | None = None
    listed: frozenset[str] = frozenset()
    config_maps: tuple[ConfigMap, ...] = ()
    leases: tuple[Lease, ...] = ()
    gaps: tuple[Gap, ...] = ()
    server_version: str | None = None


class LogPosition(Struct, frozen=True, kw_only=True):
    """The last line read from one pod."""

    stamp: str = ""
    """Its time by the kubelet's clock; empty while the pod has written nothing."""
    digest: str = ""
    repeats: int = 1
    """How many lines so far were the same, down to the time."""
    restarts: int = 0


class LogCursor(Struct, frozen=True, kw_only=True):
    leader: str = ""
    positions: dict[str, LogPosition] = {}
    """By pod UID, as is `leader`."""


class Cursors(Struct, frozen=True, kw_only=True):
    schema: str = ""
    snapshot: str = ""
    """The digest of the snapshot that `versions` belong to."""
    cluster_uid: str = ""
    versions: dict[str, str] = {}
    listed_at: datetime | None = None
    absent: dict[str, int] = {}
    """The optional kinds that the API server lacked or refused, with its status."""
    asked_at: datetime | None = None
    """When all of `absent` were last asked for."""
    polled_at: datetime | None = None
    """When the kinds that churn too much to be watched were last listed."""
    log: LogCursor = LogCursor()
    karpenter_log: LogCursor = LogCursor()
    moment: VolatileState = VolatileState()

    @classmethod
    def read(cls, data: bytes | None) -> Self:
        try:
            return unpack(data, cls) if data else cls()
        except _UNREADABLE:
            return cls()


class _Stored(Struct):
    format: int
    moment: VolatileState
    cloud: bytes
    tables: dict[str, bytes]
    catalogue: bytes = b""
    prices: PriceList | None = None


@dataclass(frozen=True)
class StoredSnapshot:
    tables: dict[str, Table] = field(default_factory=dict)
    """A kind that failed to refresh keeps its table, to catch up from, but is not in `moment.listed`."""
    cloud: AwsReplies = field(default_factory=AwsReplies)
    moment: VolatileState = field(default_factory=VolatileState)
    catalogue: str | None = None
    """Karpenter's metrics of instance types and offerings."""
    prices: PriceList | None = None
    """Those that came with imported files."""

    @classmethod
    def of(cls, frame: Frame) -> Self:
        by_kind: dict[str, list[ClusterObject]] = {}
        for item in frame.cluster.objects():
            if not isinstance(item, ConfigMap | Lease):
                by_kind.setdefault(kind_of(item), []).append(item)
        moment = VolatileState(
            at=frame.at,
            listed=frame.cluster.listed,
            config_maps=tuple(frame.cluster.config_maps),
            leases=tuple(frame.cluster.leases),
            gaps=frame.gaps,
            server_version=frame.server_version,
        )
        tables = {kind: Table.of(items, {}) for kind, items in by_kind.items()}
        return cls(tables, frame.replies, moment, metrics_in_use(frame.karpenter_metrics), frame.prices)

    @classmethod
    def read(cls, data: bytes) -> Self | None:
        try:
            stored = msgspec.msgpack.decode(data, type=_Stored)
            if stored.format > _FORMAT:
                return None
            tables = {kind: Table.unpacked(kind, packed) for kind, packed in stored.tables.items()}
            catalogue = unpack(stored.catalogue, str | None) if stored.catalogue else None
            return cls(tables, unpack(stored.cloud, AwsReplies), stored.moment, catalogue, stored.prices)
        except _UNREADABLE:
            return None

    def write(self) -> bytes:
        tables = {kind: table.packed for kind, table in self.tables.items()}
        stored = _Stored(_FORMAT, self.moment, pack(self.cloud), tables, pack(self.catalogue), self.prices)
        return msgspec.msgpack.encode(stored)

    def cluster(self) -> ClusterState:
        moment = self.moment
        fresh = (table.objects.values() for kind, table in self.tables.items() if kind in moment.listed)
        return ClusterState(chain(*fresh, moment.config_maps, moment.leases), moment.listed)

    def autoscaler(self) -> ClusterState:
        """The autoscalers' pods and controllers alone, which is enough to tell where their other objects are."""
        items = (
            item for kind, table in self.tables.items() if kind in self.moment.listed for item in table.objects.values()
        )
        return ClusterState(item for item in items if isinstance(item, (Pod, Controller)) and item.process)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def schema() -> str:
    """Differs when an upgrade reads a field that older snapshots lack, so that everything is listed again."""
    types = [packed_type(kind) for kind in ("Pod", *RESOURCE_TYPES)]
    return digest(msgspec.json.encode((_FORMAT, msgspec.json.schema_components(types)), order="deterministic"))


class SnapshotCache:
    """Saves fetching and decoding a snapshot again in the process that wrote it. One entry for each cluster."""

    def __init__(self) -> None:
        self._entries: dict[object, tuple[str, StoredSnapshot, int]] = {}
        self._lock = Lock()

    def get(self, cluster: object, wanted: str) -> StoredSnapshot | None:
        entry = self._entries.get(cluster)
        return entry[1] if entry and entry[0] == wanted else None

    def put(self, cluster: object, name: str, snapshot: StoredSnapshot) -> None:
        with self._lock:
            self._entries.pop(cluster, None)
            self._entries[cluster] = (name, snapshot, sum(len(table.objects) for table in snapshot.tables.values()))
            total = sum(size for _, _, size in self._entries.values())
            while total > _MOST_CACHED_OBJECTS and len(self._entries) > 1:
                total -= self._entries.pop(next(iter(self._entries)))[2]
