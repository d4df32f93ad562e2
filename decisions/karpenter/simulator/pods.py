"""What Karpenter's scheduler needs of a pod, at each step of relaxing its preferences."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import product

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster.karpenter import NODE_POOL
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.podspec import PodAffinity, PodSpec, Toleration
from decisions.cluster.quantity import Resources
from decisions.cluster.selectors import NodeSelector, Requirements, equalities
from decisions.cluster.state import ClusterState
from decisions.karpenter.requirements import RequirementSet, intersection, is_well_known, requirement_set, stable_key
from decisions.karpenter.settings import KarpenterSettings
from decisions.scheduler.features import SchedulerFeatures
from decisions.scheduler.filters.claims import claim_names, claims_of, claims_were_read, class_of, volume_of
from decisions.scheduler.pod_info import HostPort, host_ports
from decisions.scheduler.requests import pod_requests

SCHEDULER = SchedulerFeatures(34)
PREFER_NO_SCHEDULE = Toleration(operator="Exists", effect="PreferNoSchedule")
_OWN_DOMAINS = ("karpenter.sh", "karpenter.k8s.aws", "karpenter.azure.com")
_KUBERNETES_DOMAINS = ("kubernetes.io", "k8s.io")
_FREE_DOMAINS = ("kops.k8s.io", "node.kubernetes.io", "node-restriction.kubernetes.io")


class Ignored(Enum):
    """Why Karpenter does not try to place a pod."""

    AVOIDS_KARPENTER = auto()
    MATCH_FIELDS = auto()
    RESTRICTED_LABEL = auto()
    RESOURCE_CLAIMS = auto()
    VOLUME = auto()


class PodNeeds(Struct, frozen=True, eq=False):
    """Compared by identity. Replicas share one."""

    template: PodTemplate
    """With the preferences that are left."""
    requests: Resources
    requirements: RequirementSet
    """The nodeSelector, the first required term and the heaviest preferred one."""
    strict: RequirementSet
    """Without the preferred term."""
    volumes: tuple[RequirementSet, ...]
    """The node must meet one of these."""
    ports: list[HostPort]


def is_provisionable(pod: Pod) -> bool:
    """Priority, age and scheduler name play no part. A manifest that no cluster has seen counts too."""
    is_manifest = not (pod.phase or pod.scheduled or pod.pod_template.spec.scheduling_gates)
    is_waiting = (pod.is_unschedulable or is_manifest) and not (pod.node_name or pod.nominated_node)
    return is_waiting and not pod.pod_template.is_daemon


def requests_of(spec: PodSpec) -> Resources:
    return {name: amount for name, amount in pod_requests(spec, SCHEDULER).items() if amount} | {"pods": 1}


def required_terms(spec: PodSpec) -> list[RequirementSet]:
    """The nodeSelector with each required term in turn."""
    terms = spec.affinity.node_affinity.required or NodeSelector()
    expressions = [term.match_expressions for term in terms.node_selector_terms] or [()]
    return [requirement_set(equalities(spec.node_selector) + own) for own in expressions]


def needs_of(template: PodTemplate, cluster: ClusterState, settings: KarpenterSettings) -> PodNeeds:
    spec = template.spec
    strict, volumes = required_terms(spec)[0], _volume_terms(template, cluster, settings)
    if settings.features.volumes_join_node_affinity:
        strict = intersection(strict, volumes[0])
    preferred = max(spec.affinity.node_affinity.preferred, key=lambda term: term.weight, default=None)
    requirements = (
        intersection(strict, requirement_set(preferred.preference.match_expressions)) if preferred else strict
    )
    return PodNeeds(template, requests_of(spec), requirements, strict, volumes, host_ports(spec.containers, spec))


def without_preferences(spec: PodSpec) -> PodSpec:
    affinity = spec.affinity
    affinity = replace(
        affinity,
        node_affinity=replace(affinity.node_affinity, preferred=()),
        pod_affinity=PodAffinity(affinity.pod_affinity.required),
        pod_anti_affinity=PodAffinity(affinity.pod_anti_affinity.required),
    )
    hard = tuple(rule for rule in spec.topology_spread_constraints if rule.is_hard)
    return replace(spec, affinity=affinity, topology_spread_constraints=hard)


def relaxed(spec: PodSpec, *, has_soft_taints: bool) -> PodSpec | None:
    """The spec with one thing dropped, in Karpenter's order. None when nothing is left to drop."""
    affinity, node = spec.affinity, spec.affinity.node_affinity
    if node.required and len(node.required.node_selector_terms) > 1:
        rest = NodeSelector(node.required.node_selector_terms[1:])
        return replace(spec, affinity=replace(affinity, node_affinity=replace(node, required=rest)))
    for name in ("pod_affinity", "pod_anti_affinity", "node_affinity"):
        rules = getattr(affinity, name)
        if rules.preferred:
            lighter = tuple(sorted(rules.preferred, key=lambda term: -term.weight)[1:])
            return replace(spec, affinity=replace(affinity, **{name: replace(rules, preferred=lighter)}))
    spreads = spec.topology_spread_constraints
    if soft := next((rule for rule in spreads if not rule.is_hard), None):
        return replace(spec, topology_spread_constraints=tuple(rule for rule in spreads if rule is not soft))
    if has_soft_taints and PREFER_NO_SCHEDULE not in spec.tolerations:
        return replace(spec, tolerations=(*spec.tolerations, PREFER_NO_SCHEDULE))
    return None


