"""Changes to workloads and zones, made to a copy of the cluster's objects."""

from collections.abc import Iterable
from itertools import count

from msgspec.structs import replace

from decisions.cluster.controllers import Controller
from decisions.cluster.errors import InputError
from decisions.cluster.nodes import Node, Taint
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.podspec import ClaimSource, ResourceNeeds, Volume
from decisions.cluster.quantity import Resources, exact_quantities
from decisions.cluster.state import ClusterObject, ClusterState
from decisions.cluster.storage import PersistentVolume, PersistentVolumeClaim
from decisions.cluster.wire import Condition, Metadata, Resource
from decisions.diagnosis.whatif.changes import MOST_PODS, Changes
from decisions.diagnosis.words import counted, listed
from decisions.scheduler.filters.claims import class_of
from decisions.scheduler.requests import container_requests

WorkloadKey = tuple[str, str, str]
"""Namespace, kind and name."""

UNSCHEDULABLE = Condition("PodScheduled", "False", "Unschedulable")
_UNREACHABLE = tuple(Taint("node.kubernetes.io/unreachable", "", effect) for effect in ("NoSchedule", "NoExecute"))
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


class Rollout:
    """The cluster once the changes have rolled out, with every pod that they start still Pending."""

    def __init__(self, cluster: ClusterState, changes: Changes) -> None:
        self._cluster = cluster
        self._others: list[Resource] = [item for item in cluster.objects() if not isinstance(item, Pod)]
        self._pods: dict[WorkloadKey, list[Pod]] = {}
        self._controllers = {(item.namespace, item.kind, item.name): item for item in cluster.controllers.values()}
        self._new_claims: list[PersistentVolumeClaim] = []
        self.daemons: list[PodTemplate] = []
        """Of the DaemonSets that are new or changed, whose pods are not among the objects."""
        self.notes: list[str] = []
        for pod in cluster.pods.values():
            if not pod.is_finished:
                self._pods.setdefault((pod.namespace, *cluster.workload_of(pod.pod_template, pod.name)), []).append(pod)
        for item in changes.manifests:
            self._apply(item)
        for name, replicas in changes.replicas.items():
            self._scale(self._find(name), replicas)
        for name, requests in changes.requests.items():
            self._resize(self._find(name), requests)
        for zone in changes.lost_zones:
            self._lose(zone)

    def cluster(self) -> ClusterState:
        storage = ClusterState(self._others, self._cluster.listed)
        claims = [item for claim in self._new_claims for item in _provisioned(claim, storage)]
        pods = (pod for pods in self._pods.values() for pod in pods)
        return ClusterState([*self._others, *claims, *pods], self._cluster.listed)

    def _find(self, name: str) -> WorkloadKey:
        namespace, _, plain = name.rpartition("/")
        known = {*self._pods, *(key for key, item in self._controllers.items() if not item.metadata.owner_references)}
        matches = sorted(
            key for key in known if key[2] == plain and namespace in ("", key[0], f"{key[0]}/{key[1].lower()}")
        )
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = listed([f"{space}/{kind.lower()}/{plain}" for space, kind, _ in matches])
            raise InputError(f"{name} could be {choices}: name one of them")
        raise InputError(
            f"there is no workload {name}. There are "
            f"{listed(sorted(f'{key[0]}/{key[2]}' for key in known), 8) or 'none'}"
        )

    def _apply(self, item: ClusterObject) -> None:
        if isinstance(item, Pod):
            self._pods[item.namespace, "Pod", item.name] = [_pending(item.name, replace(item.pod_template, owner=None))]
        elif isinstance(item, Controller):
            self._apply_controller(item)
        elif isinstance(item, PersistentVolumeClaim):
            self._claim(item)
        elif not isinstance(item, Node):
            self._others.append(item)

    def _apply_controller(self, controller: Controller) -> None:
        key = controller.namespace, controller.kind, controller.name
        spec, running = controller.spec, self._pods.pop(key, [])
        if spec.template.spec.node_name or not spec.template.spec.containers:
            raise InputError(
                f"{controller.kind} {controller.name} needs a pod template with containers and no nodeName"
            )
        self._controllers[key] = controller
        if controller.kind == "DaemonSet":
            self._replace_daemon(key, controller.new_pod_template())
            return
        self._others.append(controller)
        if controller.kind == "Job":
            parallel = 1 if spec.parallelism is None else spec.parallelism
            replicas = min(parallel, parallel if spec.completions is None else spec.completions)
        else:
            replicas = (len(running) or 1) if spec.replicas is None else spec.replicas
        if running:
            self.notes.append(f"{controller.name} is shown once rolled out; a rolling update's surge needs more room.")
        self._scale(key, replicas)

    def _replace_daemon(self, key: WorkloadKey, pod_template: PodTemplate) -> None:
        self._others = [
            item
            for item in self._others
            if not (isinstance(item, Controller) and (item.namespace, item.kind, item.name) == key)
        ]
        self.daemons = [
            *(
                other
                for other in self.daemons
                if (other.namespace, other.owner) != (pod_template.namespace, pod_template.owner)
            ),
            pod_template,
        ]

    def _scale(self, key: WorkloadKey, replicas: int) -> None:
        if key[1] in ("DaemonSet", "Pod"):
            raise InputError(f"{key[2]} is a {key[1]}, which has no replicas")
        pods = sorted(self._pods.get(key, []), key=lambda pod: not pod.node_name)[:replicas]
        waiting = sum(pod.created is None for others in self._pods.values() for pod in others if not pod.node_name)
        if waiting + replicas - len(pods) > MOST_PODS:
            raise InputError(f"that is more than {MOST_PODS:,} new pods, the most that what-if places")
        controller = self._controllers.get(key)
        newest = max(
            self._pods.get(key, []), key=lambda pod: pod.created.timestamp() if pod.created else 0, default=None
        )
        if newest is None and controller is None:
            raise InputError(f"{key[2]} has no pod or manifest to copy")
        # A running pod shows what admission added, such as sidecars; a StatefulSet's claims come from its manifest.
        pod_template = newest.pod_template if newest else _first_template(self._controllers[key])
        taken = {pod.name for pod in pods}
        names = (name for number in count() if (name := f"{key[2]}-{number}") not in taken)
        pods += [self._replica(next(names), pod_template, key) for _ in range(replicas - len(pods))]
        self._pods[key] = pods

    def _replica(self, name: str, pod_template: PodTemplate, key: WorkloadKey) -> Pod:
        if key[1] != "StatefulSet":
            return _pending(name, pod_template)
        controller = self._controllers.get(key)
        templates = controller.spec.volume_claim_templates if controller else ()
        shared = [
            volume
            for volume in pod_template.spec.volumes
            if not (
                volume.persistent_volume_claim
                and volume.persistent_volume_claim.claim_name.startswith(f"{volume.name}-{key[2]}-")
            )
        ]
        own = [Volume(template.name, ClaimSource(f"{template.name}-{name}")) for template in templates]
        for template in templates:
            self._claim(replace(template, metadata=Metadata(f"{template.name}-{name}", key[0])))
        if own or len(shared) < len(pod_template.spec.volumes):
            pod_template = replace(pod_template, spec=replace(pod_template.spec, volumes=(*shared, *own)))
        return replace(_pending(name, pod_template), identity={"statefulset.kubernetes.io/pod-name": name})

    def _claim(self, claim: PersistentVolumeClaim) -> None:
        if (claim.namespace, claim.name) not in self._cluster.claims:
            self._new_claims.append(claim)

    def _resize(self, key: WorkloadKey, requests: Resources) -> None:
        pods = self._pods.pop(key, [])
        if key[1] == "DaemonSet":
            controller = self._controllers.get(key)
            self._replace_daemon(
                key, _with_requests(controller.new_pod_template() if controller else pods[0].pod_template, requests)
            )
            return
        if len(pods) > MOST_PODS:
            raise InputError(f"that is more than {MOST_PODS:,} new pods, the most that what-if places")
        pod_templates = {
            pod_template: _with_requests(pod_template, requests) for pod_template in {pod.pod_template for pod in pods}
        }
        self._pods[key] = [
            replace(_pending(pod.name, pod_templates[pod.pod_template]), identity=pod.identity) for pod in pods
        ]
        if any(len(pod_template.spec.containers) > 1 for pod_template in pod_templates):
            self.notes.append(
                f"The new requests of {key[2]} are those of its largest container; the others keep theirs."
            )

    def _lose(self, zone: str) -> None:
        lost = {name for name, node in self._cluster.nodes.items() if node.zone == zone}
        self._others = [
            _unreachable(item) if isinstance(item, Node) and item.name in lost else item for item in self._others
        ]
        bare = 0
        for key, pods in self._pods.items():
            displaced = [pod for pod in pods if pod.node_name in lost]
            bare += len(displaced) if key[1] == "Pod" else 0
            again = displaced if key[1] not in ("Pod", "DaemonSet") else []
            self._pods[key] = [pod for pod in pods if pod.node_name not in lost]
            self._pods[key] += [replace(_pending(pod.name, pod.pod_template), identity=pod.identity) for pod in again]
        self.notes.append(
            f"The nodes in {zone} stay registered and unreachable, as in an outage, so spread "
            "constraints still count that zone."
            + (f" {counted(bare, 'pod')} with no controller would not be recreated." if bare else "")
        )


