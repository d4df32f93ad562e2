"""Pod specs, nodes and volumes from fragments of manifests. The API's field names give the nesting."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from decisions.cluster.controllers import CONTROLLER_KINDS
from decisions.cluster.nodes import Node, NodeSpec, NodeStatus, Taint
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.podspec import PREFERRED, REQUIRED, PodSpec
from decisions.cluster.storage import PersistentVolume, VolumeAffinity, VolumeSpec
from decisions.cluster.wire import Metadata, Owner
from decisions.sources.files.partial_objects import PartialObjects
from decisions.sources.files.paste.entries import Entry, quantities

Tree = dict[str, Any]

_TEXT, _TEXTS, _MAP, _AMOUNTS = "text", "texts", "map", "amounts"
_REQUIREMENTS = [{"key": _TEXT, "operator": _TEXT, "values": _TEXTS}]
_SELECTOR = {"matchLabels": _MAP, "matchExpressions": _REQUIREMENTS}
_NODE_TERM = {"matchExpressions": _REQUIREMENTS, "matchFields": _REQUIREMENTS}
_NODE_SELECTOR = {"nodeSelectorTerms": [_NODE_TERM]}
_TERM = {"labelSelector": _SELECTOR, "topologyKey": _TEXT, "namespaces": _TEXTS, "namespaceSelector": _SELECTOR}
_POD_AFFINITY = {REQUIRED: [_TERM], PREFERRED: [{"weight": _TEXT, "podAffinityTerm": _TERM}]}
_AFFINITY = {
    "nodeAffinity": {
        REQUIRED: _NODE_SELECTOR,
        PREFERRED: [{"weight": _TEXT, "preference": _NODE_TERM}],
        "required": _NODE_SELECTOR,
    },
    "podAffinity": _POD_AFFINITY,
    "podAntiAffinity": _POD_AFFINITY,
}
_SPREAD = dict.fromkeys(("maxSkew", "topologyKey", "whenUnsatisfiable", "minDomains"), _TEXT)
_SPEC: Tree = {
    "nodeSelector": _MAP,
    "tolerations": [dict.fromkeys(("key", "operator", "value", "effect"), _TEXT)],
    "topologySpreadConstraints": [{**_SPREAD, "labelSelector": _SELECTOR}],
    "schedulingGates": [{"name": _TEXT}],
    **dict.fromkeys(("priority", "priorityClassName", "schedulerName"), _TEXT),
}
_ROOT: Tree = {
    **_SPEC,
    **_AFFINITY,
    **dict.fromkeys(("requests", "limits", "allocatable", "capacity"), _AMOUNTS),
    **dict.fromkeys(("kind", "name", "namespace", "nodeName", "nominatedNodeName", "phase", "providerID"), _TEXT),
    "labels": _MAP,
    "hostPort": _TEXT,
    "taints": [dict.fromkeys(("key", "value", "effect"), _TEXT)],
    "ownerReferences": [{"kind": _TEXT, "name": _TEXT}],
}
_RESOURCE = re.compile(r"cpu|memory|pods|ephemeral-storage|hugepages-\w+|[\w.-]+/[\w.-]+")
# Without indentation, a field of the pod's spec is all that ends a map of labels.
_FIELD = re.compile(r"[a-z]+[A-Z]\w*|containers|volumes|tolerations|affinity|resources|spec|namespace|image")


class _Builder:
    def __init__(self) -> None:
        self.root: Tree = {}
        self.containers: dict[str, list[Tree]] = {"containers": [], "initContainers": []}
        self._container_key = "containers"
        self._open: list[tuple[Any, Any, int]] = []
        """The schema, value and indent of each section that is open, outermost first."""

    def take(self, entry: Entry) -> None:
        if entry.key in self.containers:
            self._container_key = entry.key
        for depth in reversed(range(len(self._open))):
            if self._put(depth, entry):
                return
        if entry.key in ("requests", "limits"):
            containers = self.containers[self._container_key]
            if not containers or entry.key in containers[-1]:
                containers.append({})
            self._set(containers[-1], _AMOUNTS, entry, 0)
        elif entry.key in _ROOT and (entry.key not in self.root or _ROOT[entry.key] != _TEXT):
            self._set(self.root, _ROOT[entry.key], entry, 0)
        elif self._open and (entry.indent < self._open[0][2] or not entry.value):
            self._open.clear()

    def _put(self, depth: int, entry: Entry) -> bool:
        schema, value, indent = self._open[depth]
        if entry.indent < indent:
            return False
        if isinstance(schema, str):
            return self._put_plain(schema, value, entry, is_indented=entry.indent > indent)
        if isinstance(schema, list):
            schema = schema[0]
            if entry.key not in schema:
                return False
            if not value or entry.starts_item or entry.key in value[-1]:
                value.append({})
            value = value[-1]
        if entry.key not in schema or entry.key in value:
            return False
        self._set(value, schema[entry.key], entry, depth + 1)
        return True

    def _put_plain(self, schema: str, value: Any, entry: Entry, is_indented: bool) -> bool:
        if schema == _TEXTS and not entry.key:
            value.append(entry.value)
            return True
        belongs = (
            _RESOURCE.fullmatch(entry.key) if schema == _AMOUNTS else is_indented or not _FIELD.fullmatch(entry.key)
        )
        is_sibling = not is_indented and entry.indent > 0
        if schema != _TEXTS and entry.key and entry.value and belongs and not is_sibling:
            value[entry.key] = entry.value
            return True
        self._open.pop()
        return False

    def _set(self, parent: Tree, schema: Any, entry: Entry, depth: int) -> None:
        del self._open[depth:]
        if schema == _TEXT:
            parent[entry.key] = entry.value
        else:
            parent[entry.key] = [] if schema == _TEXTS or isinstance(schema, list) else {}
            self._open.append((schema, parent[entry.key], entry.indent))


def read_spec_fragment(entries: Sequence[Entry], partial_objects: PartialObjects) -> bool:
    if any(entry.value.startswith("--cloud-provider") or "/cluster-autoscaler:" in entry.value for entry in entries):
        # The autoscaler's own requests must not be taken for the pending pod's.
        return True
    builder = _Builder()
    for entry in entries:
        builder.take(entry)
    root = builder.root
    try:
        if "required" in root.get("nodeAffinity", ()):
            affinity = msgspec.convert(root["nodeAffinity"], VolumeAffinity)
            partial_objects.objects.append(
                PersistentVolume(Metadata(root.get("name", "")), VolumeSpec(node_affinity=affinity))
            )
            return True
        return _add_node(root, partial_objects) or _add_pod(builder, partial_objects)
    except msgspec.ValidationError:
        return False


def _add_node(root: Tree, partial_objects: PartialObjects) -> bool:
    capacity, allocatable = (quantities(root.get(key, {})) for key in ("capacity", "allocatable"))
    labels = root.get("labels", {})
    if not (root.get("kind") == "Node" or capacity or allocatable or "kubernetes.io/hostname" in labels):
        return False
    spec = NodeSpec(root.get("providerID", ""), msgspec.convert(root.get("taints", ()), tuple[Taint, ...]))
    partial_objects.nodes.append(
        Node(Metadata(root.get("name", ""), labels=labels), spec, NodeStatus(capacity, allocatable))
    )
    return True


def _add_pod(builder: _Builder, partial_objects: PartialObjects) -> bool:
    root, kind = builder.root, builder.root.get("kind", "")
    fields = {key: root[key] for key in _SPEC if root.get(key)}
    if affinity := {key: root[key] for key in _AFFINITY if root.get(key)}:
        fields["affinity"] = affinity
    for key, needs in builder.containers.items():
        valid = [{part: quantities(amounts) for part, amounts in need.items()} for need in needs]
        if containers := [{"resources": need} for need in valid if any(need.values())]:
            fields[key] = containers
    if root.get("hostPort"):
        fields.setdefault("containers", []).append({"ports": [{"hostPort": root["hostPort"]}]})
    owners = root.get("ownerReferences") or ([root] if kind in CONTROLLER_KINDS else [])
    if not (fields or owners or kind == "Pod" or root.get("nominatedNodeName")):
        return False
    owner = Owner(owners[0].get("kind", ""), owners[0].get("name", ""), controller=True) if owners else None
    spec = msgspec.convert(fields, PodSpec, strict=False)
    pod_template = PodTemplate(root.get("namespace", ""), root.get("labels", {}), spec, owner)
    name = root.get("name", "") if kind else ""
    node, nominated = root.get("nodeName", ""), root.get("nominatedNodeName", "")
    pod = Pod(name, pod_template, node_name=node, phase=root.get("phase", ""), nominated_node=nominated)
    (partial_objects.pods if pod.phase else partial_objects.specs).append(pod)
    return True
