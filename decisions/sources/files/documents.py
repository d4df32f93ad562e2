"""JSON documents, recognised by their keys."""

import re
from collections.abc import Mapping

import msgspec
from msgspec import Raw

from decisions.cluster.cloud import CloudState, ManagedGroup
from decisions.cluster.decode import Json, decode_as
from decisions.cluster.errors import InputError
from decisions.sources.files import limits
from decisions.sources.files.collector import Collector, FrameNotes
from decisions.sources.files.content import Content, release

_OBJECT_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=\{)")
_CLOUD_KEYS = frozenset(CloudState.__struct_encode_fields__)
_BATCH = 2000


class _Listing(msgspec.Struct):
    kind: str = ""
    items: list[Raw] | None = None


def read_json(content: Content, collector: Collector) -> bool:
    """False when the content is not one JSON document of a known kind."""
    start = _OBJECT_START.match(content)
    if start is None:
        return False
    document = memoryview(content)[start.end() :]
    try:
        listing = msgspec.json.decode(document, type=_Listing)
        if listing.items is not None:
            _read_items(listing.items, listing.kind.removesuffix("List"), collector, content)
            return True
        return _read_keyed(bytes(document), collector)
    except msgspec.DecodeError:
        return False
    except RecursionError as error:
        raise limits.too_deep() from error


def _read_items(items: list[Raw], kind: str, collector: Collector, content: Content) -> None:
    collector.listings += 1
    if kind:
        collector.listed.add(kind)
    for start in range(0, len(items), _BATCH):
        release(content)
        collector.progress(f"Reading objects: {start:,} of {len(items):,}")
        for item in items[start : start + _BATCH]:
            collector.add_object(item, kind)
    release(content)


def _read_keyed(document: Json, collector: Collector) -> bool:
    keys: Mapping[str, Raw] = msgspec.json.decode(document, type=dict[str, Raw])
    try:
        if "kind" in keys:
            collector.add_object(document)
        elif not _CLOUD_KEYS.isdisjoint(keys):
            collector.cloud = collector.cloud.merged(decode_as(CloudState, document))
        elif "nodegroup" in keys:
            managed = decode_as(ManagedGroup, keys["nodegroup"])
            collector.cloud = collector.cloud.merged(CloudState(managed_groups=(managed,)))
        elif "listed" in keys:
            collector.add_notes(decode_as(FrameNotes, document))
        else:
            return False
    except msgspec.ValidationError as error:
        raise InputError(f"it is malformed: {error}") from error
    return True
