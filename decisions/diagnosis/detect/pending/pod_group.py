"""Pending pods of one workload that are in the same position, and so share a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.pending.budget import SimulationBudget
from decisions.diagnosis.detect.pending.pod_messages import PodMessages, messages_about
from decisions.scheduler.filters.claims import claims_were_read
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.node_info import NodeInfo

Grid = Mapping[str, Sequence[Failure]]
"""The failures on each group's template. A group whose template is unknown is absent."""


@dataclass
class PodGroup:
    context: AnalysisContext
    pods: list[Pod]
    """They differ at most in which claims they mount."""
    grid: Grid = field(default_factory=dict)
    node_info: NodeInfo | None = None
    """The real or upcoming node that the re-run gives the first of them."""
    vacancy: str | None = None
    """The node that the first of them fits once its terminating pods have ended."""
    blocked: Mapping[str, Cause | None] = field(default_factory=dict)
    """Why each group cannot grow."""
    budget: SimulationBudget = field(default_factory=SimulationBudget)

    @property
    def pod_template(self) -> PodTemplate:
        return self.pods[0].pod_template

    @cached_property
    def workload(self) -> tuple[str, str]:
        return self.context.cluster.workload_of(self.pod_template, self.pods[0].name)

    @property
    def key(self) -> str:
        return "/".join((self.pod_template.namespace, *self.workload))

    @cached_property
    def batches(self) -> list[Batch]:
        return batches_of(self.pods)

    @cached_property
    def word(self) -> PodMessages:
        return messages_about(self.pods, self.context)

    @cached_property
    def since(self) -> datetime | None:
        return min(filter(None, map(pending_since, self.pods)), default=None)

    @cached_property
    def fitting(self) -> list[NodeGroup]:
        """The groups whose template the pods fit, managed or not."""
        return [self.context.simulation.groups[name] for name, failures in self.grid.items() if not failures]

    @cached_property
    def not_modelled(self) -> tuple[str, ...]:
        spec, flags = self.pod_template.spec, self.context.autoscaler.flags
        claims = [volume for volume in spec.volumes if volume.persistent_volume_claim]
        uses = {
            "resource claims": spec.resource_claims,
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
