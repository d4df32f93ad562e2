"""The places that a scheduling run offers to a pod: existing nodes, planned NodeClaims and NodePools."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.karpenter import INITIALIZED, NODE_POOL, NodeClaim, NodePool
from decisions.cluster.names import HOSTNAME, UNREACHABLE_TAINT
from decisions.cluster.nodes import Node, Taint
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.podspec import PodSpec
from decisions.cluster.quantity import Resources, parse_resources
from decisions.cluster.state import ClusterState
from decisions.karpenter.catalogue import Catalogue, Types
from decisions.karpenter.installation import is_auto_mode
from decisions.karpenter.requirements import RequirementSet, intersection, label_set, requirement_set, stable_key
from decisions.karpenter.settings import KarpenterSettings
from decisions.karpenter.simulator.pods import PREFER_NO_SCHEDULE, requests_of, required_terms
from decisions.scheduler.pod_info import HostPort, host_ports

STARTING_TAINTS = (
    *("node.kubernetes.io/not-ready", UNREACHABLE_TAINT, "karpenter.sh/unregistered"),
    *("node.cloudprovider.kubernetes.io/uninitialized", "readiness.k8s.io/"),
)


def total(amounts: Iterable[Resources]) -> Resources:
    summed: Counter[str] = Counter()
    for one in amounts:
        summed.update(one)
    return dict(summed)


def untolerated(spec: PodSpec, taints: Iterable[Taint]) -> tuple[Taint, ...]:
    """Karpenter takes PreferNoSchedule as a refusal too, until the pod has no other place."""
    return tuple(taint for taint in taints if not spec.tolerates(taint))


def daemonset_pods(cluster: ClusterState) -> list[PodTemplate]:
    """One for each DaemonSet: a running pod, which has what admission added, or else its template."""
    running = {(one.namespace, one.owner.name): one for one in cluster.pod_templates if one.is_daemon and one.owner}
    pods = []
    for daemonset in cluster.daemonsets:
        template = daemonset.new_pod_template()
        spec = running.get((daemonset.namespace, daemonset.name), template).spec
        tolerations = (*spec.tolerations, PREFER_NO_SCHEDULE)
        pods.append(replace(template, spec=replace(spec, affinity=template.spec.affinity, tolerations=tolerations)))
    return pods


class PoolTemplate:
    """What a NodeClaim of one NodePool starts from."""

    def __init__(
        self, pool: NodePool, catalogue: Catalogue, daemonsets: Sequence[PodTemplate], settings: KarpenterSettings
    ) -> None:
        spec = pool.spec.template.spec
        self.pool, self.name, self.catalogue, self.taints = pool, pool.name, catalogue, spec.taints
        labels = {NODE_POOL: pool.name, spec.node_class_ref.label: spec.node_class_ref.name}
        if is_auto_mode(pool):
            labels["eks.amazonaws.com/compute-type"] = "auto"
        self.requirements = intersection(
            requirement_set(spec.requirements), label_set(pool.spec.template.metadata.labels | labels)
        )
        self.listed = {stable_key(one.key): one.values for one in spec.requirements if one.operator == "In"}
        self.types = catalogue.usable(self.requirements)
        self.daemonsets = [one for one in daemonsets if self._terms_met(one.spec)]
        self.ports = [port for one in self.daemonsets for port in host_ports(one.spec.containers, one.spec)]
        if not settings.features.daemonset_ports:
            self.ports = []
        self.overheads = self._overheads(by_type=settings.features.overhead_by_instance_type)
        """The requests of the DaemonSets, for each set of types."""

    def holding(self, requests: Resources) -> Types:
        """The types with room for these requests beside the DaemonSets."""
        found = 0
        for types, overhead in self.overheads:
            both = {name: overhead.get(name, 0) + requests.get(name, 0) for name in {*overhead, *requests}}
            found |= types & self.catalogue.holding(both)
        return found

    def short_of_values(self, requirements: RequirementSet, types: Types) -> list[str]:
        """The keys whose minValues these types do not meet."""
        least = ((key, requirements[key].min_values or 0) for key in self._keys_with_min_values)
        return [key for key, count in least if len(self.catalogue.values(key, types)) < count]

    def domains(self, key: str) -> set[str]:
        """The values that it offers for a topology key. Its own listed values count even if no type has them."""
        allowed = self.requirements.allowed(key)
        offered = {value for value in self.catalogue.values(key, self.catalogue.everything) if value in allowed}
        return offered if allowed.is_complement else offered | allowed.values

    @cached_property
    def _keys_with_min_values(self) -> list[str]:
        return [key for key, allowed in self.requirements.items() if allowed.min_values]

    def _terms_met(self, spec: PodSpec) -> list[RequirementSet]:
        terms = [] if untolerated(spec, self.taints) else required_terms(spec)
        return [term for term in terms if not self.requirements.conflicts(term, is_planned=True)]

    def _overheads(self, *, by_type: bool) -> list[tuple[Types, Resources]]:
        parts: list[tuple[Types, Resources]] = [(self.catalogue.everything, {})]
        for daemonset in self.daemonsets:
            runs_on = 0 if by_type else self.catalogue.everything
            for term in self._terms_met(daemonset.spec) if by_type else ():
                runs_on |= self.catalogue.usable(term)
            requests = requests_of(daemonset.spec)
            split = [(types & runs_on, total([overhead, requests])) for types, overhead in parts]
            parts = [part for part in (*split, *((types & ~runs_on, own) for types, own in parts)) if part[0]]
        return parts


class PlannedClaim(Struct, eq=False):
    name: str
    pool: PoolTemplate
    requirements: RequirementSet
    types: Types
    ports: list[HostPort]
    requests: Resources = {}
    """Of its pods, without the DaemonSets."""
    pods: list[Pod] = []

    @property
    def hourly(self) -> float | None:
        return self.pool.catalogue.cheapest(self.types, self.requirements)


class ExistingNode:
    """A node, or a launched NodeClaim. Until one of Karpenter's is initialised, its startup taints are ignored."""

    def __init__(self, node: Node | None, claim: NodeClaim | None, pods: Sequence[Pod]) -> None:
        self.node, self.claim = node, claim
        self.is_registered = node is not None
        self.is_initialized = claim is None or (node is not None and node.labels.get(INITIALIZED) == "true")
        known = node or claim or Node()
        self.name, self.labels = known.name, (claim.labels if claim else {}) | known.labels
        self.is_deleting = any(one and one.metadata.deletion_timestamp for one in (node, claim))
        self.pods = [pod.pod_template for pod in pods]
        self.taints = node.spec.taints if node else ()
        if claim and not self.is_initialized:
            starting = (*STARTING_TAINTS, *(taint.key for taint in claim.spec.startup_taints))
            taints = self.taints if node else claim.spec.taints
            self.taints = tuple(taint for taint in taints if not taint.key.startswith(starting))

    @cached_property
    def requirements(self) -> RequirementSet:
        return label_set(self.labels)

    @cached_property
    def capacity(self) -> Resources:
        return self._resources("capacity")

    def domain(self, key: str) -> str | None:
        return self.labels.get(key) or (self.name if key == HOSTNAME else None)

    def free(self, requests: dict[PodTemplate, Resources], daemonsets: Sequence[PodTemplate]) -> Resources:
        """Less what the DaemonSet pods that it still lacks will request."""
        free = self._resources("allocatable")
        for template in self.pods:
            for name, amount in requests[template].items():
                free[name] = free.get(name, 0) - amount
        expected = total(requests[one] for one in daemonsets if self._runs(one.spec))
        running = total(requests[one] for one in self.pods if one.is_daemon)
        return {name: amount - max(expected.get(name, 0) - running.get(name, 0), 0) for name, amount in free.items()}

    def _runs(self, spec: PodSpec) -> bool:
        terms = [] if untolerated(spec, self.taints) else required_terms(spec)[:1]
        return any(not term or not self.requirements.conflicts(term, is_planned=False) for term in terms)

    def _resources(self, which: str) -> Resources:
        real = parse_resources(getattr(self.node.status, which)) if self.node else {}
        if self.claim is None or self.is_initialized:
            return real
        return parse_resources(getattr(self.claim.status, which)) | {
            name: amount for name, amount in real.items() if amount
        }


def existing_nodes(cluster: ClusterState) -> list[ExistingNode]:
    """In the order in which they are offered."""
    launched = {claim.status.provider_id: claim for claim in cluster.node_claims.values() if claim.status.provider_id}
    nodes = [
        ExistingNode(node, launched.pop(node.spec.provider_id, None), cluster.pods_by_node[node.name])
        for node in cluster.nodes.values()
    ]
    nodes += [ExistingNode(None, claim, ()) for claim in launched.values()]
    return sorted(nodes, key=lambda node: (not node.is_initialized, node.name))
