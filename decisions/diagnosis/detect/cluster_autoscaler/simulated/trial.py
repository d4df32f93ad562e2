"""A pod on one group's template, and the changes that are tried on the two."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import PodSpec
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.scale_up import failures_on
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.causes.shared.no_fit import Tested
from decisions.diagnosis.changes.actions import (
    Action,
    AddGroup,
    ChangeNodes,
    Declare,
    ManageGroup,
    PatchPod,
    RaiseMaximum,
)
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.daemonset_pod import daemonset_name
from decisions.diagnosis.detection import Detection
from decisions.scheduler.filters.failure import Constraint, Failure


class Trial(Struct, frozen=True):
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

    def with_template(self, template: NodeTemplate) -> "Trial":
        return replace(self, template=template)

    def after(self, action: Action | None) -> "Trial":
        """With the change made. One that cannot be modelled changes nothing."""
        template = self.template
        match action:
            case PatchPod(_, spec):
                return replace(self, pod_template=replace(self.pod_template, spec=spec))
            case AddGroup():
                template = template.with_labels(action.labels).with_resources(action.resources)
                first, *others = (
                    NodeGroup(f"new-group-{zone}", template.in_zone(zone) if zone else template, target=0, managed=True)
                    for zone in action.zones or ("",)
                )
                return Trial(self.pod_template, first, first.template or template, tuple(others))
            case Declare(_, declaration):
                return self.with_template(template.with_labels(declaration.labels).with_resources(declaration.amounts))
            case ChangeNodes():
                return self.with_template(_changed(template, action))
            case RaiseMaximum(maxima):
                return replace(self, group=replace(self.group, max=maxima.get(self.group.name, self.group.max)))
            case ManageGroup():
                return replace(self, group=replace(self.group, managed=True))
        return self


def _changed(template: NodeTemplate, change: ChangeNodes) -> NodeTemplate:
    node = template.with_labels(change.labels).node
    taints = tuple(taint for taint in node.spec.taints if taint not in change.without_taints)
    spec = replace(node.spec, taints=taints, unschedulable=node.spec.unschedulable and not change.uncordon)
    pods = tuple(pod for pod in template.pods if daemonset_name(pod) not in change.without_daemonsets)
    return replace(template, node=replace(node, spec=spec), pods=pods)


class Obstacle(NamedTuple):
    found: Detection
    trial: Trial
    """With this obstacle gone."""
    shortfall: float = 0
    """The share of a request that does not fit."""
    is_unrelated_group: bool = False
    """True when the group is plainly not made for the pod, so that any group that is explains it better."""
    is_limit: bool = False
    """True when the pod fits by now, and only the group's growth is in the way."""


class FailedTrial(Struct, frozen=True):
    """A trial that fails."""

    context: AnalysisContext
    trial: Trial
    failures: Sequence[Failure]

    @property
    def on(self) -> Tested:
        return Tested((self.trial.group.name,), self.trial.spec)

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


Detector = Callable[[FailedTrial], Obstacle | None]
