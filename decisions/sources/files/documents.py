"""JSON documents, recognised by their keys."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw

from decisions.cluster.controllers import CONTROLLER_KINDS
from decisions.cluster.decode import RESOURCE_TYPES, Json, decode_as
from decisions.cluster.errors import InputError
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster.prices import PriceList
from decisions.karpenter.messages import KarpenterMessage, from_record, is_karpenter_log, is_record
from decisions.providers.aws.replies import Activity, AutoScalingGroup, AwsReplies, ManagedGroup
from decisions.sources.files import limits
from decisions.sources.files.collector import Collector, FrameNotes
from decisions.sources.files.content import Content, release
from decisions.sources.files.node_pools import is_node_pools, read_node_pools

Keys = Mapping[str, Raw]

_DOCUMENT_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=[{\[])")
_CLOUD_KEYS = frozenset(AwsReplies.__struct_encode_fields__)
_VISIBILITY_KEYS = frozenset({"decision", "noDecisionStatus", "resultInfo"})
_SHIPPED_KEYS = ("log", "log_s", "textPayload", "message", "@message", "line")
_SHIPPED_LINE = re.compile(r'\.go:\d+\]|^\{"(?:ts|log)":')
_CALLER = re.compile(r"\.go:\d+$")
_BATCH = 2000


class _Listing(msgspec.Struct):
    kind: str = ""
    items: list[Raw] | None = None


class _Host(msgspec.Struct, rename="pascal"):
    node: Raw = Raw(b"{}")
    pods: list[Raw] | None = None


class _Snapshot(msgspec.Struct, rename="pascal"):
    node_list: list[_Host] | None = None
    template_nodes: dict[str, _Host] | None = None
    unscheduled_pods_can_be_scheduled: list[Raw] | None = None
    error: str | None = None


def read_json(content: Content, collector: Collector) -> bool:
    """False when the content is not one JSON document of a known kind."""
    start = _DOCUMENT_START.match(content)
    if start is None:
        return False
    document, log = memoryview(content)[start.end() :], list[str]()
    try:
        known = _read(document, collector, log, content)
    except msgspec.DecodeError as error:
        # A listing that has lost its end has lost objects, and an answer from the rest could be wrong.
        if b'"items"' in bytes(document[:200]) and "trailing characters" not in str(error):
            raise InputError(f"this Kubernetes list is cut short or damaged ({error})") from error
        return False
    if log:
        collector.logs.append(log)
    return known


def read_document(document: bytes, collector: Collector, log: list[str]) -> bool:
    """A document found among other text. Log records in it are added to `log`."""
    try:
        return _read(document, collector, log, document)
    except msgspec.DecodeError:
        return False


def _read(document: bytes | memoryview, collector: Collector, log: list[str], content: Content) -> bool:
    try:
        if bytes(document[:200]).lstrip().startswith(b"["):
            return _read_array(msgspec.json.decode(document, type=list[Raw]), collector, log)
        listing = msgspec.json.decode(document, type=_Listing)
        if listing.items is None:
            return _read_keyed(bytes(document), collector, log)
    except RecursionError as error:
        raise limits.too_deep() from error
    except UnicodeError:
        return False
    _read_items(listing.items, listing.kind.removesuffix("List"), collector, content)
    return bool(listing.items or listing.kind)


def _read_items(items: list[Raw], kind: str, collector: Collector, content: Content) -> None:
    if kind:
        collector.listed.add(kind)
    before = len(collector.objects)
    for start in range(0, len(items), _BATCH):
        release(content)
        collector.progress(f"Reading objects: {start:,} of {len(items):,}")
        collector.add_objects(items[start : start + _BATCH], kind)
    release(content)
    if any(isinstance(item, Pod) for item in collector.objects[before:]):
        collector.listed.add("Pod")


def _read_array(items: list[Raw], collector: Collector, log: list[str]) -> bool:
    objects = [item for item in items if bytes(item).startswith(b"{")]
    return sum(_read_keyed(item, collector, log) for item in objects) > 0


def _read_keyed(document: Json, collector: Collector, log: list[str]) -> bool:
    keys: Keys = msgspec.json.decode(document, type=dict[str, Raw])
    if is_node_pools(keys):
        collector.objects += read_node_pools(msgspec.json.decode(document))
        return True
    if "kind" in keys:
        return _read_manifest(document, collector)
    if "TemplateNodes" in keys or "NodeList" in keys:
        _read_snapshot(msgspec.json.decode(document, type=_Snapshot), collector)
    elif list(keys) == ["prices"]:
        collector.prices = decode_as(PriceList, keys["prices"])
        collector.prices.check()
    elif "listed" in keys:
        collector.add_notes(decode_as(FrameNotes, document))
    elif cloud := _cloud(document, keys):
        collector.clouds.append(cloud)
    elif "events" in keys:
        return _read_array(msgspec.json.decode(keys["events"], type=list[Raw]), collector, log)
    elif record := _karpenter_record(msgspec.json.decode(document)):
        collector.add_karpenter_log([record])
    elif line := _log_line(msgspec.json.decode(document)):
        log.append(line)
    else:
        return False
    return True


def _read_manifest(document: Json, collector: Collector) -> bool:
    """False for one that has lost what a re-run needs. It is then read as a fragment."""
    manifest = msgspec.json.decode(document)
    kind = str(manifest["kind"])
    template = _at(manifest, "spec", "template") if kind in CONTROLLER_KINDS else manifest
    is_cut = (
        not _at(manifest, "metadata", "name")
        or (kind in ("Pod", *CONTROLLER_KINDS) and not _at(template, "spec", "containers"))
        or (kind == "Node" and not _at(manifest, "status", "allocatable"))
    )
    if is_cut or kind not in ("Pod", *RESOURCE_TYPES):
        return kind == "Secret"
    try:
        item = collector.decoder.decode(document)
    except InputError as error:
        collector.faults.append(str(error))
        return False
    if isinstance(item, Pod) and not item.phase and not item.node_name:
        # It was never applied, or its status was left out: nothing says that it is pending.
        collector.partial_objects.specs.append(item)
    elif item is not None:
        collector.objects.append(item)
    return True


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _read_snapshot(snapshot: _Snapshot, collector: Collector) -> None:
    if snapshot.error:
        collector.faults.append(f"the autoscaler's snapshot, which failed with: {snapshot.error}")
    for host in snapshot.node_list or ():
        # The snapshot also holds the nodes that the autoscaler only expects.
        if b'"template-node-for-' not in bytes(host.node):
            collector.add_objects([host.node], "Node")
            collector.add_objects(host.pods or (), "Pod")
    collector.add_objects(snapshot.unscheduled_pods_can_be_scheduled or (), "Pod")
    for group, host in (snapshot.template_nodes or {}).items():
        node, pods = collector.decoded(host.node, "Node"), [collector.decoded(pod, "Pod") for pod in host.pods or ()]
        if isinstance(node, Node):
            collector.templates[group] = node, tuple(pod for pod in pods if isinstance(pod, Pod))


def _cloud(document: Json, keys: Keys) -> AwsReplies | None:
    """A whole answer from AWS, or one item of it, as `--query` gives."""
    if "ActivityId" in keys or "StatusMessage" in keys or {"Cause", "Description"} <= keys.keys():
        return AwsReplies(activities=(decode_as(Activity, document),))
    if "AutoScalingGroupName" in keys:
        return AwsReplies((decode_as(AutoScalingGroup, document),))
    if "nodegroup" in keys:
        return AwsReplies(managed_groups=(decode_as(ManagedGroup, keys["nodegroup"]),))
    return None if _CLOUD_KEYS.isdisjoint(keys) else decode_as(AwsReplies, document)


def _karpenter_record(entry: dict[str, Any]) -> KarpenterMessage | None:
    """As it was written, or in a log shipper's envelope."""
    for inner in (entry, *map(entry.get, (*_SHIPPED_KEYS, "jsonPayload", "log_processed"))):
        keys = msgspec.json.decode(inner) if isinstance(inner, str) and is_karpenter_log(inner) else inner
        if isinstance(keys, dict) and is_record(keys):
            return from_record(keys, msgspec.json.encode(keys).decode())
    return None


def _log_line(entry: dict[str, Any]) -> str | None:
    """A record of the JSON log, a GKE visibility event, or a line in a log shipper's envelope."""
    payload = entry.get("jsonPayload", entry)
    if not isinstance(payload, dict):
        return None
    if isinstance(entry.get("msg"), str) or not _VISIBILITY_KEYS.isdisjoint(payload):
        return msgspec.json.encode(entry).decode()
    if "noScaleUp" in payload or "noScaleDown" in payload:
        return msgspec.json.encode({"noDecisionStatus": payload}).decode()
    line = next((payload[key] for key in _SHIPPED_KEYS if isinstance(payload.get(key), str)), "")
    if line.startswith('{"log":'):
        return _log_line(msgspec.json.decode(line))
    if line and _CALLER.search(str(payload.get("source") or payload.get("caller"))) and not _SHIPPED_LINE.search(line):
        # The shipper has parsed the header into fields. In the JSON log, only an error has no verbosity.
        is_error = str(payload.get("severity") or payload.get("level")).upper().startswith(("E", "F"))
        return msgspec.json.encode({"msg": line} if is_error else {"msg": line, "v": 0}).decode()
    return line.rstrip() if _SHIPPED_LINE.search(line) or "sourceLocation" in entry else None
