"""Why no instance type of a NodePool takes a pod that its rules let in."""

from collections.abc import Sequence
from math import ceil

from msgspec.structs import replace

from decisions.cluster.instance_types import InstanceType
from decisions.cluster.names import GPU, HOSTNAME, INSTANCE_TYPE, ZONE
from decisions.cluster.podspec import PodSpec
from decisions.cluster.quantity import Resources, format_amount, parse_amount
from decisions.cluster.selectors import Requirement
from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.diagnosis.causes.cloud_capacity import OfferingsSoldOut
from decisions.diagnosis.causes.daemonset_overhead import OverheadInPool
from decisions.diagnosis.causes.min_values_unmet import MinValuesUnmet
from decisions.diagnosis.causes.no_matching_instance_type import NoMatchingInstanceType
from decisions.diagnosis.causes.pod_too_large import TooLargeForPool
from decisions.diagnosis.causes.shared.room import Shortage
from decisions.diagnosis.causes.template_missing_resource import ResourceNotKnown
from decisions.diagnosis.changes.actions import PoolAction, ResizeDisk
from decisions.diagnosis.changes.lower_requests import lowered_requests
from decisions.diagnosis.changes.margins import is_divisible
from decisions.diagnosis.changes.pool_patches import is_editable, with_claim_spec
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.detect.karpenter.pending.rules import spread, volume_elsewhere
from decisions.diagnosis.detect.karpenter.pending.trial import PoolObstacle, PoolTrial, selected
from decisions.diagnosis.detect.karpenter.pending.widening import Widening, wider_types
from decisions.karpenter.catalogue import Types
from decisions.karpenter.installation import is_auto_mode
from decisions.karpenter.requirements import RequirementSet, intersection, one_of, stable_key, value_set
from decisions.karpenter.simulator.pods import SCHEDULER, requests_of, required_terms
from decisions.karpenter.simulator.topology import RuleKind

_DISK = "ephemeral-storage"
_DISK_STEP = 10
"""In GiB."""


def no_instance_type(trial: PoolTrial, requirements: RequirementSet) -> PoolObstacle | None:
    """For a whole catalogue. None when a type takes the pod, limits aside."""
    catalogue = trial.catalogue
    matching = catalogue.offered(requirements)
    if not matching:
        return _no_match(trial, requirements)
    if not matching & trial.holding:
        return _too_small(trial, matching)
    available = trial.holding & catalogue.usable(requirements)
    if not available:
        types = tuple(one.name for one in catalogue.smallest_first(matching & trial.holding))
        changes = trial.changed(wider_types(trial, zones_too=True).pool)
        return PoolObstacle(OfferingsSoldOut(subject=trial.name, types=types, changes=changes), 0.3)
    short = trial.template.short_of_values(requirements, available)
    if not short or trial.context.karpenter.settings.relaxes_min_values:
        return None
    key, left = short[0], tuple(sorted(catalogue.values(short[0], available)))
    rules = tuple(
        replace(rule, min_values=len(left) or None) if stable_key(rule.key) == key and rule.min_values else rule
        for rule in trial.pool.spec.template.spec.requirements
    )
    changes = trial.changed(with_claim_spec(trial.pool, requirements=rules))
    found = MinValuesUnmet(on=trial.on, key=key, least=requirements[key].min_values, left=left, changes=changes)
    return PoolObstacle(found, 0.6, trial.after(next(iter(changes), None)))


def small_disk(trial: PoolTrial, requirements: RequirementSet) -> PoolObstacle | None:
    """For a partial catalogue. Unless local disks count, the node class gives the same disk to every type."""
    node_class, requests = trial.context.class_of(trial.pool), trial.needs.requests
    # Auto Mode takes local disks unasked.
    if _DISK not in requests or not node_class or node_class.spec.instance_store_policy or is_auto_mode(trial.pool):
        return None
    others = {name: amount for name, amount in requests.items() if name != _DISK}
    types = trial.catalogue.offered(requirements) & trial.template.holding(others)
    return _too_small(trial, types) if types and not types & trial.holding else None


def roomiest(trial: PoolTrial, types: Types) -> InstanceType:
    """The smallest type that holds the pod, or else the one that comes nearest to each request in turn."""
    catalogue, requests = trial.catalogue, trial.needs.requests
    if types & trial.holding:
        return next(catalogue.smallest_first(types & trial.holding))
    # What some type has enough of comes first, so that the shortage that is left is a real one.
    enough = {name: trial.template.holding({name: amount}) for name, amount in requests.items()}
    for name in sorted(requests, key=lambda name: not types & enough[name]):
        most = catalogue.most(name, types, is_capacity=False)
        types = types & enough[name] or types & catalogue.holding({name: most})
    return next(catalogue.smallest_first(types))


