"""Similar groups, and how a scale-up is split between them."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from decisions.cluster import names
from decisions.cluster.label_index import Label
from decisions.cluster.quantity import Resources, format_amount
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.scheduler.node_info import allocatable_of, capacity_of

_IGNORED = (
    *(names.HOSTNAME, names.ZONE, names.REGION, names.BETA_ZONE, names.BETA_REGION),
    *("beta.kubernetes.io/fluentd-ds-ready", "kops.k8s.io/instancegroup"),
)


class Difference(NamedTuple):
    kind: str
    """label, capacity, allocatable or free."""
    key: str
    left: str | None
    right: str | None

    def __str__(self) -> str:
        return f"{self.kind} {self.key} is {self.left or 'absent'} on one and {self.right or 'absent'} on the other"


def differences(left: NodeTemplate, right: NodeTemplate, simulation: SimulatedCluster) -> list[Difference]:
    """Everything that keeps two templates from being similar."""
    flags = simulation.flags
    if keys := flags.values("balancing-label"):
        pairs = ((key, left.labels.get(key), right.labels.get(key)) for key in keys)
        return [Difference("label", key, one, other) for key, one, other in pairs if one is None or one != other]
    if simulation.provider.balances_by_pool and any(
        left.labels.get(key) and left.labels[key] == right.labels.get(key) for key in simulation.provider.group_labels
    ):
        return []
    found = _beyond(
        "capacity", capacity_of(left.node), capacity_of(right.node), 0, flags.number("memory-difference-ratio")
    )
    if not found:
        ratio = flags.number("max-allocatable-difference-ratio")
        found = _beyond("allocatable", allocatable_of(left.node), allocatable_of(right.node), ratio, ratio)
    if not found:
        ratio = flags.number("max-free-difference-ratio")
        found = _beyond("free", _free(left, simulation), _free(right, simulation), ratio, ratio)
    return found + [
        Difference("label", key, left.labels.get(key), right.labels.get(key))
        for key in sorted(_unlike_labels(left, right) - ignored_labels(simulation))
    ]


def are_similar(left: NodeTemplate, right: NodeTemplate, simulation: SimulatedCluster) -> bool:
    if compared_labels(left, simulation) != compared_labels(right, simulation):
        return False
    key = id(left), id(right), simulation.flags
    if key not in simulation.compared:
        simulation.compared[key] = not differences(left, right, simulation)
    return simulation.compared[key]


def compared_labels(template: NodeTemplate, simulation: SimulatedCluster) -> frozenset[Label]:
    """Equal for similar templates. Most pairs differ here, which is far quicker to see than all their differences."""
    key = id(template), simulation.flags
    if key not in simulation.compared_labels:
        labels, ignored = template.labels, ignored_labels(simulation)
        # A pool's templates are similar whatever their other labels.
        has_own_rule = simulation.flags.values("balancing-label") or simulation.provider.balances_by_pool
        compared = frozenset(() if has_own_rule else (label for label in labels.items() if label[0] not in ignored))
        simulation.compared_labels[key] = template, compared
    return simulation.compared_labels[key][1]


def _unlike_labels(left: NodeTemplate, right: NodeTemplate) -> set[str]:
    return {key for key, _ in left.labels.items() ^ right.labels.items()}


def ignored_labels(simulation: SimulatedCluster) -> set[str]:
    of_platform = simulation.provider.balancing_ignored_labels(simulation.behaviour.provider)
    return {*_IGNORED, *of_platform, *simulation.flags.values("balancing-ignore-label")}


def split(groups: Sequence[NodeGroup], nodes: int) -> dict[str, int]:
    """One node at a time to the smallest group that is below its maximum."""
    plan: dict[str, int] = {}
    smallest = [(group.size, place) for place, group in enumerate(groups) if group.headroom != 0]
    heapq.heapify(smallest)
    while nodes and smallest:
        size, place = heapq.heappop(smallest)
        group = groups[place]
        plan[group.name] = plan.get(group.name, 0) + 1
        nodes -= 1
        if plan[group.name] != group.headroom:
            heapq.heappush(smallest, (size + 1, place))
    return plan


def _free(template: NodeTemplate, simulation: SimulatedCluster) -> Resources:
    node_info = simulation.snapshot.new_node_info(template.node, template.pods)
    return {"cpu": node_info.cpu, "memory": node_info.memory}


def _beyond(kind: str, left: Resources, right: Resources, ratio: float, memory_ratio: float) -> list[Difference]:
    found = []
    for name in sorted(left.keys() | right.keys()):
        one, other = left.get(name), right.get(name)
        allowed = memory_ratio if name == "memory" else ratio
        if one is None or other is None or abs(one - other) > allowed * max(one, other):
            one_text, other_text = (None if amount is None else format_amount(name, amount) for amount in (one, other))
            found.append(Difference(kind, name, one_text, other_text))
    return found
