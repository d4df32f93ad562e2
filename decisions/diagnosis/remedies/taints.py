"""The group's nodes carry a taint that the pod does not tolerate."""

from decisions.cluster.nodes import Taint
from decisions.cluster.podspec import Toleration
from decisions.diagnosis.causes import Cause
from decisions.diagnosis.faults.words import listed
from decisions.diagnosis.remedies.step import Obstacles, Proposal, Step
from decisions.estimator.filters.failure import Rule


def untolerated_taint(obstacles: Obstacles) -> Step | None:
    trial = obstacles.trial
    taints = [failure.subject for failure in obstacles.of(Rule.TAINT) if isinstance(failure.subject, Taint)]
    if not taints:
        return None
    added = tuple(
        Toleration(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect) for taint in taints
    )
    tolerant = trial.with_spec(tolerations=trial.spec.tolerations + added)
    which = listed([str(taint) for taint in taints])
    summary = f"The nodes of {trial.group.name} carry the taint {which}, which it does not tolerate."
    fix = Proposal(f"Add a toleration for {which}, if the pod is meant to run on {trial.group.name}.", tolerant)
    return Step(Cause.UNTOLERATED_TAINT, summary, tolerant, (fix,))
