"""Kubernetes JSON to objects, one item at a time, so that one malformed item costs only itself."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Raw
from msgspec.structs import force_setattr, replace

from decisions.cluster.controllers import ACCEPT_PREFIX, CONTROLLER_KINDS, Controller, PodDisruptionBudget
from decisions.cluster.declared import NodeGroupDeclaration
from decisions.cluster.device_index import POD_CLAIM_NAME
from decisions.cluster.devices import DEVICE_TYPES
from decisions.cluster.errors import InputError
from decisions.cluster.events import Event
from decisions.cluster.karpenter import NODE_CLASS_KINDS, NodeClaim, NodeClass, NodePool
from decisions.cluster.machines import MACHINE_TYPES
from decisions.cluster.managers import MANAGER_ANNOTATIONS
from decisions.cluster.names import ANNOTATION_PREFIX, POD_IDENTITY_KEYS
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod, PodAnnotations, PodTemplate, Resize
from decisions.cluster.podspec import NodeAffinity, PodSpec
from decisions.cluster.process import (
    REGION_VARIABLES,
    ContainerStatus,
    Process,
    autoscaler_container,
    karpenter_container,
    karpenter_process,
    without_script,
)
from decisions.cluster.provisioning import ProvisioningRequest
from decisions.cluster.quantity import Quantity, check_quantities
from decisions.cluster.scalers import SCALER_ANNOTATIONS, SCALER_KINDS, ReplicaScaler
from decisions.cluster.settings import ConfigMap, Lease, LimitRange, Namespace, PriorityClass
from decisions.cluster.state import ClusterObject
from decisions.cluster.storage import CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass
from decisions.cluster.wire import Condition, Owner, Resource, Time, Wire, controller_of

_PLAIN_KINDS: tuple[type[Resource], ...] = (
    *(Node, Event, PodDisruptionBudget, Namespace, PriorityClass, ConfigMap, Lease, LimitRange),
    *(PersistentVolumeClaim, PersistentVolume, StorageClass, CSINode),
    *(*DEVICE_TYPES, ProvisioningRequest),
    *(*MACHINE_TYPES, NodeGroupDeclaration),
    *(NodePool, NodeClaim),
)
RESOURCE_TYPES = {kind.__name__: kind for kind in _PLAIN_KINDS} | dict.fromkeys(CONTROLLER_KINDS, Controller)
RESOURCE_TYPES |= dict.fromkeys(NODE_CLASS_KINDS, NodeClass) | dict.fromkeys(SCALER_KINDS, ReplicaScaler)

_OwnContainer = tuple[str, bool]
"""The name of an autoscaler's container, and whether it is Karpenter's."""
# Any other annotation may hold a secret, as last-applied-configuration does.
_KEPT_ANNOTATIONS = (
    *(ANNOTATION_PREFIX, "cluster.x-k8s.io/", "pv.kubernetes.io/"),
    *("volume.kubernetes.io/selected-node", "volume.beta.kubernetes.io/storage-class"),
    "storageclass.kubernetes.io/is-default-class",
    POD_CLAIM_NAME,
    *MANAGER_ANNOTATIONS,
    *SCALER_ANNOTATIONS,
    ACCEPT_PREFIX,
    "karpenter.sh/",
    *("capacity.cluster-autoscaler.kubernetes.io/", "machine.openshift.io/"),
)
_LEADING_KIND = re.compile(rb'\{\s*(?:"apiVersion": ?"[\w./-]*",\s*)?"kind": ?"(\w+)"')
_RESIZING = ("PodResizePending", "PodResizeInProgress")
_EVENT_FIELD_NAMES = {
    "regarding": "involvedObject",
    "note": "message",
    "reportingController": "reportingComponent",
    "deprecatedSource": "source",
    "deprecatedCount": "count",
    "deprecatedFirstTimestamp": "firstTimestamp",
    "deprecatedLastTimestamp": "lastTimestamp",
}

Json = bytes | Raw
_T = TypeVar("_T")


class PodMetadata(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: PodAnnotations = PodAnnotations()
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    owner_references: tuple[Owner, ...] = ()


class PodStatus(Wire, frozen=True):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    nominated_node_name: str = ""


class WirePod(Wire, frozen=True):
    kind: str = ""
    metadata: PodMetadata = PodMetadata()
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class _ResizingPod(Wire, frozen=True):
    status: Resize = Resize()


class _Kind(Wire, frozen=True):
    kind: str = ""


@cache
def _decoder(kind: type) -> Callable[[Json], Any]:
    return msgspec.json.Decoder(kind).decode


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def decode_as(kind: type[_T], item: Json) -> _T:
    """Decodes one struct, reading null as absent. Raises msgspec's errors."""
    try:
        decoded: _T = _decoder(cast("type", kind))(item)
    except msgspec.ValidationError:
        return msgspec.convert(_without_nulls(msgspec.json.decode(item)), kind)
    return decoded


