"""A claim cannot be used at all, or its volume is where no group reaches."""

from datetime import timedelta
from shlex import join

from decisions.cluster import names
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.labels import in_zone, label_keys, zones_named
from decisions.diagnosis.detect.simulated.multi_zone import zone_suspects
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal, Trial
from decisions.diagnosis.words import listed
from decisions.scheduler.filters.failure import Constraint, Failure

_TIME_TO_PROVISION = timedelta(minutes=1)


def volume_unbound(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(Constraint.CLAIM, Constraint.VOLUME_IN_USE), failed.trial
    if not failures:
        return None
    name, namespace = failures[0].key, trial.pod_template.namespace
    claim = failed.context.cluster.claims.get((namespace, name))
    summary = f"Its {'; its '.join(failure.detail for failure in failures)}. No node can change that."
    if failures[0].rule is Constraint.VOLUME_IN_USE:
        fix = Proposal(f"Stop the other pod that uses {name}, or give each pod a volume of its own.", when="now")
    elif claim is None:
        fix = Proposal(f"Create the claim {name} in {namespace}, or correct its name in the pod's volumes.", when="now")
    else:
        command = join(["kubectl", "-n", namespace, "describe", "pvc", name])
        fix = Proposal(
            f"See why {name} has no volume: its events name the provisioner's error.", None, "check", command
        )
    age = failed.context.age(claim.metadata.creation_timestamp) if claim and failed.context.frame.timed else None
    is_new = age is not None and age < _TIME_TO_PROVISION
    summary += " The claim is under a minute old, so its volume may still come." if is_new else ""
    return Obstacle(Cause.VOLUME_UNBOUND, summary, _without(trial, failures), (fix,), assumed=is_new)


def volume_zone(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(Constraint.VOLUME_TOPOLOGY), failed.trial
    if not failures:
        return None
    name = failures[0].key
    moving = f"Or copy the data of {name} to a volume that a group reaches, by snapshot and restore."
    for zone in zones_named(failures):
        there = trial.in_new_group(in_zone(trial.template, zone, label_keys(failures)))
        if failed.after(there).of(Constraint.VOLUME_TOPOLOGY):
            continue
        reached = sorted({zone for group in failed.context.simulation.groups.values() for zone in group.zones})
        summary = f"Its volume {name} can be used only in {zone}, and no group that it can use adds nodes there."
        summary += f" The groups are in {listed(reached)}." if reached else ""
        fix = Proposal(f"Add a group like {trial.group.name} in {zone}.", there)
        if zone == names.zone_of(trial.template.labels):
            summary = f"Its {failures[0].detail}, although {trial.group.name} is in {zone}."
            fix = Proposal(f"Run the volume's CSI driver on {trial.group.name}, which sets that label.")
        return Obstacle(Cause.VOLUME_ZONE, summary, there, (fix, Proposal(moving)), suspects=zone_suspects(failed))
    summary = f"Its volumes cannot be used on any new node: {'; '.join(failure.detail for failure in failures)}."
    fixes = Proposal("Make room on a node that its volumes reach.", when="now"), Proposal(moving)
    return Obstacle(Cause.VOLUME_ZONE, summary, _without(trial, failures), fixes)


def _without(trial: Trial, failures: list[Failure]) -> Trial:
    claims = {failure.key for failure in failures}
    return trial.with_spec(
        volumes=tuple(
            volume
            for volume in trial.spec.volumes
            if volume.persistent_volume_claim and volume.persistent_volume_claim.claim_name not in claims
        )
    )
