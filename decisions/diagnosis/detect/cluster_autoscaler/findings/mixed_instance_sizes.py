"""The nodes of one group differ in size, so its template depends on which is the sample."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import pairwise

from decisions.cluster.nodes import Node
from decisions.cluster.times import BEGINNING
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.causes.mixed_instance_sizes import HasSize, ListedTypes, MixedInstanceSizes, NodeSize
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.partial_cluster import PartialCluster
from decisions.diagnosis.detection import Detection
from decisions.providers.instance_names import nominal_size
from decisions.scheduler.node_info import capacity_of

_ROLLOUT = timedelta(hours=2)


def mixed_instance_sizes(context: AnalysisContext, group: NodeGroup) -> Detection | None:
    sizes = _by_size(group) if group.managed is not False else {}
    if len(sizes) < 2 or (
        _is_being_replaced(context, group, sizes) and not context.was_raised(Cause.MIXED_INSTANCE_SIZES, group.name)
    ):
        return None
    return MixedInstanceSizes(
        certainty=Certainty.CONFIRMED if group.managed else Certainty.LIKELY,
        subject=group.name,
        group=group.name,
        sizes=tuple(sizes),
        evidence=tuple(HasSize(group.name, size) for size in list(sizes)[:6]),
    )


def inferred_mixed_instance_sizes(partial: PartialCluster) -> Detection | None:
    """From the names of the instance types that a group lists."""
    for group in partial.declared_groups:
        nominal = {name: nominal_size(name) for name in group.instance_types}
        sizes = _merged(NodeSize(size["cpu"], size.get("memory", 0), (name,)) for name, size in nominal.items() if size)
        if len(sizes) > 1 and not group.weights:
            return MixedInstanceSizes(
                subject=group.name or UNNAMED,
                group=group.name,
                sizes=tuple(sizes),
                evidence=(ListedTypes(tuple(nominal), source="paste"),),
            )
    return None


def _by_size(group: NodeGroup) -> dict[NodeSize, list[Node]]:
    kinds: dict[object, list[Node]] = {}
    for node in group.nodes:
        kinds.setdefault((node.status.capacity.get("cpu"), node.status.capacity.get("memory")), []).append(node)
    exact: dict[NodeSize, list[Node]] = {}
    for nodes in kinds.values():
        capacity, types = capacity_of(nodes[0]), {node.instance_type for node in nodes if node.instance_type}
        if capacity.get("cpu") and capacity.get("memory"):
            exact.setdefault(NodeSize(capacity["cpu"], capacity["memory"], tuple(types)), []).extend(nodes)
    return {size: [node for part in parts for node in exact[part]] for size, parts in _merged(exact).items()}


def _merged(sizes: Iterable[NodeSize]) -> dict[NodeSize, list[NodeSize]]:
    """Groups nearly equal sizes. Each key is the smallest of its group, with all the group's instance types."""
    alike: list[list[NodeSize]] = []
    for size in sorted(sizes, key=lambda size: (size.cpu, not size.memory, size.memory)):
        if not (alike and alike[-1][0].is_like(size)):
            alike.append([])
        alike[-1].append(size)
    return {
        parts[0]._replace(instance_types=tuple(sorted({name for part in parts for name in part.instance_types}))): parts
        for parts in alike
    }


def _is_being_replaced(context: AnalysisContext, group: NodeGroup, sizes: dict[NodeSize, list[Node]]) -> bool:
    """After a change of instance type, all the nodes of the new size are young, and younger than all the others."""
    if group.cloud and group.cloud.mixes_types:
        return False
    spans = sorted((min(map(_created, nodes)), max(map(_created, nodes))) for nodes in sizes.values())
    return all(older[1] < newer[0] for older, newer in pairwise(spans)) and not context.is_older(spans[-1][0], _ROLLOUT)


def _created(node: Node) -> datetime:
    return node.metadata.creation_timestamp or BEGINNING
