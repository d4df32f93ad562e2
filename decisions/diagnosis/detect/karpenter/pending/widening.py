"""The smallest change to a NodePool's requirements that lets in what a pod needs."""

from collections.abc import Sequence
from itertools import combinations, islice
from typing import NamedTuple

from msgspec.structs import replace

from decisions.cluster.karpenter import CAPACITY_TYPE, NodePool, PoolRequirement
from decisions.cluster.names import INSTANCE_TYPE, ZONE
from decisions.diagnosis.changes.pool_patches import with_claim_spec, with_spec
from decisions.diagnosis.detect.karpenter.pending.trial import PoolTrial
from decisions.karpenter.catalogue import Types
from decisions.karpenter.requirements import (
    RequirementSet,
    intersection,
    is_well_known,
    requirement_set,
    stable_key,
    value_set,
)
from decisions.karpenter.sizing import STANDARD_RESOURCES

PLATFORM_KEYS = ("kubernetes.io/arch", "kubernetes.io/os", CAPACITY_TYPE)
"""Widening one of these changes the nodes of the NodePool's other pods too."""
_MOST_KEYS = 3
_TYPES_ADDED = 3
"""More than one, so that one sold-out type does not stop the pod again."""


class Widening(NamedTuple):
    keys: tuple[str, ...] = ()
    pool: NodePool | None = None


def allowing(pool: NodePool, key: str, values: Sequence[str]) -> NodePool:
    template = pool.spec.template
    rules = template.spec.requirements
    widened = [_widened(rule, values) if stable_key(rule.key) == key else rule for rule in rules]
    if key in template.metadata.labels or not (is_well_known(key) or key in requirement_set(rules)):
        labels = template.metadata.labels | {key: values[0]}
        pool = with_spec(pool, template=replace(template, metadata=replace(template.metadata, labels=labels)))
    return with_claim_spec(pool, requirements=tuple(filter(None, widened)))


def wider_types(trial: PoolTrial, *, zones_too: bool = False) -> Widening:
    """Adds a few of the smallest types that can run the pod, by changing the fewest requirements."""
    catalogue, own = trial.catalogue, trial.template.requirements
    wanted = intersection(trial.needs.requirements, trial.needs.volumes[0])
    kept = (*PLATFORM_KEYS, *(() if zones_too else (ZONE,)))
    keys = [key for key in own if key not in kept and catalogue.values(key, catalogue.everything)]
    candidates = catalogue.usable(wanted) & trial.holding
    # Devices that the pod does not ask for would only make the node dearer.
    candidates = candidates & without_spare_devices(trial) or candidates
    for count in range(1, _MOST_KEYS + 1) if candidates else ():
        for dropped in combinations(keys, count):
            rest = intersection(RequirementSet(item for item in own.items() if item[0] not in dropped), wanted)
            if types := candidates & catalogue.usable(rest):
                return Widening(dropped, _with_types(trial, dropped, types, rest))
    return Widening()


def without_spare_devices(trial: PoolTrial) -> Types:
    catalogue = trial.catalogue
    spare = catalogue.resources.difference(STANDARD_RESOURCES, trial.needs.requests)
    return catalogue.within({name: 0 for name in spare if not name.startswith("vpc.amazonaws.com/")})


def _with_types(trial: PoolTrial, keys: Sequence[str], types: Types, rest: RequirementSet) -> NodePool:
    catalogue, pool = trial.catalogue, trial.pool
    # The types that come next in the families in use are the least surprise.
    families = {name.partition(".")[0] for name in trial.template.listed.get(INSTANCE_TYPE, ())}
    smallest = list(islice(catalogue.smallest_first(types), 40))
    chosen = [one for one in smallest if "metal" not in one.name] or smallest
    chosen = [one for one in chosen if one.name.partition(".")[0] in families] or chosen
    for key in keys:
        if key == ZONE:
            values = sorted(zone for zone in catalogue.values(ZONE, types) if zone in rest.allowed(ZONE))
        else:
            values = list(dict.fromkeys(filter(None, (one.labels.get(key) for one in chosen[:_TYPES_ADDED]))))
        pool = allowing(pool, key, values) if values else pool
    return pool


def _widened(rule: PoolRequirement, values: Sequence[str]) -> PoolRequirement | None:
    """None when the rule must go."""
    if all(value in value_set(rule) for value in values):
        return rule
    numbers = [int(value) for value in values if value.isdecimal() and len(value) < 19]
    if rule.operator == "In":
        return replace(rule, values=tuple(dict.fromkeys((*rule.values, *values))))
    if rule.operator == "NotIn" and (left := tuple(value for value in rule.values if value not in values)):
        return replace(rule, values=left)
    if numbers and rule.operator in ("Lt", "Lte", "Gt", "Gte"):
        bounds = {"Lt": max(numbers) + 1, "Lte": max(numbers), "Gt": min(numbers) - 1, "Gte": min(numbers)}
        return replace(rule, values=(str(bounds[rule.operator]),))
    return None