class ObjectDecoder:
    """Pods decoded by one decoder share their equal pod templates. Use one for all the objects of a cluster."""

    def __init__(self) -> None:
        self._pod_templates: dict[bytes, tuple[PodTemplate, _OwnContainer | None]] = {}
        self._conditions: dict[Condition, Condition] = {}
        self._strings: dict[str, str] = {}
        self._fingerprint = msgspec.msgpack.Encoder().encode
        self._decode_pod: Callable[[Json], WirePod] = _decoder(WirePod)
        self._last_kind = "Pod"

    def decode(self, item: Json, kind: str = "") -> ClusterObject | None:
        """None for a kind that is not used. `kind` is for the items of an API listing, which do not name theirs."""
        try:
            # Most items are pods, or name their kind first, so that one pass over the item is enough.
            named = None if kind else _LEADING_KIND.match(item)
            if named and named[1] != b"Pod":
                kind = self._last_kind = str(named[1], "ascii")
                return _resource(kind, item)
            if named or (kind or self._last_kind) == "Pod":
                try:
                    wire = self._decode_pod(item)
                except msgspec.ValidationError:
                    pass
                else:
                    if (wire.kind or kind) == "Pod":
                        return self._pod(wire, item)
            kind = self._last_kind = decode_as(_Kind, item).kind or kind
            return self._pod(decode_as(WirePod, item), item) if kind == "Pod" else _resource(kind, item)
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise InputError(f"malformed {kind or self._last_kind or 'object'}{_name_in(item)}: {error}") from error

    def _pod(self, wire: WirePod, item: Json) -> Pod:
        meta, spec, status = wire.metadata, wire.spec, wire.status
        labels, owners, node = meta.labels, meta.owner_references, spec.node_name
        identity = None
        # The spec is not shared yet, so it can be made the same for every replica in place.
        force_setattr(spec, "node_name", "")
        if spec.volumes:
            force_setattr(spec, "volumes", tuple([volume for volume in spec.volumes if volume.matters]))
        if owners and owners[0].kind != "ReplicaSet":
            if owners[0].kind != "DaemonSet":
                identity = {key: labels.pop(key) for key in POD_IDENTITY_KEYS if key in labels} or None
            elif node and spec.affinity.node_affinity.required:
                force_setattr(spec, "affinity", replace(spec.affinity, node_affinity=NodeAffinity()))
        deleted = meta.deletion_timestamp
        fingerprint = self._fingerprint((meta.namespace, labels, spec, owners, meta.annotations, deleted is None))
        pod_template, autoscaler = self._pod_templates.get(fingerprint) or self._new_pod_template(fingerprint, wire)
        scheduled = None
        for condition in status.conditions:
            if condition.type == "PodScheduled":
                scheduled = self._conditions.setdefault(condition, condition)
            elif condition.type in _RESIZING:
                pod_template = replace(pod_template, resize=_resize(item))
        share = self._strings.setdefault
        return Pod(
            meta.name,
            pod_template,
            meta.uid,
            share(node, node),
            share(status.phase, status.phase),
            meta.creation_timestamp,
            scheduled,
            identity,
            deleted,
            status.nominated_node_name,
            None if autoscaler is None else _process(msgspec.json.decode(item), *autoscaler),
        )

    def _new_pod_template(self, fingerprint: bytes, wire: WirePod) -> tuple[PodTemplate, _OwnContainer | None]:
        meta = wire.metadata
        _check_quantities(wire.spec)
        pod_template = PodTemplate(
            meta.namespace or "default",
            meta.labels,
            wire.spec,
            controller_of(meta.owner_references),
            meta.annotations,
            meta.deletion_timestamp is not None,
        )
        known = self._pod_templates[fingerprint] = (pod_template, _own_container(wire.spec, meta.labels))
        return known


def _resize(item: Json) -> Resize:
    status = decode_as(_ResizingPod, item).status
    for held in status.container_statuses + status.init_container_statuses:
        check_quantities(held.allocated_resources)
        check_quantities(held.resources.requests if held.resources else {})
    return replace(status, conditions=tuple(one for one in status.conditions if one.type in _RESIZING))


