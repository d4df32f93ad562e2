"""What a remedy is given, and what it answers."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import structs

from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import PodSpec
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.scale_up import failures_on
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context import AnalysisContext
from decisions.scheduler.filters.failure import Constraint, Failure


@dataclass(frozen=True, slots=True)
class Trial:
    """A pod and a group, with the changes made so far."""

    pod_template: PodTemplate
    group: NodeGroup
    template: NodeTemplate
    siblings: tuple[NodeGroup, ...] = ()
    """Other groups that the changes add."""

    @property
    def spec(self) -> PodSpec:
        return self.pod_template.spec

    @property
    def groups(self) -> tuple[NodeGroup, ...]:
        return replace(self.group, template=self.template), *self.siblings

    def with_spec(self, **fields: object) -> "Trial":
        return replace(self, pod_template=structs.replace(self.pod_template, spec=structs.replace(self.spec, **fields)))

    def with_template(self, template: NodeTemplate) -> "Trial":
        return replace(self, template=template)

    def in_new_group(self, template: NodeTemplate) -> "Trial":
        group = NodeGroup("the new group", target=0, managed=True, real=None)
        return replace(self, group=group, template=template)


@dataclass(frozen=True, slots=True)
class Proposal:
    summary: str
    trial: Trial | None = None
    """The change, to be verified. None when it cannot be modelled."""
    when: Literal["now", "lasting", "check"] = "lasting"
    command: str | None = None


@dataclass(frozen=True, slots=True)
class Obstacle:
    cause: Cause
    summary: str
    trial: Trial
    """With this obstacle gone."""
    proposals: tuple[Proposal, ...]
    shortfall: float = 0
    """The share of a request that does not fit."""
    in_group: bool = False
    """True when the cause lies in the group, so that other workloads may share it."""
    suspects: tuple[Cause, ...] = ()
    assumed: bool = False
    """True when the summary states an assumption that it rests on."""
    far_fetched: bool = False
    """True when the group is plainly not made for the pod, so that any group that is explains it better."""
    is_limit: bool = False
    """True when the pod fits by now, and only the group's growth is in the way."""


@dataclass(frozen=True, slots=True)
class FailedTrial:
    """A trial that fails."""

    context: AnalysisContext
    trial: Trial
    failures: Sequence[Failure]

    def of(self, *rules: Constraint) -> list[Failure]:
        return [failure for failure in self.failures if failure.rule in rules]

    def after(self, trial: Trial) -> "FailedTrial":
        return run_trial(self.context, trial)

    def eased_by(self, trial: Trial) -> bool:
        """Whether the change removes a failure and adds none."""
        return self.after(trial).signature < self.signature

    @property
    def signature(self) -> frozenset[Hashable]:
        return frozenset(failure.broken_rule for failure in self.failures)


def run_trial(context: AnalysisContext, trial: Trial) -> FailedTrial:
    return FailedTrial(
        context,
        trial,
        failures_on(trial.template, [trial.pod_template], context.simulation.snapshot)[trial.pod_template],
    )


Remedy = Callable[[FailedTrial], Obstacle | None]
