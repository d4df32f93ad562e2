"""Changes to workloads and zones, made to a copy of the cluster's objects."""

from collections.abc import Collection
from itertools import count

from msgspec.structs import replace

from decisions.cluster.controllers import Controller, ControllerSpec
from decisions.cluster.errors import InputError
from decisions.cluster.karpenter import NodeClaim, NodeClass, NodePool
from decisions.cluster.manifests import CompositeWorkload, Remark, Weight
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.quantity import Resources
from decisions.cluster.scalers import ReplicaScaler, by_target
from decisions.cluster.state import ClusterObject, ClusterState
from decisions.cluster.storage import PersistentVolumeClaim
from decisions.cluster.wire import Metadata, Resource
from decisions.diagnosis.whatif.admission import Admission
from decisions.diagnosis.whatif.changes import MOST_PODS, Changes
from decisions.diagnosis.whatif.namespaces import in_namespace
from decisions.diagnosis.whatif.new_objects import (
    first_template,
    pending,
    provisioned,
    stateful_pod,
    unreachable,
    with_requests,
)
from decisions.diagnosis.whatif.workloads import WorkloadKey, Workloads, find_workload, newest
from decisions.diagnosis.words import counted
from decisions.scheduler.filters.claims import class_of

_RUN_ONCE = ("Job", "CronJob", "ScaledJob")


