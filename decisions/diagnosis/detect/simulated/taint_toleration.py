"""The group's nodes carry a taint that the pod does not tolerate."""

from decisions.cluster.names import GPU
from decisions.cluster.nodes import Taint
from decisions.cluster.podspec import Toleration
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.labels import singles_out
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal, Trial
from decisions.diagnosis.words import listed
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.filters.node_affinity import selector_of
from decisions.scheduler.node_info import allocatable_of
from decisions.scheduler.requests import container_requests


def untolerated_taint(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    taints = [failure.subject for failure in failed.of(Constraint.TAINT) if isinstance(failure.subject, Taint)]
    if not taints:
        return None
    added = tuple(
        Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect) for taint in taints
    )
    tolerant = trial.with_spec(tolerations=trial.spec.tolerations + added)
    which = listed([str(taint) for taint in taints])
    summary = f"The nodes of {trial.group.name} carry the taint {which}, which it does not tolerate."
    fix = Proposal(f"Add a toleration for {which}, if the pod is meant to run on {trial.group.name}.", tolerant)
    return Obstacle(Cause.UNTOLERATED_TAINT, summary, tolerant, (fix,), far_fetched=_is_foreign(trial, taints))


def _is_foreign(trial: Trial, taints: list[Taint]) -> bool:
    """Windows, GPU and system nodes are no home for a pod that shows no wish for them."""
    template = trial.template
    if template.labels.get("kubernetes.io/os") == "windows":
        return selector_of(trial.spec) is None
    asks_for_device = any("/" in name for entry in trial.spec.containers for name in container_requests(entry))
    is_special = allocatable_of(template.node).get(GPU) or any(taint.key == "CriticalAddonsOnly" for taint in taints)
    return bool(is_special) and not asks_for_device and not singles_out(trial)