def why_ignored(
    template: PodTemplate, cluster: ClusterState, settings: KarpenterSettings
) -> tuple[Ignored, str] | None:
    """The reason, with the label or the PVC that it concerns."""
    spec, node = template.spec, template.spec.affinity.node_affinity
    terms = [*(node.required or NodeSelector()).node_selector_terms, *(term.preference for term in node.preferred)]
    selected = [*equalities(spec.node_selector), *(one for term in terms for one in term.match_expressions)]
    if required_terms(spec)[0].allowed(NODE_POOL).is_empty:
        return Ignored.AVOIDS_KARPENTER, NODE_POOL
    if any(term.match_fields for term in terms):
        return Ignored.MATCH_FIELDS, ""
    if key := next((one.key for one in selected if _is_restricted(one.key, settings)), None):
        return Ignored.RESTRICTED_LABEL, key
    if claim := next(_unusable_claims(template, cluster), None):
        return Ignored.VOLUME, claim
    return (Ignored.RESOURCE_CLAIMS, "") if spec.resource_claims and settings.features.refuses_resource_claims else None


def _is_restricted(key: str, settings: KarpenterSettings) -> bool:
    domain = f".{key.rpartition('/')[0]}"
    if is_well_known(stable_key(key)) or key.endswith("nodeclass") or domain.endswith(_FREE_DOMAINS):
        return False
    restricted = _OWN_DOMAINS + (_KUBERNETES_DOMAINS if settings.features.restricts_kubernetes_labels else ())
    return key == names.HOSTNAME or any(domain.endswith(f".{own}") for own in restricted)


def _unusable_claims(template: PodTemplate, cluster: ClusterState) -> Iterator[str]:
    for name in claim_names(template) if claims_were_read(cluster) else ():
        claim = cluster.claims.get((template.namespace, name))
        if claim is None or claim.metadata.deletion_timestamp or claim.status.phase == "Lost":
            yield name
        elif not claim.spec.volume_name:
            storage_class = class_of(claim, cluster)
            if storage_class is None or storage_class.volume_binding_mode == "Immediate":
                yield name


def _volume_terms(
    template: PodTemplate, cluster: ClusterState, settings: KarpenterSettings
) -> tuple[RequirementSet, ...]:
    by_claim: list[list[Requirements]] = []
    for claim in claims_of(template, cluster):
        terms: list[Requirements] = []
        if volume := volume_of(claim, cluster):
            reach = (volume.spec.node_affinity.required or NodeSelector()).node_selector_terms
            # A local volume's node may be gone, so Karpenter leaves its name out.
            terms = [tuple(one for one in term.match_expressions if one.key != names.HOSTNAME) for term in reach]
        elif not claim.spec.volume_name and (storage_class := class_of(claim, cluster)):
            terms = [topology.requirements for topology in storage_class.allowed_topologies]
        by_claim.append((terms if settings.features.tries_every_volume_term else terms[:1]) or [()])
    return tuple(requirement_set(one for term in terms for one in term) for terms in product(*by_claim))
