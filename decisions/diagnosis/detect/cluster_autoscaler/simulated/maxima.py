"""Higher maximum sizes that keep sibling groups balanced."""

from collections.abc import Iterable, Sequence
from math import ceil

from decisions.cluster_autoscaler.simulator.balancing import are_similar
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.changes.margins import limit_above
from decisions.diagnosis.detect.cluster_autoscaler.sibling_names import family_of


def with_siblings(group: NodeGroup, others: Iterable[NodeGroup], simulation: SimulatedCluster) -> list[NodeGroup]:
    """The group, and those that the autoscaler balances it with or that are its pool in another zone."""
    is_balanced, family = simulation.flags.enabled("balance-similar-node-groups"), family_of(group.name)

    def is_sibling(other: NodeGroup) -> bool:
        if other.zones != group.zones and family_of(other.name) == family:
            return True
        if group.template is None or other.template is None or not (is_balanced or other.zones != group.zones):
            return False
        return are_similar(group.template, other.template, simulation)

    return [group, *(other for other in others if other.name != group.name and is_sibling(other))]


def raised_evenly(groups: Sequence[NodeGroup], nodes: int) -> dict[str, int]:
    """Maxima that share so many new nodes among the groups, with a margin."""
    return {group.name: limit_above(group.size + ceil(nodes / len(groups))) for group in groups}
