"""Scheduling runs without one node. They share one set-up, so each costs about as much as its pods."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from decisions.cluster.karpenter import NODE_POOL, NodePool
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.quantity import Resources
from decisions.cluster.state import ClusterState
from decisions.karpenter.catalogue import Catalogue
from decisions.karpenter.settings import KarpenterSettings
from decisions.karpenter.simulator.nodes import ExistingNode
from decisions.karpenter.simulator.pods import PodNeeds
from decisions.karpenter.simulator.scheduler import Plan, Scheduler
from decisions.karpenter.simulator.topology import Topology, TopologyGroup, TopologyRule

# Work is counted in nodes tried for a pod, and not in time, so that the same evidence gives the same answer.
_WORK_OF_A_POD = 12
_SCANNED_FOR_ONE = 12


class _TopologyWithout(Topology):
    """Copies only the counts that one run needs, less the pods of the node that goes."""

    def __init__(self, whole: Topology, node: ExistingNode, repelling: Iterable[TopologyGroup]) -> None:
        vars(self).update(vars(whole))
        self._whole, self._node = whole, node
        self._groups, self._owned, self._repelled_by, self._counted_in = {}, {}, {}, {}
        self._inverse = {group.rule: _copy(group) for group in repelling}
        for template in node.pods:
            for group in self._inverse_groups(template):
                group.counts.subtract(filter(None, [node.domain(group.rule.key)]))

    def _group(self, rule: TopologyRule) -> TopologyGroup:
        if rule not in self._groups:
            group = self._groups[rule] = _copy(self._whole._group(rule))
            if (domain := self._node.domain(rule.key)) and self._counts(rule, self._node):
                group.counts[domain] -= sum(
                    not one.terminating and rule.selection.selects(one) for one in self._node.pods
                )
            self._counted_in.clear()
        return self._groups[rule]


def _copy(group: TopologyGroup) -> TopologyGroup:
    copied = TopologyGroup(group.rule, ())
    copied.counts, copied.uncounted = group.counts.copy(), group.uncounted.copy()
    return copied


class Removals(Scheduler):
    def __init__(
        self,
        cluster: ClusterState,
        pools: Iterable[NodePool],
        catalogue_of: Callable[[NodePool], Catalogue],
        settings: KarpenterSettings,
        closed: Iterable[str],
        work: int,
        next_to_go: Iterable[str] = (),
    ) -> None:
        """The `closed` nodes take no pods, and those `next_to_go` only when no other has room."""
        super().__init__(cluster, pools, catalogue_of, settings, ())
        self._whole, self._limits, self._work = self.topology, self.remaining, work
        self._named = {node.name: node for node in self._nodes}
        self._closed, self._going = set(closed), ""
        self._turn = {name: -place for place, name in enumerate(next_to_go)}
        self._roomy: dict[tuple[int, int], list[ExistingNode]] = {}
        self._repelling: dict[PodTemplate, list[TopologyGroup]] = {}

    def without(self, name: str, pods: Sequence[Pod]) -> Plan | None:
        """Where the pods would go. None once the work is used up."""
        if self._work < len(pods) * _WORK_OF_A_POD:
            return None
        node, rules = self._named[name], len(self._whole._groups)
        self._going, self._pods, self._plan = name, list(pods), Plan()
        self._free, self._ports, self._open_nodes, self._closed_claims = {}, {}, {}, {}
        self.remaining = {pool: dict(left) for pool, left in self._limits.items()}
        freed, left = node.capacity | {"nodes": 1}, self.remaining.get(node.labels.get(NODE_POOL, ""), {})
        for resource in left:
            left[resource] += freed.get(resource, 0)
        repelling = dict.fromkeys(group for pod in pods for group in self._repelled(pod.pod_template))
        self.topology = _TopologyWithout(self._whole, node, repelling)
        plan = self.run()
        self._work -= len(pods) * _WORK_OF_A_POD
        self._work -= (len(self._whole._groups) - rules) * len(self._nodes) // (2 * _SCANNED_FOR_ONE)
        return plan

    def keep(self, name: str, plan: Plan, pods: Sequence[Pod]) -> set[str]:
        """Later runs find the node gone and these pods moved. Returns the nodes that took them."""
        self._closed.add(name)
        takers = set()
        for pod in pods:
            if taker := plan.on_existing.get(pod.key):
                takers.add(taker.name)
                taker.pods.append(pod.pod_template)
                for resource, amount in self._requests[pod.pod_template].items():
                    self._room[taker][resource] -= amount
        self._named[name].pods = []
        if pods:
            self._whole = Topology(self._cluster, self._settings, self._whole._pools, self._nodes)
            self._repelling.clear()
            self._work -= len(self._cluster.pods) // _SCANNED_FOR_ONE
        return takers

    @cached_property
    def _room(self) -> dict[ExistingNode, Resources]:
        return {node: node.free(self._requests, self._daemonsets) for node in self._nodes}

    @cached_property
    def _sizes(self) -> list[tuple[ExistingNode, int, int]]:
        sizes = [(node, room.get("cpu", 0), room.get("memory", 0)) for node, room in self._room.items()]
        if self._turn:
            sizes.sort(key=lambda one: (not one[0].is_initialized, self._turn.get(one[0].name, -len(self._turn))))
        return sizes

    def _repelled(self, template: PodTemplate) -> list[TopologyGroup]:
        if template not in self._repelling:
            groups = self._whole._inverse.values()
            self._repelling[template] = [group for group in groups if group.rule.selection.selects(template)]
            self._work -= len(groups) // _SCANNED_FOR_ONE
        return self._repelling[template]

    def _on_existing(self, pod: Pod, needs: PodNeeds) -> bool:
        if needs not in self._open_nodes:
            size = cpu, memory = needs.requests.get("cpu", 0), needs.requests.get("memory", 0)
            if size not in self._roomy:
                self._roomy[size] = [node for node, cores, held in self._sizes if cores >= cpu and held >= memory]
                self._work -= len(self._sizes) // (10 * _SCANNED_FOR_ONE)
            self._open_nodes[needs] = deque(self._roomy[size])
        return super()._on_existing(pod, needs)

    def _has_room(self, needs: PodNeeds, node: ExistingNode) -> bool:
        self._work -= 1
        if node.name == self._going or node.name in self._closed:
            return False
        if node not in self._free:
            self._free[node] = dict(self._room[node])
        return super()._has_room(needs, node)
