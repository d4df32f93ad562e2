"""Pending pods of one workload that are in the same position, and so share a verdict."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from decisions.cluster.definitions import Definition, definition_of
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.podspec import PodSpec
from decisions.cluster_autoscaler.messages.types import Kind, Message, Reason
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.budget import SimulationBudget
from decisions.diagnosis.context.pod_messages import PodMessages, messages_about
from decisions.diagnosis.wording_context import PodRef, WordingContext
from decisions.scheduler.filters.claims import claims_were_read
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.node_info import NodeInfo

Grid = Mapping[str, Sequence[Failure]]
"""The failures on each group's template. A group whose template is unknown is absent."""


class PodGroup(Struct, dict=True):
    """A PodGroup without a name stands for the pods that a paste does not name."""

    context: AnalysisContext
    namespace: str = ""
    kind: str = "Pod"
    name: str = ""
    pod_names: dict[str, None] = {}
    pods: list[Pod] = []
    """Listed pods differ at most in which claims they mount. A paste may show a pod in part, or not at all."""
    pod_template: PodTemplate = field(default_factory=PodTemplate)
    said: list[Message] = []
    """All that the autoscaler and the scheduler said, oldest first. Filled only for detectors that infer."""
    grid: Grid = {}
    node_info: NodeInfo | None = None
    """The real or upcoming node that the re-run gives the first of them."""
    vacancy: str | None = None
    """The node that the first of them fits once its terminating pods have ended."""
    blocked: Mapping[str, Cause | None] = {}
    """Why each group cannot grow."""
    budget: SimulationBudget = field(default_factory=SimulationBudget)

    @classmethod
    def of(cls, context: AnalysisContext, pods: list[Pod], grid: Grid | None = None) -> Self:
        template, names = pods[0].pod_template, dict.fromkeys(pod.name for pod in pods)
        kind, name = context.cluster.workload_of(template, pods[0].name)
        return cls(context, template.namespace, kind, name, names, pods, template, grid=grid or {})

    @property
    def spec(self) -> PodSpec:
        return self.pod_template.spec

    @property
    def workload(self) -> tuple[str, str]:
        return self.kind, self.name

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.kind}/{self.name}"

    @cached_property
    def definition(self) -> Definition:
        return definition_of(self.context.cluster, self.pod_template)

    @property
    def wording(self) -> WordingContext:
        pod = PodRef(self.namespace, next(iter(self.pod_names), ""), self.kind, self.name, self.definition)
        return replace(self.context.wording, pod=pod)

    def of_kind(self, *kinds: Kind) -> list[Message]:
        return [said for said in self.said if said.kind in kinds]

    def latest(self, *kinds: Kind) -> Message | None:
        return next((said for said in reversed(self.said) if said.kind in kinds), None)

    @property
    def scheduler_reasons(self) -> tuple[Reason, ...]:
        refusal = self.latest(Kind.FAILED_SCHEDULING)
        return refusal.reasons if refusal else ()

    @cached_property
    def batches(self) -> list[Batch]:
        return batches_of(self.pods)

    @cached_property
    def recent(self) -> PodMessages:
        return messages_about(self.pods, self.context)

    @cached_property
    def since(self) -> datetime | None:
        return min(filter(None, map(pending_since, self.pods)), default=None)

    @cached_property
    def fitting(self) -> list[NodeGroup]:
        """The groups whose template the pods fit, managed or not."""
        return [self.context.simulation.groups[name] for name, failures in self.grid.items() if not failures]

    @cached_property
    def provisioning_request(self) -> str:
        """The request that the autoscaler leaves these pods to. Empty when it scales up for the pods themselves."""
        said = self.latest(Kind.CONSUMES_REQUEST) or self.recent.latest(Kind.CONSUMES_REQUEST)
        named = self.pod_template.annotations.provisioning_request
        if said:
            return named or (said.detail or "").rpartition("/")[2].strip(" \"'.")
        flags = self.context.autoscaler.flags
        return "" if flags.known and not flags.enabled("enable-provisioning-requests") else named

    @property
    def _are_devices_counted(self) -> bool:
        context = self.context
        return not context.ignores_resource_claims and context.cluster.devices.needs(self.pod_template).is_exact

    @cached_property
    def not_modelled(self) -> tuple[str, ...]:
        spec, flags = self.pod_template.spec, self.context.autoscaler.flags
        claims = [volume for volume in spec.volumes if volume.persistent_volume_claim]
        uses = {
            "resource claims": spec.resource_claims and not self._are_devices_counted,
            "ProvisioningRequests": self.provisioning_request,
            f"the scheduler {spec.scheduler_name}": spec.scheduler_name != "default-scheduler",
            "ephemeral volumes": any(volume.ephemeral for volume in spec.volumes),
            "volume claims that were not read": claims and not claims_were_read(self.context.cluster),
            "the autoscaler's --scheduler-config-file": flags.text("scheduler-config-file"),
            "numeric tolerations": any(toleration.operator in ("Gt", "Lt") for toleration in spec.tolerations),
        }
        return tuple(name for name, used in uses.items() if used)


def pending_since(pod: Pod) -> datetime | None:
    """A pod that was held by a gate starts to wait when the gate opens."""
    return (pod.is_unschedulable and pod.scheduled and pod.scheduled.last_transition_time) or pod.created or None
