"""Keeps one kind up to date: a paged listing once, then a short watch from where the last one ended."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import replace

from decisions.cluster.decode import ObjectDecoder, decode_as
from decisions.cluster.errors import InputError
from decisions.cluster.karpenter import NodeClaim
from decisions.cluster.machines import Machine
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.state import ClusterObject
from decisions.cluster.wire import Wire
from decisions.sources.kubernetes.api import Api, ApiError, ApiStatus
from decisions.sources.kubernetes.kinds import ResourceKind
from decisions.sources.table import Table, key_of

PAGE_SIZE = 500
WATCH_SECONDS = 1
# A watch that ends sooner was cut short, so its silence proves nothing.
SHORTEST_FULL_WATCH_SECONDS = 0.8
# A watch that brought this many changes may have run out of time before it brought them all.
_BACKLOG = 100
_WATCH_ROUNDS = 5
_LISTING_ATTEMPTS = 3
_GONE_CLAIMS_KEPT_FOR = timedelta(minutes=20)
_MOST_GONE_CLAIMS = 200


class _Place(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    next_page: str = field(default="", name="continue")


class Placed(Struct):
    metadata: _Place = _Place()

    @property
    def key(self) -> str:
        return f"{self.metadata.namespace or 'default'}/{self.metadata.name}"


class Page(Struct):
    metadata: _Place
    items: list[Raw] | None


class _Change(Struct):
    type: str
    object: Raw


def refresh(api: Api, kind: ResourceKind, table: Table, version: str | None, head: str) -> tuple[Table, str]:
    """The table now and its resourceVersion. `head` is the cluster's resourceVersion a moment ago, or empty.

    The same table comes back when nothing that we use has changed.
    """
    if version:
        edit = _Edit(kind, table)
        if caught_up := _catch_up(api, edit, version, head):
            return edit.result(), caught_up
    attempts = _LISTING_ATTEMPTS
    while True:
        try:
            return _list(api, kind, table)
        except ApiError as error:
            attempts -= 1
            if error.status != 410 or not attempts:
                raise


def without_old_claims(table: Table, now: datetime) -> Table:
    """Of the NodeClaims that are gone, only the newest stay."""
    gone = sorted(
        (item.last_change or now - _GONE_CLAIMS_KEPT_FOR, key)
        for key, item in table.objects.items()
        if isinstance(item, NodeClaim) and item.is_gone
    )
    old = {key for at, key in gone if now - at >= _GONE_CLAIMS_KEPT_FOR} | {key for _, key in gone[:-_MOST_GONE_CLAIMS]}
    return (
        Table({key: item for key, item in table.objects.items() if key not in old}, table.malformed) if old else table
    )


def is_before(version: str, other: str) -> bool:
    return version.isdecimal() and other.isdecimal() and int(version) < int(other)


class _Edit:
    """Changes to a table, kept apart from it so that a failure half way leaves it whole."""

    def __init__(self, kind: ResourceKind, table: Table) -> None:
        self.kind = kind
        self._table = table
        self._decoder = ObjectDecoder()
        self._shared: dict[PodTemplate, PodTemplate] = {}
        self.changes: dict[str, ClusterObject | None] = {}
        self.malformed = dict(table.malformed)

    def put(self, item: Raw) -> None:
        try:
            decoded = self._decoder.decode(item, self.kind.name)
        except InputError as error:
            key = _placed(item).key
            self.changes[key], self.malformed[key] = None, str(error)[:200]
            return
        if isinstance(decoded, Pod):
            decoded = self._with_shared_template(decoded)
        if decoded is not None:
            key = key_of(decoded)
            self.changes[key] = decoded
            self.malformed.pop(key, None)

    def remove(self, key: str) -> None:
        self.changes[key] = None
        self.malformed.pop(key, None)

    def delete(self, key: str, last_state: Raw) -> None:
        """A Machine or NodeClaim that fails to launch is deleted within seconds, so it is kept for its error."""
        if self.kind.name in ("Machine", "NodeClaim"):
            self.put(last_state)
        last = self.changes.get(key)
        self.remove(key)
        if isinstance(last, Machine) and last.launch_error:
            self._keep_as_owners_last(key, last)
        elif isinstance(last, NodeClaim) and not last.status.is_true("Initialized"):
            self.changes[key] = replace(last, is_gone=True)

    def _keep_as_owners_last(self, key: str, machine: Machine) -> None:
        for other_key, other in (self._table.objects | self.changes).items():
            if not (isinstance(other, Machine) and other.launch_error and other.metadata.deletion_timestamp):
                continue
            if other.metadata.owner_references == machine.metadata.owner_references:
                self.remove(other_key)
        deleted = machine.metadata.deletion_timestamp or machine.metadata.creation_timestamp
        self.changes[key] = replace(machine, metadata=replace(machine.metadata, deletion_timestamp=deleted))

    def result(self) -> Table:
        old = self._table.objects
        changes = {key: item for key, item in self.changes.items() if old.get(key) != item}
        if not changes and self.malformed == self._table.malformed:
            return self._table
        merged = old | changes
        return Table({key: item for key in sorted(merged) if (item := merged[key]) is not None}, self.malformed)

    @cached_property
    def _templates_by_content(self) -> dict[bytes, PodTemplate]:
        pod_templates = {item.pod_template for item in self._table.objects.values() if isinstance(item, Pod)}
        return {msgspec.msgpack.encode(pod_template): pod_template for pod_template in pod_templates}

    def _with_shared_template(self, pod: Pod) -> Pod:
        """Shapes compare by identity, so a new replica must take the shape that the older ones have."""
        pod_template = self._shared.get(pod.pod_template)
        if pod_template is None:
            content = msgspec.msgpack.encode(pod.pod_template)
            pod_template = self._shared[pod.pod_template] = self._templates_by_content.setdefault(
                content, pod.pod_template
            )
        return pod if pod_template is pod.pod_template else replace(pod, pod_template=pod_template)


def _placed(item: Raw) -> Placed:
    try:
        return decode_as(Placed, item)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return Placed()


def _list(api: Api, kind: ResourceKind, table: Table) -> tuple[Table, str]:
    edit = _Edit(kind, table)
    for key in (*table.objects, *table.malformed):
        edit.remove(key)
    query = kind.query | {"limit": PAGE_SIZE}
    while True:
        page = api.get_as(Page, kind.path, query)
        for item in page.items or ():
            edit.put(item)
        if not page.metadata.next_page:
            return edit.result(), page.metadata.resource_version
        query["continue"] = page.metadata.next_page


def _catch_up(api: Api, edit: _Edit, version: str, head: str) -> str | None:
    """None when only a listing can tell: the version is too old, watching is forbidden, or the backlog is too long."""
    for _ in range(_WATCH_ROUNDS):
        started = time.monotonic()
        try:
            version, count = _watch(api, edit, version)
        except ApiError as error:
            if error.status in (403, 410, 504):  # 504 is "too large resource version".
                return None
            raise
        ran_its_time = time.monotonic() - started >= SHORTEST_FULL_WATCH_SECONDS
        if (ran_its_time and count < _BACKLOG) or (count and head and not is_before(version, head)):
            return version
    return None


def _watch(api: Api, edit: _Edit, version: str) -> tuple[str, int]:
    query = {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": version}
    count = 0
    for line in _lines(api.stream(edit.kind.path, edit.kind.query | query | {"timeoutSeconds": WATCH_SECONDS})):
        try:
            change = msgspec.json.decode(line, type=_Change)
            if change.type == "ERROR":
                status = decode_as(ApiStatus, change.object)
                raise ApiError(status.code, status.message[:200])
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise ApiError(410, "a change cannot be read") from error
        placed = _placed(change.object)
        if change.type == "DELETED":
            edit.delete(placed.key, change.object)
        elif change.type != "BOOKMARK":
            edit.put(change.object)
        version = placed.metadata.resource_version or version
        count += 1
    return version, count


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    pending: list[bytes] = []
    for chunk in chunks:
        *whole, rest = chunk.split(b"\n")
        for line in whole:
            yield b"".join((*pending, line))
            pending.clear()
        pending.append(rest)
    if last := b"".join(pending):
        yield last
