"""How full a node is, as scale-down measures it."""

from typing import NamedTuple

from decisions.cluster.names import GPU, NODE_TEMPLATE_TAG
from decisions.cluster.quantity import parse_number
from decisions.cluster_autoscaler.flags import threshold_flag
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.gpus import allocatable_gpu, expects_gpu, gpu_resources
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.versions import Change
from decisions.scheduler.node_info import NodeInfo, allocatable_of
from decisions.scheduler.requests import regular_requests


class Utilization(NamedTuple):
    resource: str
    share: float
    threshold: float
    is_high: bool
    is_gpu: bool
    is_set_by_group: bool


def group_option(group: NodeGroup, flag: str) -> str | None:
    """A tag on the group that overrides the flag."""
    tags = group.cloud.tags if group.cloud else {}
    return tags.get(f"{NODE_TEMPLATE_TAG}autoscaling-options/{flag.replace('-', '')}")


class UtilizationCheck:
    """For the nodes of one group."""

    def __init__(self, group: NodeGroup, simulation: SimulatedCluster) -> None:
        flags = simulation.flags
        self._thresholds = {is_gpu: _number(group, threshold_flag(is_gpu), simulation) for is_gpu in (False, True)}
        own = group_option(group, "ignore-daemonsets-utilization")
        self._ignores_daemons = own.lower() == "true" if own else flags.enabled("ignore-daemonsets-utilization")
        self._ignores_mirrors = flags.enabled("ignore-mirror-pods-utilization")
        self._gpus = gpu_resources(simulation.behaviour)
        self._devices = simulation.cluster.devices if flags.enabled("enable-dynamic-resource-allocation") else None
        self._counts_all = Change.FULL_REQUESTS_IN_UTILIZATION in simulation.behaviour
        self._is_inclusive = Change.THRESHOLD_IS_INCLUSIVE in simulation.behaviour

    def read(self, node_info: NodeInfo) -> Utilization:
        allocatable = allocatable_of(node_info.node)
        gpu = allocatable_gpu(node_info.node, self._gpus)
        has_gpu = gpu is not None or expects_gpu(node_info.node)
        if not has_gpu and self._devices and (busiest := self._devices.busiest_pool(node_info.name)):
            share, resource = busiest
        else:
            resources = (gpu or GPU,) if has_gpu else ("cpu", "memory")
            share, resource = max((self._share(node_info, name, allocatable.get(name, 0)), name) for name in resources)
        threshold, is_own = self._thresholds[has_gpu]
        is_high = share > threshold if self._is_inclusive else share >= threshold
        return Utilization(resource, share, threshold, is_high, has_gpu, is_own)

    def _share(self, node_info: NodeInfo, resource: str, allocatable: int) -> float:
        asked = allocatable - node_info.free(resource)
        if self._ignores_daemons or self._ignores_mirrors or not self._counts_all:
            asked = 0
            for pod_info, count in node_info.residents.items():
                pod_template, spec = pod_info.pod_template, pod_info.pod_template.spec
                is_plain = self._counts_all or not (spec.init_containers or spec.overhead or spec.resources)
                amount = (pod_info.requests if is_plain else regular_requests(spec)).get(resource, 0) * count
                if (self._ignores_daemons and pod_template.is_daemon) or (
                    self._ignores_mirrors and pod_template.is_mirror
                ):
                    allocatable -= amount
                else:
                    asked += amount
        return asked / allocatable if allocatable > 0 else 0


def _number(group: NodeGroup, flag: str, simulation: SimulatedCluster) -> tuple[float, bool]:
    """The value, and whether the group sets it."""
    own = parse_number(group_option(group, flag) or "")
    return (simulation.flags.number(flag), False) if own is None else (own, True)