def _check_quantities(spec: PodSpec) -> None:
    for container in spec.containers + spec.init_containers:
        check_quantities(container.resources.limits)
        check_quantities(container.resources.requests)
    if spec.resources:
        check_quantities(spec.resources.limits)
        check_quantities(spec.resources.requests)
    if spec.overhead:
        check_quantities(spec.overhead)


def _resource(kind: str, item: Json) -> Resource | None:
    if kind not in RESOURCE_TYPES:
        return None
    resource = decode_as(RESOURCE_TYPES[kind], item)
    for quantities in _quantities_in(resource):
        check_quantities(quantities)
    match resource:
        case Event() if not resource.involved_object.name:
            renamed = {_EVENT_FIELD_NAMES.get(key, key): value for key, value in msgspec.json.decode(item).items()}
            resource = decode_as(Event, msgspec.json.encode(renamed))
        case ConfigMap() if not _is_autoscaler_config(resource):
            return None
        case NodeClass() | ReplicaScaler():
            resource = replace(resource, kind=kind)
        case Controller():
            resource = _controller(kind, resource, item)
    if annotations := resource.metadata.annotations:
        kept = {key: value for key, value in annotations.items() if key.startswith(_KEPT_ANNOTATIONS)}
        resource = replace(resource, metadata=replace(resource.metadata, annotations=kept))
    return resource


def _quantities_in(resource: Resource) -> Sequence[dict[str, Quantity]]:
    match resource:
        case Event() | Controller() | PodDisruptionBudget():
            # Most objects are of these kinds, and each case that is tried costs time.
            return ()
        case Node():
            return resource.status.capacity, resource.status.allocatable
        case PersistentVolume():
            return [resource.spec.capacity]
        case PersistentVolumeClaim():
            return [resource.spec.resources.requests]
        case LimitRange():
            limits = resource.spec.limits
            return [found for one in limits for found in (one.default, one.default_request, one.max, one.min)]
        case NodePool():
            return resource.spec.limits, resource.status.resources
        case NodeClaim():
            return resource.spec.resources.requests, resource.status.capacity, resource.status.allocatable
        case NodeClass(spec=spec):
            sizes = (spec.ephemeral_storage.size, *(one.ebs.volume_size for one in spec.block_device_mappings))
            disks = ({"ephemeral-storage": size} for size in sizes if size is not None)
            return spec.kubelet.kube_reserved, spec.kubelet.system_reserved, spec.kubelet.eviction_amounts, *disks
    return ()


def _is_autoscaler_config(config: ConfigMap) -> bool:
    if config.data.priorities is not None:
        return "priority-expander" in config.name
    status = config.data.status
    return status is not None and "autoscaler" in (config.name + status).lower()


def _controller(kind: str, controller: Controller, item: Json) -> Controller:
    spec = controller.spec.template.spec
    _check_quantities(spec)
    container = _own_container(spec, controller.spec.template.metadata.labels)
    process = _process(msgspec.json.decode(item)["spec"]["template"], *container) if container else None
    return replace(controller, kind=kind, process=process)


def _own_container(spec: PodSpec, labels: dict[str, str]) -> _OwnContainer | None:
    if container := autoscaler_container(spec):
        return container.name, False
    return (container.name, True) if (container := karpenter_container(spec, labels)) else None


def _process(pod: dict[str, Any], name: str, is_karpenter: bool) -> Process:
    container = next(entry for entry in pod["spec"]["containers"] if (entry.get("name") or "") == name)
    statuses = _without_nulls((pod.get("status") or {}).get("containerStatuses") or [])
    status = next((entry for entry in msgspec.convert(statuses, list[ContainerStatus]) if entry.name == name), None)
    process = replace(msgspec.convert(_without_nulls(container), Process), status=status)
    if is_karpenter:
        return karpenter_process(process)
    env = tuple(variable for variable in process.env if variable.name in REGION_VARIABLES)
    return replace(process, command=without_script(process.command + process.args), args=(), env=env)


def _name_in(item: Json) -> str:
    try:
        return f" {msgspec.json.decode(item)['metadata']['name']!r}"
    except (msgspec.MsgspecError, ValueError, LookupError, TypeError, RecursionError):
        return ""


def plain_json(value: object) -> bytes:
    """JSON for `ObjectDecoder.decode`, from an object that was read as YAML or built by hand."""
    return msgspec.json.encode(value, enc_hook=str)