class Rollout:
    """The cluster once the changes have rolled out, with every pod that they start still Pending."""

    def __init__(self, before: Workloads, changes: Changes, replaced: Collection[str] = ()) -> None:
        """The `replaced` nodes are gone, and their pods start again."""
        self._before, self._replaced = before, set(replaced)
        self._pods = dict(before.pods)
        """The lists are those of `before`, so they are replaced and never changed."""
        self._controllers = dict(before.controllers)
        self._applied: list[Resource] = []
        self._templates: dict[WorkloadKey, PodTemplate] = {}
        self._new_claims: list[PersistentVolumeClaim] = []
        self._lost: set[str] = set()
        self._started: dict[WorkloadKey, int] = {}
        self.daemons: dict[WorkloadKey, PodTemplate] = {}
        """Of the DaemonSets that are new or changed, whose pods are not among the objects."""
        manifests, self.remarks = in_namespace(changes.manifests.objects, changes.namespace, before)
        self._admission = Admission(before, manifests, self.remarks)
        self._named = [(item.namespace, item.kind, item.name) for item in manifests if isinstance(item, Controller)]
        scalers = by_target(item for item in manifests if isinstance(item, ReplicaScaler))
        self._scalers = before.cluster.scalers | scalers if scalers else before.cluster.scalers
        for item in manifests:
            self._apply(item)
        for key in scalers:
            self._follow_scaler(key)
        for name, replicas in changes.replicas.items():
            self._scale(
                find_workload(name, changes.namespace, self._pods, self._controllers)
                if isinstance(name, str)
                else name,
                replicas,
            )
        for name, requests in changes.requests.items():
            self._resize(find_workload(name, changes.namespace, self._pods, self._controllers), requests)
        for zone in changes.lost_zones:
            self._lose(zone)
        if replaced and (bare := self._restart(self._replaced)):
            self._assume(f"{counted(bare, 'pod')} with no controller would not be recreated on the new nodes.")

    def cluster(self) -> ClusterState:
        listed = self._before.cluster.listed
        replaced_ids = {self._before.cluster.nodes[name].spec.provider_id for name in self._replaced} - {""}
        others = [
            unreachable(item) if isinstance(item, Node) and item.name in self._lost else item
            for item in (*self._before.others, *self._applied)
            if not (isinstance(item, Controller) and (item.namespace, item.kind, item.name) in self.daemons)
            and not (isinstance(item, Node) and item.name in self._replaced)
            and not (isinstance(item, NodeClaim) and item.status.provider_id in replaced_ids)
        ]
        storage = ClusterState(others if self._new_claims else (), listed)
        claims = [item for claim in self._new_claims for item in provisioned(claim, storage)]
        for claim in claims:
            if isinstance(claim, PersistentVolumeClaim) and not (claim.spec.volume_name or class_of(claim, storage)):
                name = claim.spec.storage_class_name
                wanted = f"the StorageClass {name}" if name else "a default StorageClass"
                self._assume(f"A new volume needs {wanted}, which is missing.")
        return ClusterState([*others, *claims, *(pod for pods in self._pods.values() for pod in pods)], listed)

    def only_added(self) -> list[Pod] | None:
        """The new pods, if the cluster is otherwise as it was. It then need not be built again."""
        if self._applied or self._new_claims or self._lost or self.daemons:
            return None
        added: list[Pod] = []
        for key, started in self._started.items():
            pods, old = self._pods[key], self._before.pods.get(key, [])
            is_known = old or (key in self._before.controllers and key[0] in self._before.cluster.namespace_labels)
            if not is_known or len(pods) - started < len(old) or key[1] == "StatefulSet":
                return None
            added += pods[len(old) :]
        return added

    def pods_added(self) -> dict[WorkloadKey, int]:
        """How many more pods each changed workload has. It may be fewer."""
        return {key: len(self._pods.get(key, ())) - len(self._before.pods.get(key, ())) for key in self._started}

    def _set(self, key: WorkloadKey, pods: list[Pod]) -> None:
        old = set(map(id, self._before.pods.get(key, ())))
        self._pods[key], self._started[key] = pods, sum(id(pod) not in old for pod in pods)

    def _check_room(self, key: WorkloadKey, new_pods: int) -> None:
        if sum(self._started.values()) - self._started.get(key, 0) + new_pods > MOST_PODS:
            raise InputError(f"that is more than {MOST_PODS:,} new pods, the most that what-if places")

    def _assume(self, text: str) -> None:
        self.remarks.append(Remark(Weight.ASSUMED, text))

    def _apply(self, item: ClusterObject) -> None:
        if isinstance(item, Pod):
            key = item.namespace, "Pod", item.name
            self._set(key, [pending(item.name, self._admission.admitted(key, replace(item.pod_template, owner=None)))])
        elif isinstance(item, Controller):
            self._apply_controller(item)
        elif isinstance(item, CompositeWorkload):
            key, pods = (item.namespace, item.kind, item.name), list[Pod]()
            for role, spec in item.roles.items():
                self._check_room(key, len(pods) + (spec.replicas or 0))
                pod_template = self._admitted(key, Controller(item.metadata, item.kind, spec))
                pods += [pending(f"{item.name}-{role}-{number}", pod_template) for number in range(spec.replicas or 0)]
            self._set(key, pods)
        elif isinstance(item, PersistentVolumeClaim):
            self._claim(item)
        elif not isinstance(item, Node | NodePool | NodeClass):
            self._applied.append(item)

    def _admitted(self, key: WorkloadKey, controller: Controller) -> PodTemplate:
        if controller.spec.template.spec.node_name or not controller.spec.template.spec.containers:
            raise InputError(f"{key[1]} {key[2]} needs a pod template with containers and no nodeName")
        return self._admission.admitted(key, first_template(controller))

    def _apply_controller(self, controller: Controller) -> None:
        key = controller.namespace, controller.kind, controller.name
        old, running = self._controllers.get(key), self._pods.get(key, [])
        replicas = self._replicas(key, controller.spec)
        self._controllers[key] = controller
        self._applied.append(controller)
        # An unchanged template restarts no pod.
        if not (running and old and old.spec.template == controller.spec.template) or key[1] in _RUN_ONCE:
            self._templates[key] = self._admitted(key, controller)
            self._set(key, [])
            if key[1] == "DaemonSet":
                self.daemons[key] = self._templates[key]
            elif running and key[1] not in _RUN_ONCE:
                self._assume(f"{key[0]}/{key[2]} is shown once rolled out; a rolling update's surge needs more room.")
        if key[1] != "DaemonSet":
            self._scale(key, replicas)

    def _replicas(self, key: WorkloadKey, spec: ControllerSpec) -> int:
        if key[1] == "Job":
            parallel = 1 if spec.parallelism is None else spec.parallelism
            return min(parallel, parallel if spec.completions is None else spec.completions)
        old, scaler = self._controllers.get(key), self._scalers.get(key)
        now = sum(not pod.deleted for pod in self._pods.get(key, ())) or (old.spec.replicas if old else None)
        written = (1 if now is None else now) if spec.replicas is None else spec.replicas
        # An HPA leaves a workload at zero alone.
        if scaler is None or (written == 0 and scaler.kind != "ScaledObject"):
            return written
        replicas = max(written, now or 0, scaler.least)
        replicas = replicas if scaler.most is None else min(replicas, scaler.most)
        if replicas != written:
            why = "minimum" if replicas == scaler.least else "maximum" if replicas == scaler.most else "present count"
            self._assume(f"{key[2]} is counted with {counted(replicas, 'replica')}, the {why} of its {scaler.kind}.")
        return replicas

    def _follow_scaler(self, key: WorkloadKey) -> None:
        if key in self._started:
            return
        if key[1] in ("DaemonSet", "Pod") or (key not in self._pods and key not in self._controllers):
            scaler = self._scalers[key]
            text = (
                f"{scaler.kind} {scaler.name} scales {key[1]} {key[0]}/{key[2]}, which was not found or cannot scale."
            )
            self.remarks.append(Remark(Weight.DOUBT, text))
        else:
            self._scale(key, self._replicas(key, ControllerSpec()))

    def _scale(self, key: WorkloadKey, replicas: int) -> None:
        if key[1] in ("DaemonSet", "Pod"):
            raise InputError(f"{key[2]} is a {key[1]}, which has no replicas")
        present = self._pods.get(key, [])
        pods = sorted(present, key=lambda pod: not pod.node_name)[:replicas]
        self._check_room(key, replicas - len(pods) + min(self._started.get(key, 0), len(pods)))
        # A running pod shows what admission added, such as sidecars; a StatefulSet's claims come from its manifest.
        if model := newest(present):
            pod_template = model.pod_template
        elif key in self._controllers:
            pod_template = self._templates.get(key) or self._admitted(key, self._controllers[key])
        else:
            raise InputError(f"{key[2]} has no pod or manifest to copy")
        taken = {pod.name for pod in pods}
        # Workloads of two kinds may share a name, and their pods must not.
        shared = key[1] != "StatefulSet" and any(
            one[::2] == key[::2] and one != key for one in (*self._pods, *self._named)
        )
        stem = f"{key[2]}-{key[1].lower()}" if shared else key[2]
        names = (name for number in count() if (name := f"{stem}-{number}") not in taken)
        self._set(key, pods + [self._replica(next(names), pod_template, key) for _ in range(replicas - len(pods))])

    def _replica(self, name: str, pod_template: PodTemplate, key: WorkloadKey) -> Pod:
        if key[1] != "StatefulSet":
            return pending(name, pod_template)
        controller = self._controllers.get(key)
        templates = controller.spec.volume_claim_templates if controller else ()
        for template in templates:
            self._claim(replace(template, metadata=Metadata(f"{template.name}-{name}", key[0])))
        return stateful_pod(name, pod_template, templates)

    def _claim(self, claim: PersistentVolumeClaim) -> None:
        if (claim.namespace, claim.name) not in self._before.cluster.claims:
            self._new_claims.append(claim)

    def _resize(self, key: WorkloadKey, requests: Resources) -> None:
        pods = self._pods.get(key, [])
        if key[1] == "DaemonSet":
            controller = self._controllers.get(key)
            model = self.daemons.get(key) or (controller.new_pod_template() if controller else pods[0].pod_template)
            self.daemons[key] = with_requests(model, requests)
            self._set(key, [])
            return
        self._check_room(key, len(pods))
        resized = {one: with_requests(one, requests) for one in {pod.pod_template for pod in pods}}
        self._set(key, [replace(pending(pod.name, resized[pod.pod_template]), identity=pod.identity) for pod in pods])
        if any(len(pod_template.spec.containers) > 1 for pod_template in resized):
            self._assume(f"The new requests of {key[2]} are those of its largest container; the others keep theirs.")

    def _restart(self, lost: set[str]) -> int:
        """The pods of these nodes. Returns how many have no controller."""
        bare = 0
        for key, pods in self._pods.items():
            if displaced := [pod for pod in pods if pod.node_name in lost]:
                bare += len(displaced) if key[1] == "Pod" else 0
                again = displaced if key[1] not in ("Pod", "DaemonSet") else []
                restarted = [replace(pending(pod.name, pod.pod_template), identity=pod.identity) for pod in again]
                self._set(key, [pod for pod in pods if pod.node_name not in lost] + restarted)
        return bare

    def _lose(self, zone: str) -> None:
        lost = {name for name, node in self._before.cluster.nodes.items() if node.zone == zone}
        self._lost |= lost
        bare = self._restart(lost)
        self._assume(
            f"The nodes in {zone} stay registered and unreachable, as in an outage, so spread "
            "constraints still count that zone."
            + (f" {counted(bare, 'pod')} with no controller would not be recreated." if bare else "")
        )
