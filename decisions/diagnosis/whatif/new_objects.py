"""The pods, claims and nodes that a change puts into the copy of a cluster."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from decisions.cluster.controllers import Controller
from decisions.cluster.names import UNREACHABLE_TAINT
from decisions.cluster.nodes import Node, Taint
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.podspec import ClaimSource, ResourceNeeds, Volume
from decisions.cluster.quantity import Resources, exact_quantities
from decisions.cluster.state import ClusterState
from decisions.cluster.storage import PersistentVolume, PersistentVolumeClaim
from decisions.cluster.wire import Condition, Metadata, Resource
from decisions.scheduler.filters.claims import class_of
from decisions.scheduler.requests import container_requests

UNSCHEDULABLE = Condition("PodScheduled", "False", "Unschedulable")
_UNREACHABLE = tuple(Taint(UNREACHABLE_TAINT, "", effect) for effect in ("NoSchedule", "NoExecute"))
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


def stateful_pod(name: str, pod_template: PodTemplate, templates: Sequence[PersistentVolumeClaim]) -> Pod:
    """A StatefulSet's pod, with its own claims in place of those of the pod that it copies."""
    owner = name.rpartition("-")[0]
    shared = [
        volume
        for volume in pod_template.spec.volumes
        if not (
            volume.persistent_volume_claim
            and volume.persistent_volume_claim.claim_name.startswith(f"{volume.name}-{owner}-")
        )
    ]
    own = [Volume(template.name, ClaimSource(f"{template.name}-{name}")) for template in templates]
    if own or len(shared) < len(pod_template.spec.volumes):
        pod_template = replace(pod_template, spec=replace(pod_template.spec, volumes=(*shared, *own)))
    return replace(pending(name, pod_template), identity={"statefulset.kubernetes.io/pod-name": name})


def pending(name: str, pod_template: PodTemplate) -> Pod:
    return Pod(name, pod_template, uid=f"what-if-{name}", phase="Pending", scheduled=UNSCHEDULABLE)


def first_template(controller: Controller) -> PodTemplate:
    pod_template = controller.new_pod_template()
    return (
        replace(pod_template, labels=pod_template.labels | {"pod-template-hash": "new"})
        if controller.kind == "Deployment"
        else pod_template
    )


def with_requests(pod_template: PodTemplate, requests: Resources) -> PodTemplate:
    containers = pod_template.spec.containers
    largest = max(containers, key=lambda container: container_requests(container).get("cpu", 0))
    needs = ResourceNeeds(largest.resources.requests | exact_quantities(requests), largest.resources.limits)
    resized = tuple(
        replace(container, resources=needs) if container is largest else container for container in containers
    )
    return replace(pod_template, spec=replace(pod_template.spec, containers=resized))


def unreachable(node: Node) -> Node:
    return replace(
        node,
        metadata=replace(node.metadata, creation_timestamp=None),
        spec=replace(node.spec, taints=node.spec.taints + _UNREACHABLE),
        status=replace(node.status, conditions=(Condition("Ready", "Unknown"),)),
    )


def provisioned(claim: PersistentVolumeClaim, cluster: ClusterState) -> Iterable[Resource]:
    """The claim as it would be when its pod is scheduled: with the default class, and bound if that binds at once."""
    if claim.spec.storage_class_name is None:
        classes = cluster.storage_classes.values()
        default = next(
            (entry.name for entry in classes if entry.metadata.annotations.get(_DEFAULT_CLASS) == "true"), None
        )
        claim = replace(claim, spec=replace(claim.spec, storage_class_name=default))
    storage_class = class_of(claim, cluster)
    binds_at_once = storage_class.volume_binding_mode == "Immediate" if storage_class else not cluster.storage_classes
    if claim.spec.volume_name or not binds_at_once:
        return [claim]
    volume = PersistentVolume(Metadata(f"what-if-{claim.namespace}-{claim.name}"))
    return [replace(claim, spec=replace(claim.spec, volume_name=volume.name)), volume]