def _pending(name: str, pod_template: PodTemplate) -> Pod:
    return Pod(name, pod_template, uid=f"what-if-{name}", phase="Pending", scheduled=UNSCHEDULABLE)


def _first_template(controller: Controller) -> PodTemplate:
    pod_template = controller.new_pod_template()
    return (
        replace(pod_template, labels=pod_template.labels | {"pod-template-hash": "new"})
        if controller.kind == "Deployment"
        else pod_template
    )


def _with_requests(pod_template: PodTemplate, requests: Resources) -> PodTemplate:
    containers = pod_template.spec.containers
    largest = max(containers, key=lambda container: container_requests(container).get("cpu", 0))
    needs = ResourceNeeds(largest.resources.requests | exact_quantities(requests), largest.resources.limits)
    resized = tuple(
        replace(container, resources=needs) if container is largest else container for container in containers
    )
    return replace(pod_template, spec=replace(pod_template.spec, containers=resized))


def _unreachable(node: Node) -> Node:
    return replace(
        node,
        metadata=replace(node.metadata, creation_timestamp=None),
        spec=replace(node.spec, taints=node.spec.taints + _UNREACHABLE),
        status=replace(node.status, conditions=(Condition("Ready", "Unknown"),)),
    )


def _provisioned(claim: PersistentVolumeClaim, cluster: ClusterState) -> Iterable[Resource]:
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
