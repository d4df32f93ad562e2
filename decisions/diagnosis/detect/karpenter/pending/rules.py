"""What refuses a pod before instance types are tested: taints, host ports, labels, volumes and topology."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from msgspec.structs import replace

from decisions.cluster.karpenter import NODE_POOL, NodePool, PoolRequirement
from decisions.cluster.names import HOSTNAME, ZONE
from decisions.cluster.selectors import NodeSelector, NodeSelectorTerm, Requirement
from decisions.diagnosis.causes.anti_affinity_unmet import AntiAffinityInPool
from decisions.diagnosis.causes.host_port_conflict import HostPortConflict
from decisions.diagnosis.causes.no_matching_group import NoMatchingPool, OnlyInLostZone
from decisions.diagnosis.causes.pod_affinity_unmet import PodAffinityInPool
from decisions.diagnosis.causes.shared.no_fit import as_preferred
from decisions.diagnosis.causes.spread_foreign_domain import SpreadForeignDomain
from decisions.diagnosis.causes.template_missing_label import LabelNotDeclared
from decisions.diagnosis.causes.topology_spread_unmet import SpreadUnmetInPool
from decisions.diagnosis.causes.untolerated_taint import UntoleratedTaint
from decisions.diagnosis.causes.volume_zone import VolumeOutsidePool
from decisions.diagnosis.changes.actions import PatchPod, PatchPool
from decisions.diagnosis.changes.pool_patches import with_claim_spec
from decisions.diagnosis.detect.daemonset_pod import daemonset_name
from decisions.diagnosis.detect.karpenter.pending.trial import PoolObstacle, PoolTrial, selected, with_terms
from decisions.diagnosis.detect.karpenter.pending.widening import PLATFORM_KEYS, allowing
from decisions.karpenter.requirements import RequirementSet, is_well_known, stable_key
from decisions.karpenter.simulator.refusal import Refusal, Test
from decisions.karpenter.simulator.topology import RuleKind, TopologyGroup
from decisions.providers import RESERVED_LABELS
from decisions.scheduler.filters.claims import claim_names
from decisions.scheduler.pod_info import host_ports
from decisions.scheduler.terms import Term

_ANOTHER_POOL = 10
"""The cost of a NodePool that the pod rules out by name."""


def broken_rule(trial: PoolTrial, refusal: Refusal) -> PoolObstacle:
    match refusal.test:
        case Test.TAINTS:
            taint = UntoleratedTaint(on=trial.on, taints=refusal.taints)
            return PoolObstacle(taint, 0.7 if is_aimed_at(trial) else 1.5, trial.after(taint.tolerated))
        case Test.HOST_PORTS:
            return _host_port(trial)
        case Test.REQUIREMENTS:
            return _labels(trial, refusal.keys)
        case Test.VOLUMES:
            return volume_elsewhere(trial)
    assert refusal.group is not None
    if refusal.group.rule.kind is RuleKind.SPREAD:
        return spread(trial, refusal.group)
    return _affinity(trial, refusal.group)


def is_aimed_at(trial: PoolTrial) -> bool:
    """Whether the pod selects a label of this NodePool's own."""
    own = trial.template.requirements
    return any(key in own and (key == NODE_POOL or not is_well_known(key)) for key in trial.needs.requirements)


def _host_port(trial: PoolTrial) -> PoolObstacle:
    held = [
        (port.number, daemonset_name(one))
        for one in trial.template.daemonsets
        for port in host_ports(one.spec.containers, one.spec)
        if any(port.clashes_with(own) for own in trial.needs.ports)
    ]
    found = HostPortConflict(on=trial.on, ports=tuple(port for port, _ in held), daemonsets=(held[0][1],))
    return PoolObstacle(found, 1, trial.after(found.without_ports))


