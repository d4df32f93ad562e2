"""Objects back to Kubernetes JSON. Decoding the result gives the same objects."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from decisions.cluster.controllers import Controller
from decisions.cluster.decode import PodMetadata, PodStatus, WirePod
from decisions.cluster.devices import DEVICE_TYPES
from decisions.cluster.pods import Pod
from decisions.cluster.process import Process
from decisions.cluster.state import ClusterObject, kind_of

_API_VERSIONS = {
    **dict.fromkeys(("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"), "apps/v1"),
    **dict.fromkeys(("StorageClass", "CSINode"), "storage.k8s.io/v1"),
    **{kind.__name__: "resource.k8s.io/v1" for kind in DEVICE_TYPES},
    "ProvisioningRequest": "autoscaling.x-k8s.io/v1",
    **dict.fromkeys(("NodePool", "NodeClaim"), "karpenter.sh/v1"),
    "EC2NodeClass": "karpenter.k8s.aws/v1",
    "AKSNodeClass": "karpenter.azure.com/v1beta1",
    "NodeClass": "eks.amazonaws.com/v1",
    "Job": "batch/v1",
    "HorizontalPodAutoscaler": "autoscaling/v2",
    "ScaledObject": "keda.sh/v1alpha1",
    "Lease": "coordination.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
    "PriorityClass": "scheduling.k8s.io/v1",
}


def to_manifest(item: ClusterObject) -> dict[str, Any]:
    kind = kind_of(item)
    manifest = {"apiVersion": _API_VERSIONS.get(kind, "v1"), "kind": kind}
    body: dict[str, Any] = msgspec.to_builtins(_wire_pod(item) if isinstance(item, Pod) else item)
    if isinstance(item, Pod) and item.pod_template.resize:
        status = body.setdefault("status", {})
        for key, entries in msgspec.to_builtins(item.pod_template.resize).items():
            status[key] = [*status.get(key, ()), *entries]
    if isinstance(item, Pod) and item.process:
        _add_process(body, item.process)
    elif isinstance(item, Controller) and item.process:
        del body["process"]
        _add_process(body["spec"]["template"], item.process)
    return manifest | body


def encode_list(objects: Iterable[ClusterObject]) -> Iterator[bytes]:
    """One `List`, as `kubectl get -o json` prints it, in pieces."""
    yield b'{"apiVersion":"v1","kind":"List","items":['
    for position, item in enumerate(objects):
        yield (b",\n" if position else b"\n") + msgspec.json.encode(to_manifest(item))
    yield b"\n]}\n"


def _wire_pod(pod: Pod) -> WirePod:
    pod_template = pod.pod_template
    return WirePod(
        metadata=PodMetadata(
            pod.name,
            pod_template.namespace,
            pod.uid,
            pod_template.labels | (pod.identity or {}),
            pod_template.annotations,
            pod.created,
            pod.deleted,
            (pod_template.owner,) if pod_template.owner else (),
        ),
        spec=msgspec.structs.replace(pod_template.spec, node_name=pod.node_name),
        status=PodStatus(pod.phase, (pod.scheduled,) if pod.scheduled else (), pod.nominated_node),
    )


def _add_process(pod: dict[str, Any], process: Process) -> None:
    fields = msgspec.to_builtins(msgspec.structs.replace(process, is_karpenter=False))
    if status := fields.pop("status", None):
        pod.setdefault("status", {})["containerStatuses"] = [status]
    for container in pod["spec"]["containers"]:
        if container.get("name", "") == process.name:
            container.update(fields)