def daemonset_shares(trial: PoolTrial, instance_type: InstanceType, resource: str) -> list[tuple[str, int]]:
    daemonsets = trial.template.daemonsets
    if trial.context.karpenter.settings.features.overhead_by_instance_type:
        catalogue = trial.catalogue
        own = catalogue.matching(INSTANCE_TYPE, one_of([instance_type.name]))
        daemonsets = [d for d in daemonsets if any(own & catalogue.usable(term) for term in required_terms(d.spec))]
    return [(daemon_key(one)[1], requests_of(one.spec).get(resource, 0)) for one in daemonsets]


def _no_match(trial: PoolTrial, requirements: RequirementSet) -> PoolObstacle:
    catalogue, needs = trial.catalogue, trial.needs
    own = intersection(trial.template.requirements, needs.requirements)
    if catalogue.offered(own):
        # The zone that a volume or a spread chose has no such type, or no subnet.
        if not catalogue.offered(intersection(own, needs.volumes[0])):
            return volume_elsewhere(trial)
        groups = trial.state.scheduler.topology.groups_of(needs)
        if spreads := [one for one in groups if one.rule.kind is RuleKind.SPREAD and one.rule.key != HOSTNAME]:
            return spread(trial, spreads[0])
    offered = catalogue.offered(trial.template.requirements)
    rules = selected(needs)
    alone = tuple(rule for rule in rules if not offered & catalogue.matching(stable_key(rule.key), value_set(rule)))
    changes = trial.changed(wider_types(trial).pool)
    found = NoMatchingInstanceType(
        on=trial.on,
        wanted=alone or rules or (Requirement(ZONE, "In", tuple(sorted(requirements.allowed(ZONE).values))),),
        exists_elsewhere=bool(catalogue.offered(needs.requirements)),
        changes=changes,
    )
    return PoolObstacle(found, 1.2, trial.after(next(iter(changes), None)))


def _too_small(trial: PoolTrial, matching: Types) -> PoolObstacle:
    catalogue, requests, nearest = trial.catalogue, trial.needs.requests, roomiest(trial, matching)
    every = []
    for name, amount in requests.items():
        allocatable = nearest.allocatable.get(name, 0)
        taken = sum(share for _, share in daemonset_shares(trial, nearest, name))
        every.append(Shortage(name, amount, allocatable, allocatable - taken))
    shortages = tuple(one for one in every if requests[one.resource] > (one.free or 0)) or tuple(every[:1])
    beyond = tuple(one for one in shortages if requests[one.resource] > (one.allocatable or 0))
    if unknown := [one for one in beyond if one.resource not in catalogue.resources and one.resource != GPU]:
        return PoolObstacle(ResourceNotKnown(on=trial.on, shortage=unknown[0], certainty=Certainty.POSSIBLE), 2.5)
    changes: tuple[PoolAction, ...] = _larger_disk(trial, nearest, shortages)
    widening = Widening() if changes else wider_types(trial)
    changes = changes or trial.changed(widening.pool)
    most, smaller = _lower_requests(trial, shortages)
    cleared = trial.after(next(iter(changes), None))
    if not beyond:
        overhead = OverheadInPool(
            on=trial.on,
            shortages=shortages,
            largest_requests=most,
            smaller=smaller,
            daemonsets=tuple(daemonset_shares(trial, nearest, shortages[0].resource)),
            instance_type=nearest.name,
            changes=changes,
        )
        return PoolObstacle(overhead, 0.8, cleared)
    found = TooLargeForPool(
        on=trial.on,
        shortages=beyond,
        largest_requests=most,
        smaller=smaller,
        instance_type=nearest.name,
        narrowed_by=widening.keys,
        changes=changes,
    )
    shortfall = max(1 - (one.allocatable or 0) / requests[one.resource] for one in beyond)
    return PoolObstacle(found, 3 if found.absent else 1.1 + shortfall / 4, cleared)


def _larger_disk(trial: PoolTrial, nearest: InstanceType, shortages: Sequence[Shortage]) -> tuple[ResizeDisk, ...]:
    short = next((one for one in shortages if one.resource == _DISK), None)
    node_class = trial.context.class_of(trial.pool)
    if short is None or node_class is None or node_class.spec.instance_store_policy:
        return ()
    # The eviction threshold takes a tenth of the disk, and images need room too.
    needed = nearest.capacity[_DISK] + ((short.requested or 0) - (short.free or 0)) * 1.25
    action = ResizeDisk(node_class, (ceil(needed / 2**30 / _DISK_STEP) + 1) * _DISK_STEP)
    return (action,) if is_editable(action) else ()


def _lower_requests(trial: PoolTrial, shortages: Sequence[Shortage]) -> tuple[Resources, PodSpec | None]:
    """The most that fits, and the pod with a margin below that."""
    if not all(is_divisible(one.resource) and (one.free or 0) > 0 for one in shortages):
        return {}, None
    most = {one.resource: parse_amount(one.resource, format_amount(one.resource, one.free or 0)) for one in shortages}
    spec, fits = lowered_requests(trial.pod_template.spec, most, SCHEDULER, trial.pod_group.definition.injected)
    return (most, spec) if fits else ({}, None)
