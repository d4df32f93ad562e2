"""Which nodes Cluster Autoscaler would remove if what holds them were gone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from decisions.cluster.names import SCALE_DOWN_DISABLED
from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.messages.types import Block
from decisions.cluster_autoscaler.simulator.drain import Drain
from decisions.cluster_autoscaler.simulator.eviction import EvictionRules
from decisions.cluster_autoscaler.simulator.loop import open_nodes
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.utilization import UtilizationCheck
from decisions.diagnosis.causes.scale_down_disabled import DisabledBy
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.cost_figures import Freed, Hold
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.blocking_pods import BLOCKING_PODS
from decisions.diagnosis.detect.holders import in_order_of_worth, workload_holder

MOST_PODS = 1500
"""That one analysis moves to check savings."""
_OWNERS_IN_A_FORECAST = ("Deployment", "Rollout", "CronJob", "ScaledJob")
"""What-if gives these their pods directly. Real ones belong to a ReplicaSet or a Job."""


class Removals:
    """Removes nodes one after another, as over many loops. Use it inside the fork of `drain`."""

    def __init__(
        self,
        context: AnalysisContext,
        group_of: Mapping[str, NodeGroup],
        rules: EvictionRules,
        drain: Drain,
        leaving: Counter[str],
    ) -> None:
        """`leaving` counts, by group, the nodes that `drain` has emptied."""
        self._context, self._group_of, self._rules = context, group_of, rules
        self._drain, self._leaving = drain, leaving
        self._checks: dict[str, UtilizationCheck] = {}

    def is_underused(self, name: str) -> bool:
        group, simulation = self._group_of[name], self._context.simulation
        if group.name not in self._checks:
            self._checks[group.name] = UtilizationCheck(group, simulation)
        node_info = simulation.snapshot.node_infos.get(name)
        return node_info is not None and not self._checks[group.name].read(node_info).is_high

    def holders(self, name: str, pods: Sequence[Pod]) -> frozenset[Hold]:
        return frozenset((*self._settings(name), *self._of_pods(pods), *self.minimum(name)))

    def minimum(self, name: str) -> list[Hold]:
        """The group's minimum, if the removals so far have reached it."""
        group = self._group_of[name]
        if group.min is None or group.size - self._leaving[group.name] > group.min:
            return []
        return [Hold(Cause.MIN_SIZE_REACHED, "NodeGroup", group.name)]

    def remove(self, name: str) -> bool:
        """A node that has taken the pods of others may no longer be underused."""
        if not self.is_underused(name) or self._drain.empty(self._context.simulation.snapshot.node_infos[name]):
            return False
        self._leaving[self._group_of[name].name] += 1
        return True

    def without_holders(self, names: Iterable[str]) -> tuple[list[Freed], int]:
        """The nodes that would go, and the number that were not tried."""
        pods = self._context.cluster.pods_by_node
        held = {name: self.holders(name, pods[name]) for name in names if self.is_underused(name)}
        freed, unchecked, work = [], 0, MOST_PODS
        for name in in_order_of_worth(held, self._context):
            if work > 0:
                work -= len(pods[name]) + 1
                holders = held[name].union(self.minimum(name))
                if self.remove(name) and held[name]:
                    freed.append(Freed(name, holders))
            elif held[name]:
                unchecked += 1
        return freed, unchecked

    def _settings(self, name: str) -> Iterator[Hold]:
        context, cause = self._context, Cause.SCALE_DOWN_DISABLED
        is_unready = context.simulation.readiness[name] is Readiness.UNREADY
        if not context.simulation.flags.enabled("scale-down-enabled"):
            yield Hold(cause, "Autoscaler", "Cluster Autoscaler", DisabledBy.FLAG)
        if is_unready and not context.simulation.flags.enabled("scale-down-unready-enabled"):
            yield Hold(cause, "Autoscaler", "Cluster Autoscaler", DisabledBy.UNREADY_FLAG)
        if context.cluster.nodes[name].metadata.annotations.get(SCALE_DOWN_DISABLED) == "true":
            yield Hold(cause, "NodeGroup", self._group_of[name].name, DisabledBy.ANNOTATION)

    def _of_pods(self, pods: Sequence[Pod]) -> Iterator[Hold]:
        for block, pod, detail in self._rules.lasting_blockages(pods):
            cause = BLOCKING_PODS[block].cause
            if block is Block.DISRUPTION_BUDGET:
                yield Hold(cause, "PodDisruptionBudget", f"{pod.namespace}/{detail}")
            elif block is not Block.NOT_REPLICATED or detail not in _OWNERS_IN_A_FORECAST:
                yield workload_holder(cause, pod, block, self._context)


def unneeded_nodes(context: AnalysisContext, bound: Iterable[Pod]) -> list[str]:
    """Those that go in the end, with these pods bound besides the cluster's. It changes the snapshot."""
    simulation, node_infos = context.simulation, context.simulation.snapshot.node_infos
    groups = (group for group in simulation.groups.values() if group.managed is not False)
    group_of = {node.name: group for group in groups for node in group.nodes if node.name in node_infos}
    pods = {name: list(context.cluster.pods_by_node[name]) for name in group_of}
    for pod in bound:
        pods.get(pod.node_name, []).append(pod)
    checks = {name: UtilizationCheck(group, simulation) for name, group in simulation.groups.items()}
    used = {name: checks[group.name].read(node_infos[name]) for name, group in group_of.items()}
    names = sorted((name for name in used if not used[name].is_high), key=lambda name: (used[name].share, name))
    order = {name: place for place, name in enumerate(reversed(names))}
    drain = Drain(simulation.snapshot, sorted(open_nodes(simulation), key=lambda one: order.get(one.name, -1)))
    removals = Removals(context, group_of, EvictionRules(simulation, context.autoscaler.now), drain, Counter())
    return [name for name in names if not removals.holders(name, pods[name]) and removals.remove(name)]
