"""Pods. What replicas have in common is one shared PodTemplate, so that work is done once for all of them."""

from datetime import datetime

from msgspec import Struct, field

from decisions.cluster.names import ANNOTATION_PREFIX
from decisions.cluster.podspec import PodSpec, ResourceNeeds
from decisions.cluster.process import Process
from decisions.cluster.quantity import Quantity
from decisions.cluster.wire import Condition, Owner, Wire


class PodAnnotations(Wire, frozen=True):
    safe_to_evict: str = field(default="", name=ANNOTATION_PREFIX + "safe-to-evict")
    safe_to_evict_local_volumes: str = field(default="", name=ANNOTATION_PREFIX + "safe-to-evict-local-volumes")
    scale_up_delay: str = field(default="", name=ANNOTATION_PREFIX + "pod-scale-up-delay")
    daemonset_pod: str = field(default="", name=ANNOTATION_PREFIX + "daemonset-pod")
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")
    do_not_disrupt: str = field(default="", name="karpenter.sh/do-not-disrupt")
    consumes: str = field(default="", name="autoscaling.x-k8s.io/consume-provisioning-request")
    consumes_deprecated: str = field(default="", name=ANNOTATION_PREFIX + "consume-provisioning-request")

    @property
    def provisioning_request(self) -> str:
        return self.consumes or self.consumes_deprecated


class HeldResources(Wire, frozen=True):
    """What the kubelet has given to one container."""

    name: str = ""
    allocated_resources: dict[str, Quantity] = {}
    resources: ResourceNeeds | None = None


class Resize(Wire, frozen=True):
    """The status of a pod whose in-place resize is not done."""

    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[HeldResources, ...] = ()
    init_container_statuses: tuple[HeldResources, ...] = ()

    @property
    def is_infeasible(self) -> bool:
        return any(condition.reason == "Infeasible" for condition in self.conditions)


class PodTemplate(Struct, frozen=True, eq=False, gc=False):
    """Compared and hashed by identity. `spec.node_name` is always empty: see `Pod.node_name`."""

    namespace: str = "default"
    labels: dict[str, str] = {}
    spec: PodSpec = PodSpec()
    owner: Owner | None = None
    annotations: PodAnnotations = PodAnnotations()
    terminating: bool = False
    resize: Resize | None = None

    @property
    def is_daemon(self) -> bool:
        return (self.owner is not None and self.owner.kind == "DaemonSet") or self.annotations.daemonset_pod == "true"

    @property
    def is_mirror(self) -> bool:
        return self.annotations.mirror is not None


class Pod(Struct, frozen=True, gc=False):
    name: str
    pod_template: PodTemplate
    uid: str = ""
    node_name: str = ""
    phase: str = ""
    created: datetime | None = None
    scheduled: Condition | None = None
    """The PodScheduled condition."""
    identity: dict[str, str] | None = None
    """Labels that the controller gives to this pod alone, kept out of the pod template."""
    deleted: datetime | None = None
    nominated_node: str = ""
    process: Process | None = None
    """Set on the autoscaler's pods alone."""

    @property
    def namespace(self) -> str:
        return self.pod_template.namespace

    @property
    def key(self) -> str:
        return f"{self.pod_template.namespace}/{self.name}"

    @property
    def is_finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def is_unschedulable(self) -> bool:
        condition = self.scheduled
        if self.node_name or condition is None or self.is_finished:
            return False
        return condition.status == "False" and condition.reason == "Unschedulable"
