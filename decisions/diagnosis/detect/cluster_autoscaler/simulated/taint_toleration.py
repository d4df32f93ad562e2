"""The group's nodes carry a taint that the pod does not tolerate."""

from decisions.cluster.names import GPU
from decisions.cluster.nodes import Taint
from decisions.diagnosis.causes.untolerated_taint import UntoleratedTaint
from decisions.diagnosis.detect.cluster_autoscaler.simulated.labels import singles_out
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle, Trial
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.node_info import allocatable_of
from decisions.scheduler.requests import container_requests


def untolerated_taint(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    taints = [failure.subject for failure in failed.of(Constraint.TAINT) if isinstance(failure.subject, Taint)]
    if not taints:
        return None
    found = UntoleratedTaint(on=failed.on, taints=tuple(taints))
    return Obstacle(found, trial.after(found.tolerated), is_unrelated_group=_is_foreign(trial, taints))


def _is_foreign(trial: Trial, taints: list[Taint]) -> bool:
    """Windows, GPU and system nodes are not meant for a pod that neither selects nor needs them."""
    template = trial.template
    if template.labels.get("kubernetes.io/os") == "windows":
        return selector_of(trial.spec) is None
    asks_for_device = any("/" in name for entry in trial.spec.containers for name in container_requests(entry))
    is_special = allocatable_of(template.node).get(GPU) or any(taint.key == "CriticalAddonsOnly" for taint in taints)
    return bool(is_special) and not asks_for_device and not singles_out(trial)
