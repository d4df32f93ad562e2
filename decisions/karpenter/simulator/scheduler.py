"""One scheduling run: each pod takes an existing node, a planned NodeClaim, or a new one."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.karpenter import NODE_POOL, NodePool
from decisions.cluster.names import HOSTNAME
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.quantity import Resources, parse_resources
from decisions.cluster.state import ClusterState
from decisions.cluster.times import BEGINNING
from decisions.karpenter.catalogue import Catalogue, Types
from decisions.karpenter.requirements import RequirementSet, intersection
from decisions.karpenter.settings import KarpenterSettings
from decisions.karpenter.simulator.nodes import (
    ExistingNode,
    PlannedClaim,
    PoolTemplate,
    daemonset_pods,
    existing_nodes,
    total,
    untolerated,
)
from decisions.karpenter.simulator.pods import (
    PodNeeds,
    needs_of,
    relaxed,
    requests_of,
    why_ignored,
    without_preferences,
)
from decisions.karpenter.simulator.refusal import Refusal, Test
from decisions.karpenter.simulator.topology import RuleKind, Topology, TopologyGroup
from decisions.scheduler.pod_info import HostPort, host_ports


class Plan(Struct):
    claims: list[PlannedClaim] = []
    on_existing: dict[str, ExistingNode] = {}
    """By pod key, as is `refused`."""
    refused: dict[str, dict[str, Refusal]] = {}
    """Each NodePool's answer to the pod's last attempt."""


class _Requests(dict[PodTemplate, Resources]):
    def __missing__(self, template: PodTemplate) -> Resources:
        return self.setdefault(template, requests_of(template.spec))


class Scheduler:
    """Serves one run."""

    def __init__(
        self,
        cluster: ClusterState,
        pools: Iterable[NodePool],
        catalogue_of: Callable[[NodePool], Catalogue],
        settings: KarpenterSettings,
        pods: Sequence[Pod],
        nodes: Sequence[ExistingNode] | None = None,
        *,
        new_nodes_only: bool = False,
    ) -> None:
        """`nodes` take the place of the cluster's. With `new_nodes_only` they count for limits and topology alone."""
        self._new_nodes_only = new_nodes_only
        self._cluster, self._settings = cluster, settings
        self._daemonsets, self._requests = daemonset_pods(cluster), _Requests()
        usable = sorted((pool for pool in pools if pool.is_usable), key=lambda pool: (pool.spec.weight, pool.name))
        templates = [PoolTemplate(pool, catalogue_of(pool), self._daemonsets, settings) for pool in reversed(usable)]
        self.pools = [pool for pool in templates if pool.types and not self._lacks_values(pool)]
        """In the order in which they are tried. One whose own requirements leave no instance type is dropped."""
        if nodes is None:
            nodes = existing_nodes(cluster)
        self._nodes = [node for node in nodes if not node.is_deleting]
        self.remaining = {pool.name: self._remaining(pool) for pool in self.pools}
        """What each NodePool's limits leave."""
        self.topology = Topology(cluster, settings, templates, nodes)
        self._has_soft_taints = any(taint.effect == "PreferNoSchedule" for pool in templates for taint in pool.taints)
        is_ignored = cache(lambda template: why_ignored(template, cluster, settings) is not None)
        self._pods = [pod for pod in pods if pod.node_name or not is_ignored(pod.pod_template)]
        self._attempts: dict[PodTemplate, list[PodNeeds]] = {}
        self._free: dict[ExistingNode, Resources] = {}
        self._ports: dict[ExistingNode, list[HostPort]] = {}
        self._open_nodes: dict[PodNeeds, deque[ExistingNode]] = {}
        self._closed_claims: dict[PodNeeds, set[PlannedClaim]] = {}
        self._refused: dict[PodTemplate, dict[str, Refusal]] = {}
        self._plan = Plan()

    def run(self) -> Plan:
        queue = sorted(self._pods, key=self._order)
        for pod in queue:
            self.topology.introduce(self.attempts(pod.pod_template)[0])
        while queue:
            left = [pod for pod in queue if not self._place(pod)]
            queue = left if len(left) < len(queue) else []
        return self._plan

    def attempts(self, template: PodTemplate) -> list[PodNeeds]:
        """The pod as it is, and then with one more preference dropped each time."""
        if template not in self._attempts:
            spec = without_preferences(template.spec) if self._settings.ignores_preferences else template.spec
            specs = [spec]
            while looser := relaxed(specs[-1], has_soft_taints=self._has_soft_taints):
                specs.append(looser)
            needs = (needs_of(replace(template, spec=one), self._cluster, self._settings) for one in specs)
            self._attempts[template] = list(needs)
        return self._attempts[template]

    def try_pool(self, needs: PodNeeds, pool: PoolTemplate) -> PlannedClaim | Refusal:
        """The NodeClaim that the pool would open for the pod. It changes nothing."""
        self.topology.introduce(needs)
        remaining = self.remaining.get(pool.name, {})
        sized = {name: amount for name, amount in remaining.items() if name != "nodes"}
        types = pool.types & pool.catalogue.within(sized)
        if self._settings.features.node_limit and remaining.get("nodes", 1) <= 0:
            return Refusal(Test.LIMITS, ("nodes",))
        if not types:
            return Refusal(Test.LIMITS, tuple(sized), types=pool.types)
        claim = PlannedClaim(f"new-claim-{len(self._plan.claims)}", pool, pool.requirements, types, list(pool.ports))
        found = self._try_claim(needs, claim, relaxes_min_values=self._settings.relaxes_min_values)
        if isinstance(found, Refusal):
            return found
        claim.requirements, claim.types = found
        return claim

    def try_rules(self, needs: PodNeeds, pool: PoolTemplate) -> RequirementSet | Refusal:
        """The requirements of a new node for the pod, whatever the limits and the instance types."""
        self.topology.introduce(needs)
        return _repelled(needs, pool, pool.ports) or self._narrow(needs, pool.requirements, "new-claim", pool)

    def usage(self, pool: str) -> Resources:
        """What counts against a NodePool's limits, before this run."""
        return total(node.capacity | {"nodes": 1} for node in self._nodes if node.labels.get(NODE_POOL) == pool)

    def _order(self, pod: Pod) -> tuple[int, int, datetime, str]:
        requests = self._requests[pod.pod_template]
        return -requests.get("cpu", 0), -requests.get("memory", 0), pod.created or BEGINNING, pod.uid

    def _place(self, pod: Pod) -> bool:
        # A replica gets the same answer until some pod is placed.
        if pod.pod_template in self._refused:
            self._plan.refused[pod.key] = self._refused[pod.pod_template]
            return False
        refusals: dict[str, Refusal] = {}
        for needs in self.attempts(pod.pod_template):
            self.topology.introduce(needs)
            if self._on_existing(pod, needs) or self._on_planned(pod, needs) or self._on_new(pod, needs, refusals):
                self._plan.refused.pop(pod.key, None)
                self._refused.clear()
                return True
        self._plan.refused[pod.key] = self._refused[pod.pod_template] = refusals
        return False

    def _on_existing(self, pod: Pod, needs: PodNeeds) -> bool:
        if needs not in self._open_nodes:
            self._open_nodes[needs] = deque(() if self._new_nodes_only else self._nodes)
        nodes = self._open_nodes[needs]
        # Only a topology rule can let in a pod that a node refused before, so other refusals are final.
        later: list[ExistingNode] = []
        placed = False
        while nodes and not placed:
            node = nodes.popleft()
            if not self._has_room(needs, node) or untolerated(needs.template.spec, node.taints):
                continue
            found = self._narrow(needs, node.requirements, node.domain(HOSTNAME) or "", None)
            if placed := not isinstance(found, Refusal):
                self._take_node(pod, needs, node)
            if not isinstance(found, Refusal) or _may_pass(found):
                later.append(node)
        nodes.extendleft(reversed(later))
        return placed

    def _has_room(self, needs: PodNeeds, node: ExistingNode) -> bool:
        if node not in self._free:
            self._free[node] = node.free(self._requests, self._daemonsets)
        free = self._free[node]
        if any(amount > free.get(name, 0) for name, amount in needs.requests.items()):
            return False
        if needs.ports and node not in self._ports:
            self._ports[node] = [port for one in node.pods for port in host_ports(one.spec.containers, one.spec)]
        return not (needs.ports and _clash(needs.ports, self._ports[node]))

    def _take_node(self, pod: Pod, needs: PodNeeds, node: ExistingNode) -> None:
        for name, amount in needs.requests.items():
            self._free[node][name] -= amount
        if needs.ports:
            self._ports[node] += needs.ports
        self._plan.on_existing[pod.key] = node
        self.topology.record(needs, node.taints, node.requirements, node.domain(HOSTNAME) or "")

    def _on_planned(self, pod: Pod, needs: PodNeeds) -> bool:
        closed = self._closed_claims.setdefault(needs, set())
        self._plan.claims.sort(key=lambda claim: len(claim.pods))
        for claim in self._plan.claims:
            if claim in closed:
                continue
            found = self._try_claim(needs, claim)
            if not isinstance(found, Refusal):
                claim.requirements, claim.types = found
                self._take_claim(pod, needs, claim)
                return True
            if not _may_pass(found):
                closed.add(claim)
        return False

    def _on_new(self, pod: Pod, needs: PodNeeds, refusals: dict[str, Refusal]) -> bool:
        for pool in self.pools:
            claim = self.try_pool(needs, pool)
            if isinstance(claim, Refusal):
                refusals[pool.name] = claim
                continue
            self._plan.claims.append(claim)
            self._take_claim(pod, needs, claim)
            # Karpenter counts the largest type that the claim may get.
            remaining = self.remaining[pool.name]
            for name in remaining:
                remaining[name] -= pool.catalogue.most(name, claim.types)
            return True
        return False

    def _take_claim(self, pod: Pod, needs: PodNeeds, claim: PlannedClaim) -> None:
        claim.pods.append(pod)
        claim.requests = total([claim.requests, needs.requests])
        claim.ports += needs.ports
        self.topology.record(needs, claim.pool.taints, claim.requirements, claim.name)

    def _try_claim(
        self, needs: PodNeeds, claim: PlannedClaim, *, relaxes_min_values: bool = False
    ) -> tuple[RequirementSet, Types] | Refusal:
        pool = claim.pool
        if refusal := _repelled(needs, pool, claim.ports):
            return refusal
        roomy = claim.types & pool.holding(
            {
                name: claim.requests.get(name, 0) + needs.requests.get(name, 0)
                for name in {*claim.requests, *needs.requests}
            }
        )
        if claim.pods and not roomy:
            return Refusal(Test.INSTANCE_TYPES)
        requirements = self._narrow(needs, claim.requirements, claim.name, pool)
        if isinstance(requirements, Refusal):
            return requirements
        types = roomy & pool.catalogue.usable(requirements)
        if not types:
            return Refusal(Test.INSTANCE_TYPES, requirements=requirements, types=claim.types)
        short = pool.short_of_values(requirements, types)
        if short and not relaxes_min_values:
            return Refusal(Test.MIN_VALUES, tuple(short), requirements=requirements, types=types)
        if short:
            lowered = {
                key: replace(requirements[key], min_values=len(pool.catalogue.values(key, types))) for key in short
            }
            requirements = RequirementSet({**requirements, **lowered}.items())
        return requirements, types

    def _narrow(
        self, needs: PodNeeds, node: RequirementSet, hostname: str, pool: PoolTemplate | None
    ) -> RequirementSet | Refusal:
        """The node's requirements with those of the pod, its volumes and its topology. A planned node has a pool."""
        is_planned = pool is not None
        if keys := node.conflicts(needs.requirements, is_planned=is_planned):
            return Refusal(Test.REQUIREMENTS, keys)
        both = intersection(node, needs.requirements) if is_planned else node
        refusal = Refusal(Test.VOLUMES)
        for volumes in needs.volumes:
            if keys := both.conflicts(volumes, is_planned=is_planned):
                refusal = Refusal(Test.VOLUMES, keys)
                continue
            placed = intersection(both, volumes) if is_planned and volumes else both
            found = self.try_topology(needs, placed, pool, hostname)
            if not isinstance(found, Refusal):
                return found
            refusal = found
        return refusal

    def try_topology(
        self, needs: PodNeeds, node: RequirementSet, pool: PoolTemplate | None, hostname: str = "new-claim"
    ) -> RequirementSet | Refusal:
        domains = self.topology.narrow(needs, node, hostname, pool)
        if isinstance(domains, TopologyGroup):
            return Refusal(Test.TOPOLOGY, (domains.rule.key,), group=domains, requirements=node)
        if keys := node.conflicts(domains, is_planned=pool is not None):
            group = next(one for one in self.topology.groups_of(needs) if one.rule.key == keys[0])
            return Refusal(Test.TOPOLOGY, keys, group=group, requirements=node)
        return intersection(node, domains) if pool is not None and domains else node

    def _lacks_values(self, pool: PoolTemplate) -> bool:
        return not self._settings.relaxes_min_values and bool(pool.short_of_values(pool.requirements, pool.types))

    def _remaining(self, pool: PoolTemplate) -> Resources:
        limits = parse_resources(pool.pool.spec.limits)
        used = self.usage(pool.name) if limits else {}
        return {name: limit - used.get(name, 0) for name, limit in limits.items()}


def _repelled(needs: PodNeeds, pool: PoolTemplate, ports: Sequence[HostPort]) -> Refusal | None:
    if pool.taints and (taints := untolerated(needs.template.spec, pool.taints)):
        return Refusal(Test.TAINTS, taints=taints)
    return Refusal(Test.HOST_PORTS) if needs.ports and _clash(needs.ports, ports) else None


def _clash(wanted: Sequence[HostPort], held: Sequence[HostPort]) -> bool:
    return any(port.clashes_with(other) for port in wanted for other in held)


def _may_pass(refusal: Refusal) -> bool:
    """Whether the same place may take the same pod once other pods are placed."""
    if refusal.group is None:
        # A spread may have chosen a domain without a fitting type, and may choose another next time.
        return refusal.requirements is not None
    rule = refusal.group.rule
    return rule.kind is RuleKind.AFFINITY or (rule.kind is RuleKind.SPREAD and rule.key != HOSTNAME)