def _labels(trial: PoolTrial, keys: Sequence[str]) -> PoolObstacle:
    wanted, own = trial.needs.requirements, trial.template.requirements.allowed(keys[0])
    offered = () if own.is_complement else tuple(sorted(own.values))
    asked = min(wanted[keys[0]].values, default="")
    found = NoMatchingPool(
        on=trial.on,
        missing=tuple(rule for rule in selected(trial.needs) if stable_key(rule.key) in keys),
        values=offered,
        nearest_value=next(iter(get_close_matches(asked, offered, 1)), None),
    )
    if corrected := found.corrected:
        return PoolObstacle(found, 0.5, trial.after(corrected))
    if any(key == NODE_POOL or key.endswith("nodeclass") for key in keys):
        return PoolObstacle(found, _ANOTHER_POOL, trial.after(found.loosened))
    values = {key: _values_for(trial, key) for key in keys}
    if not all(values.values()) or any(key.startswith(RESERVED_LABELS) for key in keys):
        return PoolObstacle(found, len(keys) + 0.5, trial.after(found.loosened))
    pool = trial.pool
    for key in keys:
        pool = allowing(pool, key, values[key])
    in_place, labels = trial.changed(pool), {key: own[0] for key, own in values.items()}
    if _real_nodes_have(trial, labels):
        undeclared = LabelNotDeclared(subject=trial.name, labels=labels, changes=in_place)
        return PoolObstacle(undeclared, 0.5, trial.after(next(iter(in_place), None)))
    changes = in_place
    if not all(map(is_well_known, keys)):
        changes = trial.changed(pool, apart=True)
    elif not set(keys).isdisjoint(PLATFORM_KEYS):
        copied = trial.changed(_only(pool, values), apart=True)
        changes = copied + tuple(one for one in in_place if copied[0].is_new and not one.is_new)
    return PoolObstacle(replace(found, changes=changes), len(keys), trial.after(next(iter(changes), None)))


def _only(pool: NodePool, values: Mapping[str, Sequence[str]]) -> NodePool:
    rules = [rule for rule in pool.spec.template.spec.requirements if stable_key(rule.key) not in values]
    rules += [PoolRequirement(key, "In", tuple(own)) for key, own in values.items()]
    return with_claim_spec(pool, requirements=tuple(rules))


def _values_for(trial: PoolTrial, key: str) -> list[str]:
    """Those that would meet the pod's requirement, and that exist as far as is known."""
    wanted, catalogue = trial.needs.requirements[key], trial.catalogue
    known = catalogue.values(key, catalogue.everything)
    if wanted.is_complement:
        return sorted(value for value in known or ["true"] if value in wanted)[:3]
    is_tested = catalogue.is_whole and known and key != "kubernetes.io/os"
    return sorted(wanted.values & known if is_tested else wanted.values)


def _real_nodes_have(trial: PoolTrial, labels: Mapping[str, str]) -> bool:
    if any(key in trial.template.requirements or is_well_known(key) for key in labels):
        return False
    nodes = [node for node in trial.context.cluster.nodes.values() if node.labels.get(NODE_POOL) == trial.name]
    return bool(nodes) and all(labels.items() <= node.labels.items() for node in nodes)


def _reach(trial: PoolTrial, key: str) -> list[str]:
    """The domains in which the NodePool can launch a node for the pod."""
    catalogue, wanted = trial.catalogue, trial.needs.strict.allowed(key)
    real = catalogue.values(key, catalogue.everything) if catalogue.is_whole else ()
    domains = trial.template.domains(key).difference(trial.context.shared.lost_zones)
    return sorted(one for one in domains if one in wanted and (not real or one in real))


def _in_domains(trial: PoolTrial, key: str, domains: Iterable[str]) -> tuple[PatchPool, ...]:
    """Lets the NodePool launch in those of these domains that its node class reaches and the pod accepts."""
    real, wanted = trial.catalogue.values(key, trial.catalogue.everything), trial.needs.strict.allowed(key)
    lost = trial.context.shared.lost_zones
    added = sorted(one for one in domains if one in real and one in wanted and one not in lost)
    return trial.changed(allowing(trial.pool, key, added)) if added else ()


def volume_elsewhere(trial: PoolTrial) -> PoolObstacle:
    wanted, catalogue = trial.needs.volumes[0].allowed(ZONE), trial.catalogue
    zones = [] if wanted.is_complement else sorted(wanted.values)
    claims = claim_names(trial.pod_template)
    found = VolumeOutsidePool(
        on=trial.on,
        claim=next(iter(claims)) if len(claims) == 1 else None,
        zone=next(iter(zones), None),
        group_zones=tuple(_reach(trial, ZONE)),
        lacks_subnet=bool(zones)
        and catalogue.is_whole
        and catalogue.values(ZONE, catalogue.everything).isdisjoint(zones),
        changes=_in_domains(trial, ZONE, zones),
    )
    return PoolObstacle(found, 1 if found.changes else 1.1, trial.after(next(iter(found.changes), None)))


