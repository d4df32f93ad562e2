"""Workload controllers and their disruption budgets."""

from decisions.cluster.pods import PodAnnotations, PodTemplate
from decisions.cluster.podspec import PodSpec
from decisions.cluster.process import Process
from decisions.cluster.selectors import LabelSelector
from decisions.cluster.storage import PersistentVolumeClaim
from decisions.cluster.wire import Count, Int32, Owner, Resource, Wire

CONTROLLER_KINDS = ("DaemonSet", "Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "Job")
BUILT_IN_KINDS = ("Pod", "CronJob", *CONTROLLER_KINDS)
ACCEPT_PREFIX = "whyscale/accept-"
"""With a risk's code, it makes the annotation that accepts that risk."""


class TemplateMetadata(Wire, frozen=True):
    labels: dict[str, str] = {}
    annotations: PodAnnotations = PodAnnotations()


class PodTemplateSpec(Wire, frozen=True):
    metadata: TemplateMetadata = TemplateMetadata()
    spec: PodSpec = PodSpec()


class RollingUpdate(Wire, frozen=True):
    max_surge: Int32 | str = "25%"
    max_unavailable: Int32 | str = "25%"


class Strategy(Wire, frozen=True):
    """A Deployment's."""

    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()


class ControllerSpec(Wire, frozen=True):
    replicas: Count | None = None
    parallelism: Count | None = None
    completions: Count | None = None
    template: PodTemplateSpec = PodTemplateSpec()
    volume_claim_templates: tuple[PersistentVolumeClaim, ...] = ()
    strategy: Strategy = Strategy()


class Controller(Resource, frozen=True):
    kind: str = ""
    spec: ControllerSpec = ControllerSpec()
    process: Process | None = None
    """Set on the autoscaler's own controller alone."""

    def new_pod_template(self) -> PodTemplate:
        template = self.spec.template
        owner = Owner(self.kind, self.name, self.metadata.uid, controller=True)
        return PodTemplate(
            self.namespace, template.metadata.labels, template.spec, owner, template.metadata.annotations
        )


class BudgetSpec(Wire, frozen=True):
    selector: LabelSelector | None = None
    min_available: Int32 | str | None = None
    max_unavailable: Int32 | str | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Wire, frozen=True):
    disruptions_allowed: Int32 | None = None
    current_healthy: Count | None = None
    expected_pods: Count | None = None


class PodDisruptionBudget(Resource, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()


def pods_meant(amount: int | str, total: int, *, rounds_up: bool) -> int | None:
    """A count, or a percentage of `total`. None for text that is neither."""
    if isinstance(amount, int):
        return amount
    percent = amount.removesuffix("%")
    if percent == amount or not percent.isdecimal() or len(percent) > 9:
        return None
    return (int(percent) * total + (99 if rounds_up else 0)) // 100
