"""Pending pods of one workload that are in the same position, and so share a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from decisions.cluster.pods import Pod, Shape
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context import Scene
from decisions.diagnosis.detect.pending.budget import Effort
from decisions.diagnosis.detect.pending.pod_messages import Word, word_on
from decisions.scheduler.filters.claims import claims_were_read
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.node_info import Host

Grid = Mapping[str, Sequence[Failure]]
"""The failures on each group's template. A group whose template is unknown is absent."""


@dataclass
class Cohort:
    scene: Scene
    pods: list[Pod]
    """They differ at most in which claims they mount."""
    grid: Grid = field(default_factory=dict)
    host: Host | None = None
    """The real or upcoming node that the re-run gives the first of them."""
    vacancy: str | None = None
    """The node that the first of them fits once its terminating pods have ended."""
    blocked: Mapping[str, Cause | None] = field(default_factory=dict)
    """Why each group cannot grow."""
    effort: Effort = field(default_factory=Effort)

    @property
    def shape(self) -> Shape:
        return self.pods[0].shape

    @cached_property
    def workload(self) -> tuple[str, str]:
        return self.scene.cluster.workload_of(self.shape, self.pods[0].name)

    @property
    def key(self) -> str:
        return "/".join((self.shape.namespace, *self.workload))

    @cached_property
    def batches(self) -> list[Batch]:
        return batches_of(self.pods)

    @cached_property
    def word(self) -> Word:
        return word_on(self.pods, self.scene)

    @cached_property
    def since(self) -> datetime | None:
        return min(filter(None, map(pending_since, self.pods)), default=None)

    @cached_property
    def fitting(self) -> list[NodeGroup]:
        """The groups whose template the pods fit, managed or not."""
        return [self.scene.world.groups[name] for name, failures in self.grid.items() if not failures]

    @cached_property
    def not_modelled(self) -> tuple[str, ...]:
        spec, flags = self.shape.spec, self.scene.witness.flags
        claims = [volume for volume in spec.volumes if volume.persistent_volume_claim]
        uses = {
            "resource claims": spec.resource_claims,
            f"the scheduler {spec.scheduler_name}": spec.scheduler_name != "default-scheduler",
            "ephemeral volumes": any(volume.ephemeral for volume in spec.volumes),
            "volume claims that were not read": claims and not claims_were_read(self.scene.cluster),
            "the autoscaler's --scheduler-config-file": flags.text("scheduler-config-file"),
            "numeric tolerations": any(toleration.operator in ("Gt", "Lt") for toleration in spec.tolerations),
        }
        return tuple(name for name, used in uses.items() if used)


def pending_since(pod: Pod) -> datetime | None:
    """A pod that was held by a gate starts to wait when the gate opens."""
    return (pod.is_unschedulable and pod.scheduled and pod.scheduled.last_transition_time) or pod.created or None
