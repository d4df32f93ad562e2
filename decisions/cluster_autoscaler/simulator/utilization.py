"""How full a node is, as scale-down measures it."""

from contextlib import suppress
from typing import NamedTuple

from decisions.cluster.names import GPU, GPU_KEYS, NODE_TEMPLATE_TAG
from decisions.cluster_autoscaler.simulator.cluster import World
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.versions import Change
from decisions.scheduler.node_info import Host, allocatable_of
from decisions.scheduler.requests import regular_requests


class Utilization(NamedTuple):
    resource: str
    share: float
    threshold: float
    is_high: bool


def group_option(group: NodeGroup, flag: str) -> str | None:
    """A tag on the group that overrides the flag."""
    tags = group.asg.tag_values if group.asg else {}
    return tags.get(f"{NODE_TEMPLATE_TAG}autoscaling-options/{flag.replace('-', '')}")


class Gauge:
    """For the nodes of one group."""

    def __init__(self, group: NodeGroup, world: World) -> None:
        flags = world.flags
        self._threshold = _number(group, "scale-down-utilization-threshold", world)
        self._gpu_threshold = _number(group, "scale-down-gpu-utilization-threshold", world)
        own = group_option(group, "ignore-daemonsets-utilization")
        self._ignores_daemons = own.lower() == "true" if own else flags.enabled("ignore-daemonsets-utilization")
        self._ignores_mirrors = flags.enabled("ignore-mirror-pods-utilization")
        self._counts_all = Change.FULL_REQUESTS_IN_UTILIZATION in world.behaviour
        self._is_inclusive = Change.THRESHOLD_IS_INCLUSIVE in world.behaviour

    def read(self, host: Host) -> Utilization:
        allocatable = allocatable_of(host.node)
        has_gpu = not host.labels.keys().isdisjoint(GPU_KEYS)
        resources = (GPU,) if has_gpu else ("cpu", "memory")
        share, resource = max((self._share(host, name, allocatable.get(name, 0)), name) for name in resources)
        threshold = self._gpu_threshold if has_gpu else self._threshold
        return Utilization(resource, share, threshold, share > threshold if self._is_inclusive else share >= threshold)

    def _share(self, host: Host, resource: str, allocatable: int) -> float:
        asked = allocatable - host.free(resource)
        if self._ignores_daemons or self._ignores_mirrors or not self._counts_all:
            asked = 0
            for demand, count in host.residents.items():
                shape, spec = demand.shape, demand.shape.spec
                is_plain = self._counts_all or not (spec.init_containers or spec.overhead or spec.resources)
                amount = (demand.requests if is_plain else regular_requests(spec)).get(resource, 0) * count
                if (self._ignores_daemons and shape.is_daemon) or (self._ignores_mirrors and shape.is_mirror):
                    allocatable -= amount
                else:
                    asked += amount
        return asked / allocatable if allocatable > 0 else 0


def _number(group: NodeGroup, flag: str, world: World) -> float:
    with suppress(ValueError):
        return float(group_option(group, flag) or "")
    return world.flags.number(flag)
