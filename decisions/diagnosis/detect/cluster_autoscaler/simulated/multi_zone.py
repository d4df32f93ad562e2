"""A group spans zones, and the autoscaler simulates it in only one."""

from decisions.cluster import names
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.causes.multi_zone_group import MultiZoneGroup
from decisions.diagnosis.changes.actions import AddGroup
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.cluster_autoscaler.simulated.labels import label_keys, zones_named
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle

_UNNAMED_ZONE = "(unnamed)"
"""The label of a trial in some zone that no node is in."""


def multi_zone_group(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    group, here = trial.group, names.zone_of(trial.template.labels)
    if label_keys(failed.failures).isdisjoint(names.ZONE_KEYS):
        return None
    zones = list(group.zones)
    unlisted = group.cloud is None and bool(failed.context.autoscaler.about_group(group.name, Kind.MULTI_ZONE))
    guesses = zones_named(failed.failures) or [*zones_in_use(failed), _UNNAMED_ZONE] if unlisted else []
    for zone in dict.fromkeys([*zones, *guesses]):
        moved = trial.with_template(trial.template.in_zone(zone))
        if zone == here or not failed.eased_by(moved):
            continue
        is_known = zone in zones
        found = MultiZoneGroup(
            on=failed.on,
            certainty=Certainty.LIKELY if is_known or zone == _UNNAMED_ZONE else Certainty.POSSIBLE,
            subject=group.name,
            zones=group.zones if is_known else (),
            simulated_in=here,
            would_fit_in=None if zone == _UNNAMED_ZONE else zone,
        )
        return Obstacle(found, trial.after(AddGroup(zones=tuple(dict.fromkeys([zone, *zones])))) if is_known else moved)
    return None


def zone_suspects(failed: FailedTrial) -> tuple[Cause, ...]:
    """Only the cloud's own data shows that a group also reaches zones where it has no node yet."""
    groups = failed.context.simulation.groups.values()
    is_zonal = not label_keys(failed.failures).isdisjoint(names.ZONE_KEYS)
    unknown = failed.context.simulation.provider.groups_span_zones and any(group.cloud is None for group in groups)
    return (Cause.MULTI_ZONE_GROUP,) if is_zonal and unknown else ()


def zones_in_use(failed: FailedTrial) -> list[str]:
    return sorted({zone for group in failed.context.simulation.groups.values() for zone in group.zones})
