"""A claim cannot be used at all, or its volume is where no group reaches."""

from msgspec.structs import replace

from decisions.cluster import names
from decisions.diagnosis.causes.volume_unbound import TIME_TO_PROVISION, VolumeUnbound
from decisions.diagnosis.causes.volume_zone import VolumeZone
from decisions.diagnosis.changes.actions import PatchPod
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.detect.cluster_autoscaler.simulated.labels import label_keys, zones_named
from decisions.diagnosis.detect.cluster_autoscaler.simulated.multi_zone import zone_suspects, zones_in_use
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle, Trial
from decisions.scheduler.filters.failure import Constraint, Failure


def volume_unbound(failed: FailedTrial) -> Obstacle | None:
    failures, context = failed.of(Constraint.CLAIM, Constraint.VOLUME_IN_USE), failed.context
    if not failures:
        return None
    found = VolumeUnbound(on=failed.on, claim=failures[0].key, reasons=tuple(failure.detail for failure in failures))
    claim = context.cluster.claims.get((failed.trial.pod_template.namespace, failures[0].key))
    age = context.age(claim.metadata.creation_timestamp) if claim and context.frame.timed else None
    if failures[0].rule is Constraint.VOLUME_IN_USE:
        found = replace(found, state="in-use")
    elif claim is None:
        found = replace(found, state="missing")
    elif age is not None and age < TIME_TO_PROVISION:
        found = replace(found, state="new", certainty=Certainty.POSSIBLE)
    return Obstacle(found, _without(failed.trial, failures))


def volume_zone(failed: FailedTrial) -> Obstacle | None:
    failures, trial = failed.of(Constraint.VOLUME_TOPOLOGY), failed.trial
    if not failures:
        return None
    for zone in zones_named(failures):
        found = VolumeZone(
            on=failed.on,
            suspects=zone_suspects(failed),
            claim=failures[0].key,
            zone=zone,
            zone_keys=tuple(sorted(label_keys(failures).intersection(names.ZONE_KEYS))),
            group_zones=tuple(zones_in_use(failed)),
            lacks_label=zone == names.zone_of(trial.template.labels),
        )
        if not failed.after(there := trial.after(found.in_zone)).of(Constraint.VOLUME_TOPOLOGY):
            return Obstacle(found, there)
    return Obstacle(VolumeZone(on=failed.on, claim=failures[0].key), _without(trial, failures))


def _without(trial: Trial, failures: list[Failure]) -> Trial:
    claims = {failure.key for failure in failures}
    volumes = (
        one
        for one in trial.spec.volumes
        if one.persistent_volume_claim and one.persistent_volume_claim.claim_name not in claims
    )
    return trial.after(PatchPod(trial.spec, replace(trial.spec, volumes=tuple(volumes))))