def in_lost_zones(trial: PoolTrial, requirements: RequirementSet) -> PoolObstacle | None:
    """The rule that leaves the pod only the zones that a what-if takes away."""
    lost, catalogue = trial.context.shared.lost_zones, trial.catalogue
    left = catalogue.values(ZONE, catalogue.everything).difference(lost)
    if not lost or any(zone in requirements.allowed(ZONE) for zone in left):
        return None
    if not any(zone in trial.needs.volumes[0].allowed(ZONE) for zone in left):
        return volume_elsewhere(trial)
    reach, groups = _reach(trial, ZONE), trial.state.scheduler.topology.groups_of(trial.needs)
    if reach and (group := next((one for one in groups if one.rule.key == ZONE), None)):
        return spread(trial, group) if group.rule.kind is RuleKind.SPREAD else _affinity(trial, group)
    own = tuple(rule for rule in selected(trial.needs) if stable_key(rule.key) == ZONE)
    changes = _in_domains(trial, ZONE, left)
    found = OnlyInLostZone(on=trial.on, subject="" if own else trial.name, missing=own, changes=changes)
    return PoolObstacle(found, 1, trial.after(changes[0] if changes else found.loosened if own else None))


def spread(trial: PoolTrial, group: TopologyGroup) -> PoolObstacle:
    rule, spec = group.rule, trial.pod_template.spec
    counts = {one: count for one, count in group.counts.items() if one in trial.needs.strict.allowed(rule.key)}
    reach, fewest = _reach(trial, rule.key), min(counts.values(), default=0)
    emptiest = tuple(one for one, count in counts.items() if count == fewest and one not in reach)
    changes = _in_domains(trial, rule.key, emptiest)
    offering = trial.state.scheduler.topology.offering(rule)
    # A domain that has the pod's own replicas is not foreign to it.
    is_lost = not set(emptiest).isdisjoint(trial.context.shared.lost_zones)
    if reach and not fewest and not is_lost and (foreign := tuple(one for one in emptiest if one in offering)):
        terms = (spec.affinity.node_affinity.required or NodeSelector()).node_selector_terms or (NodeSelectorTerm(),)
        within = Requirement(rule.key, "In", tuple(reach))
        narrowed = (replace(term, match_expressions=(*term.match_expressions, within)) for term in terms)
        confined = PatchPod(spec, with_terms(spec, narrowed))
        found = SpreadForeignDomain(
            on=trial.on,
            key=rule.key,
            domains=foreign,
            offered_by=tuple(dict.fromkeys(name for one in foreign for name in offering[one])),
            reachable=tuple(reach),
            confined=confined,
            changes=changes,
        )
        return PoolObstacle(found, 1, trial.after(changes[0] if changes else confined))
    unmet = SpreadUnmetInPool(
        on=trial.on,
        constraints=tuple(
            one for one in spec.topology_spread_constraints if one.is_hard and stable_key(one.topology_key) == rule.key
        ),
        lacks_key=not (is_well_known(rule.key) or rule.key == HOSTNAME or rule.key in trial.template.requirements),
        emptiest=emptiest,
        fewest=fewest,
        domains=len(counts) if counts and len(counts) < (rule.min_domains or 0) else None,
        changes=changes,
    )
    return PoolObstacle(unmet, 1, trial.after(changes[0] if changes else unmet.softened))


def _affinity(trial: PoolTrial, group: TopologyGroup) -> PoolObstacle:
    rule, catalogue = group.rule, trial.catalogue
    term, taken = Term(rule.selection, rule.key), tuple(one for one, count in group.counts.items() if count)
    if rule.kind is RuleKind.AFFINITY:
        waiting = trial.context.cluster.unbound_pods
        beside = PodAffinityInPool(
            on=trial.on,
            term=term,
            domains=taken,
            nodes=tuple(domain for domain in taken if domain in trial.context.shared.hostnames),
            others_pending=not taken and any(map(rule.selection.selects, {pod.pod_template for pod in waiting})),
            changes=_in_domains(trial, rule.key, taken),
        )
        return PoolObstacle(
            beside, 1, trial.after(beside.changes[0] if beside.changes else beside.with_affinity(as_preferred))
        )
    free = catalogue.values(rule.key, catalogue.everything).difference(taken)
    apart = AntiAffinityInPool(
        on=trial.on,
        term=term,
        # The groups of other pods' terms have no tolerations.
        is_own=rule.tolerations is not None,
        taken=tuple(_reach(trial, rule.key)) or taken,
        changes=_in_domains(trial, rule.key, free),
    )
    return PoolObstacle(apart, 1)
