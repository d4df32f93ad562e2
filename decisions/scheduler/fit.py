"""All the filters for one kind of pod."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import cast

from decisions.cluster.pods import PodTemplate
from decisions.scheduler.filters import (
    dynamic_resources,
    inter_pod_affinity,
    node_affinity,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    node_volume_limits,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.filters.node_resources_fit import room
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot

# The scheduler's order. NodeName is missing because a pod that names a node is bound already.
_PLUGINS = (
    *(node_unschedulable, taint_toleration, node_affinity, node_ports, node_resources_fit),
    *(volume_restrictions, node_volume_limits, volume_binding, volume_zone),
    *(pod_topology_spread, inter_pod_affinity, dynamic_resources),
)
_VOLUME_PLUGINS = (volume_restrictions, node_volume_limits, volume_binding, volume_zone)
_PLUGINS_WITHOUT_VOLUMES = tuple(plugin for plugin in _PLUGINS if plugin not in _VOLUME_PLUGINS)


class Fit:
    """Stays valid as pods and nodes come and go. Get it from `fit_of` again after a new pod template is added."""

    def __init__(self, pod_info: PodInfo, snapshot: Snapshot) -> None:
        self.pod_info = pod_info
        self._snapshot = snapshot
        plugins = _PLUGINS if pod_info.pod_template.spec.volumes else _PLUGINS_WITHOUT_VOLUMES
        checks = {plugin: plugin.prepare(pod_info, snapshot) for plugin in plugins}
        self._checks = [check for check in checks.values() if check]
        self.has_passing_rules = bool(
            checks[pod_topology_spread] or pod_info.pod_template.spec.affinity.pod_affinity.required
        )
        """Whether a node that fails may pass once other pods are placed."""
        self._shares_volumes = checks.get(volume_restrictions) is not None

    def failures(self, node_info: NodeInfo) -> list[Failure]:
        """All failures, where the scheduler would stop at the first plugin. The node must be in the snapshot."""
        return [failure for check in self._checks for failure in check(node_info)]

    def passes(self, node_info: NodeInfo) -> bool:
        if not room(self.pod_info, node_info):
            return False
        for check in self._checks:  # noqa: SIM110 - a generator costs too much on this path
            if check(node_info):
                return False
        return True

    def roomy(self, node_infos: Iterable[NodeInfo]) -> list[NodeInfo]:
        """Those with the CPU, memory and a slot for one such pod: a quick first check."""
        cpu, memory = self.pod_info.cpu or -(2**63), self.pod_info.memory or -(2**63)
        return [
            node_info
            for node_info in node_infos
            if node_info.cpu >= cpu and node_info.memory >= memory and node_info.slots > 0
        ]

    def is_local(self, own_keys: Collection[str]) -> bool:
        """True when placing such a pod on one node cannot change whether another node passes.

        `own_keys` are the labels whose value differs on every node.
        """
        if self._shares_volumes or self.has_passing_rules:
            return False
        return all(key in own_keys for key in self._self_repelling_keys)

    def tells_apart(self, own_keys: Collection[str]) -> bool:
        """Whether copies of one node can differ for this pod in more than CPU, memory and slots."""
        return bool(self.pod_info.ports or self.pod_info.others or self._shares_volumes) or any(
            key in own_keys for key in self._topology_keys
        )

    def local_room(self, node_info: NodeInfo) -> int:
        """How many such pods a passing node takes, when `is_local`."""
        if self.pod_info.devices and self.pod_info.devices.whole:
            return 1
        alone = self.pod_info.ports or any(key in node_info.labels for key in self._self_repelling_keys)
        return 1 if alone else room(self.pod_info, node_info)

    @cached_property
    def _topology_keys(self) -> set[str]:
        spec = self.pod_info.pod_template.spec
        return {
            *(failure.key for _, failure in inter_pod_affinity.repulsions(self.pod_info, self._snapshot)),
            *(term.topology_key for term in spec.affinity.pod_affinity.required),
            *(constraint.topology_key for constraint in spec.topology_spread_constraints if constraint.is_hard),
        }

    @cached_property
    def _self_repelling_keys(self) -> list[str]:
        return [term.key for term in self.pod_info.anti_affinity if term.selection.selects(self.pod_info.pod_template)]


def fit_of(pod_template: PodTemplate, snapshot: Snapshot) -> Fit:
    pod_info = snapshot.pod_info(pod_template)
    fit = cast("Fit | None", snapshot.prepared.get(pod_info))
    if fit is None:
        fit = snapshot.prepared[pod_info] = Fit(pod_info, snapshot)
    return fit
