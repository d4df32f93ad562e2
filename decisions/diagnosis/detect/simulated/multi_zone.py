"""A group spans zones, and the autoscaler simulates it in only one."""

from dataclasses import replace

from decisions.cluster import names
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.labels import in_zone, label_keys, zones_named
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal, Trial
from decisions.diagnosis.group_commands import describe_command, grow_command
from decisions.diagnosis.words import listed

_UNNAMED_ZONE = "another zone"


def multi_zone_group(failed: FailedTrial) -> Obstacle | None:
    trial = failed.trial
    group, here = trial.group, names.zone_of(trial.template.labels)
    if label_keys(failed.failures).isdisjoint(names.ZONE_KEYS):
        return None
    zones = list(group.zones)
    unlisted = group.cloud is None and bool(failed.context.autoscaler.about_group(group.name, Kind.MULTI_ZONE))
    guesses = zones_named(failed.failures) or [*_zones_in_use(failed), _UNNAMED_ZONE] if unlisted else []
    for zone in dict.fromkeys([*zones, *guesses]):
        moved = trial.with_template(in_zone(trial.template, zone))
        if zone == here or not failed.eased_by(moved):
            continue
        is_known = zone in zones
        summary = (
            f"{group.name} spans {listed(zones) if is_known else 'several zones'}, but the autoscaler simulates its "
            f"new node only in {here}, where the pod cannot run. In {zone} it could"
            + ("." if is_known or zone == _UNNAMED_ZONE else ", if that is one of the group's zones.")
        )
        split = _split(trial, zone, zones) if is_known else moved
        proposals = _proposals(failed, split if is_known else None, zone)
        assumed = not is_known and zone != _UNNAMED_ZONE
        return Obstacle(Cause.MULTI_ZONE_GROUP, summary, split, proposals, in_group=True, assumed=assumed)
    return None


def zone_suspects(failed: FailedTrial) -> tuple[Cause, ...]:
    """Only AWS's own data shows that a group also reaches zones where it has no node yet."""
    groups = failed.context.simulation.groups.values()
    is_zonal = not label_keys(failed.failures).isdisjoint(names.ZONE_KEYS)
    unknown = failed.context.simulation.provider.name in ("aws", "azure") and any(
        group.cloud is None for group in groups
    )
    return (Cause.MULTI_ZONE_GROUP,) if is_zonal and unknown else ()


def _zones_in_use(failed: FailedTrial) -> list[str]:
    return sorted({zone for group in failed.context.simulation.groups.values() for zone in group.zones})


def _split(trial: Trial, first: str, zones: list[str]) -> Trial:
    others = (
        NodeGroup(f"{trial.group.name}-{zone}", in_zone(trial.template, zone), target=0, managed=True)
        for zone in zones
        if zone != first
    )
    return replace(trial.in_new_group(in_zone(trial.template, first)), siblings=tuple(others))


def _proposals(failed: FailedTrial, split: Trial | None, zone: str) -> tuple[Proposal, ...]:
    group, context = failed.trial.group, failed.context
    proposals = (
        Proposal(f"Replace {group.name} with one group in each zone, and set --balance-similar-node-groups.", split),
        Proposal(
            f"Add a node to {group.name} by hand. The cloud puts it in the group's emptiest zone, which may be {zone}.",
            when="now",
            command=grow_command(group, 1, context),
        ),
    )
    check = Proposal(f"See which zones {group.name} has.", when="check", command=describe_command(group, context))
    return proposals if split else (*proposals, check)
