"""Memory that is left over on nodes whose CPU is used up, and the reverse."""

from collections.abc import Sequence
from typing import NamedTuple

from decisions.cluster.names import GPU
from decisions.cluster.prices import ON_DEMAND
from decisions.diagnosis.analysis import NodeReport
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.cost_figures import Stranded, monthly
from decisions.diagnosis.words import counted
from decisions.providers import shape_of

_FULL = 0.8
"""A node counts once this share of its CPU or memory is requested."""
_WORTH_SAYING = 0.3
_MARGIN = 1.25
"""A smaller node reserves a larger share for the system."""
_GIB = 2**30


class _Load(NamedTuple):
    node: NodeReport
    cpu: float
    """The share that is requested; likewise `memory`."""
    memory: float


def stranded_capacity(nodes: Sequence[NodeReport], context: AnalysisContext) -> tuple[Stranded, ...]:
    full: dict[str, list[_Load]] = {}
    for node in nodes:
        if node.group and node.cpu and node.memory and node.idle_cpu is not None and node.idle_memory is not None:
            cpu, memory = 1 - node.idle_cpu / node.cpu, 1 - node.idle_memory / node.memory
            # A node with GPUs is bought for those.
            if max(cpu, memory) >= _FULL and GPU not in context.cluster.nodes[node.name].status.allocatable:
                full.setdefault(node.group, []).append(_Load(node, cpu, memory))
    found = filter(None, (_of_group(group, loads, context) for group, loads in full.items()))
    return tuple(sorted(found, key=lambda one: one.rank))


def _of_group(group: str, loads: Sequence[_Load], context: AnalysisContext) -> Stranded | None:
    """Over the whole group, since another shape does not help where the nodes lean both ways."""
    cpu, memory = sum(one.node.cpu or 0 for one in loads), sum(one.node.memory or 0 for one in loads)
    cpu_share = sum(one.cpu * (one.node.cpu or 0) for one in loads) / cpu
    memory_share = sum(one.memory * (one.node.memory or 0) for one in loads) / memory
    left = 1 - min(cpu_share, memory_share) / max(cpu_share, memory_share)
    is_memory = memory_share < cpu_share
    # In whole units, so that the record does not change with every pod.
    units = round(left * (memory / _GIB if is_memory else cpu / 1000))
    if left < _WORTH_SAYING or not units:
        return None
    what, bound = (f"{units:,} GiB of memory", "CPU") if is_memory else (counted(units, "CPU"), "memory")
    has = memory / _GIB / (cpu / 1000)
    summary = f"{bound[0].upper()}{bound[1:]} runs out first on {counted(len(loads), 'node')}, which strands {what}."
    if cpu_share > 0:
        summary += f" Pods request {has * memory_share / cpu_share:.1f} GiB for each CPU, and the nodes have {has:.1f}."
    better, saved = _better_type(loads, context)
    return Stranded(
        group=group,
        display_name=context.wording.name(group) if group in context.simulation.groups else group,
        resource="memory" if is_memory else "cpu",
        amount=units * (_GIB if is_memory else 1000),
        nodes=len(loads),
        summary=f"{summary} Each node's pods would fit on {better}." if better else summary,
        better_type=better,
        monthly=saved,
    )


def _better_type(loads: Sequence[_Load], context: AnalysisContext) -> tuple[str | None, float | None]:
    """The cheapest related type that holds the pods of every node. Only a price shows that a type is on sale."""
    types = {one.node.instance_type for one in loads}
    if len(types) > 1 or any(one.node.hourly is None for one in loads):
        return None, None
    cpu, memory = max(one.cpu for one in loads), max(one.memory for one in loads)
    own, options = shape_of(types.pop() or ""), []
    for name in context.prices.instance_types:
        if not (own and (other := shape_of(name)) and other.series == own.series):
            continue
        if other.cpus >= own.cpus * min(cpu * _MARGIN, 1) and other.gibibytes >= own.gibibytes * min(
            memory * _MARGIN, 1
        ):
            saved = [_saved(one.node, name, context) for one in loads]
            if None not in saved and (total := monthly(saved) or 0) > 0:
                options.append((total, name))
    return max(options)[::-1] if options else (None, None)


def _saved(node: NodeReport, instance_type: str, context: AnalysisContext) -> float | None:
    """Two sources may differ by a discount, so only prices from one are compared."""
    price = context.prices.of(instance_type, node.zone, node.capacity_type or ON_DEMAND)
    return (node.hourly or 0) - price.hourly if price and price.source == node.price_source else None
