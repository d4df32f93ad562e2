"""What the nodes that really come hold against a pod that fits their group's template."""

from decisions.cluster.quantity import describe_amount, format_amount
from decisions.diagnosis.context import Scene
from decisions.diagnosis.detect.simulated.stale_template import is_passing, is_starting_up
from decisions.diagnosis.detect.simulated.trial import Obstacles, Trial, meet
from decisions.scheduler.filters.failure import Failure, Rule


def on_real_nodes(trial: Trial, scene: Scene) -> Obstacles | None:
    """None when nothing is known against them."""
    real = trial.group.real
    return lasting(meet(scene, trial.with_template(real))) if real else None


def in_words(failure: Failure) -> str:
    if failure.rule is Rule.TAINT:
        return f"it does not tolerate the taint {failure.subject}"
    if failure.rule is Rule.SELECTOR:
        return f"they do not match its selector, {failure.subject}"
    if failure.requested is None:
        return failure.detail
    if failure.key == "pods":
        return "no pod slot is left"
    free = format_amount(failure.key, max(failure.available or 0, 0))
    return f"it asks for {describe_amount(failure.key, failure.requested)}, and {free} is free"


def lasting(obstacles: Obstacles) -> Obstacles | None:
    """Those of size and taints that a node keeps. Of a predicted node, no other resource can be trusted."""
    template = obstacles.trial.template
    kept = [
        failure
        for failure in obstacles.of(Rule.RESOURCE, Rule.TAINT)
        if (template.origin != "cloud" or failure.key in ("cpu", "memory") or failure.rule is Rule.TAINT)
        and not is_passing(failure.subject)
        and not is_starting_up(failure, template, obstacles.scene)
    ]
    return Obstacles(obstacles.scene, obstacles.trial, kept) if kept else None
