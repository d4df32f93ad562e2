"""The nodes of one group differ in size, so its template depends on which is the sample."""

from datetime import datetime, timedelta
from itertools import pairwise

from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.times import BEGINNING
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import listed
from decisions.scheduler.node_info import capacity_of

# Types of one nominal size, as a spot group mixes them, differ by less.
_MEMORY_TOLERANCE = 0.15
_ROLLOUT = timedelta(hours=2)


def mixed_instance_sizes(context: AnalysisContext, group: NodeGroup) -> Detection | None:
    sizes = _by_size(group) if group.managed is not False else {}
    if len(sizes) < 2 or (
        _is_being_replaced(context, group, sizes) and not context.was_raised(Cause.MIXED_INSTANCE_SIZES, group.name)
    ):
        return None
    described = [_described(size, nodes) for size, nodes in sizes.items()]
    return Unconverted(
        cause=Cause.MIXED_INSTANCE_SIZES,
        certainty=Certainty.CONFIRMED if group.managed else Certainty.LIKELY,
        subject=group.name,
        summary=f"{group.name} has nodes of different sizes: {listed(described)}. The autoscaler takes every new node "
        "to be like one sample, so it can ask for too many or too few, or turn down a pod that would fit.",
        evidence=tuple(Evidence(source="cluster", text=f"{group.name} has nodes of {text}") for text in described[:6]),
        fixes=(
            Fix(
                summary=f"Keep only instance types with the same CPU and memory in {group.name}, "
                "and give each other size its own group."
            ),
        ),
        waiting=Waiting(helps=False, summary="Its estimates change with the node that it samples."),
    )


def _by_size(group: NodeGroup) -> dict[tuple[int, int], list[Node]]:
    """By CPU and the least memory, smallest first."""
    kinds: dict[object, list[Node]] = {}
    for node in group.nodes:
        kinds.setdefault((node.status.capacity.get("cpu"), node.status.capacity.get("memory")), []).append(node)
    if len(kinds) < 2:
        return {}
    measured = ((capacity_of(nodes[0]), nodes) for nodes in kinds.values())
    known = [
        ((size["cpu"], size["memory"]), nodes) for size, nodes in measured if size.get("cpu") and size.get("memory")
    ]
    sizes: dict[tuple[int, int], list[Node]] = {}
    last = (0, 0)
    for size, nodes in sorted(known, key=lambda pair: pair[0]):
        if size[0] != last[0] or size[1] - last[1] > _MEMORY_TOLERANCE * size[1]:
            last = size
        sizes.setdefault(last, []).extend(nodes)
    return sizes


def _is_being_replaced(context: AnalysisContext, group: NodeGroup, sizes: dict[tuple[int, int], list[Node]]) -> bool:
    """After a change of instance type, all the nodes of the new size are young, and younger than all the others."""
    if group.cloud and group.cloud.mixes_types:
        return False
    spans = sorted((min(map(_born, nodes)), max(map(_born, nodes))) for nodes in sizes.values())
    return all(older[1] < newer[0] for older, newer in pairwise(spans)) and not context.is_older(spans[-1][0], _ROLLOUT)


def _born(node: Node) -> datetime:
    return node.metadata.creation_timestamp or BEGINNING


def _described(size: tuple[int, int], nodes: list[Node]) -> str:
    types = listed(sorted({node.instance_type for node in nodes if node.instance_type}), 3)
    return f"{size[0] / 1000:g} CPU with {size[1] / 2**30:.0f} GiB{f' ({types})' * bool(types)}"
