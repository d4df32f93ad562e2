"""The cluster-wide limits on nodes, cores, memory and GPUs."""

from collections.abc import Callable
from typing import NamedTuple

from decisions.cluster.names import GPU, GPU_KEYS
from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.scheduler.node_info import capacity_of


class Limit(NamedTuple):
    flag: str
    unit: str
    most: int
    used: float
    each: float
    """What one more node of the template takes."""
    prefix: str = ""
    """What stands before the maximum in the flag's value."""

    @property
    def nodes_left(self) -> int:
        return max(int((self.most - self.used) // self.each), 0)

    def __str__(self) -> str:
        unit = self.unit.removesuffix("s") if round(self.used) == 1 else self.unit
        more = "" if self.used >= self.most else f"; one more node would add {self.each:,.0f}"
        return f"the cluster has {self.used:,.0f} {unit} and --{self.flag} allows {self.most:,}{more}"


def node_limit(simulation: SimulatedCluster) -> Limit | None:
    most = simulation.flags.integer("max-nodes-total")
    return (
        Limit("max-nodes-total", "nodes", most, len(simulation.snapshot.node_infos) - simulation.uncounted, 1)
        if most
        else None
    )


def limits_for(simulation: SimulatedCluster, template: NodeTemplate) -> list[Limit]:
    """Those that are set, and that a node of this template counts towards."""
    flags = simulation.flags
    limits: list[Limit] = []

    def add(flag: str, unit: str, bounds: tuple[int, int], size: Callable[[Node], float], kind: str = "") -> None:
        if each := size(template.node):
            used = sum(size(node_info.node) for node_info in simulation.snapshot.node_infos.values())
            limits.append(Limit(flag, unit, bounds[1], used, each, f"{kind}{bounds[0]}:"))

    limits += filter(None, [node_limit(simulation)])
    for flag, unit, resource, scale in (
        ("cores-total", "cores", "cpu", 1000),
        ("memory-total", "GiB", "memory", 2**30),
    ):
        if flags.text(flag) != flags.default(flag):
            add(flag, unit, flags.bounds(flag), _sizer(resource, scale))
    for kind, bounds in flags.named_bounds("gpu-total").items():
        add("gpu-total", f"{kind} GPUs", bounds, _sizer(GPU, 1, kind), f"{kind}:")
    return limits


def _sizer(resource: str, scale: int, gpu_kind: str | None = None) -> Callable[[Node], float]:
    def size(node: Node) -> float:
        counts = gpu_kind is None or any(node.labels.get(key) == gpu_kind for key in GPU_KEYS)
        return capacity_of(node).get(resource, 0) / scale if counts else 0

    return size


def reached_limit(simulation: SimulatedCluster, template: NodeTemplate) -> Limit | None:
    return next((limit for limit in limits_for(simulation, template) if not limit.nodes_left), None)
