"""What every detector starts from: one frame, what the autoscaler said, and the simulated cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from decisions.cluster.managers import manager_of
from decisions.cluster.names import UNREACHABLE_TAINT, instance_type_of, zone_of
from decisions.cluster.nodes import Node
from decisions.cluster.prices import ON_DEMAND, SPOT, OfferingKey, Prices, SourcedPrice
from decisions.cluster.replicas import Replicas
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.loop import open_nodes
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory import Memory
from decisions.diagnosis.partial_cluster import PartialCluster, partial_cluster
from decisions.diagnosis.wording_context import AutoscalerCommands, WordingContext
from decisions.karpenter.observed import ObservedKarpenter
from decisions.providers import capacity_type_of, short_name
from decisions.providers.base import GroupRef
from decisions.providers.names import display_names
from decisions.scheduler.node_info import NodeInfo


@dataclass(frozen=True)
class AnalysisContext:
    frame: Frame
    autoscaler: ObservedAutoscaler
    """What the autoscaler said."""
    simulation: SimulatedCluster
    """What the re-run starts from."""
    memory: Memory
    """As it was before this frame."""
    options: Options
    faults: Mapping[str, Detection]
    """Why a group cannot grow, limits aside. Such a group is `paused` in the simulation."""
    karpenter: ObservedKarpenter | None = None
    lost_zones: tuple[str, ...] = ()
    """Those that a what-if takes away."""

    @property
    def cluster(self) -> ClusterState:
        return self.frame.cluster

    @cached_property
    def has_cluster_autoscaler(self) -> bool:
        """It is assumed, unless the evidence shows Karpenter and no sign of it."""
        return self.karpenter is None or self.autoscaler.is_seen

    @cached_property
    def prices(self) -> Prices:
        measured = self.karpenter.measured.prices if self.karpenter else {}
        from_aws = {
            OfferingKey(one.instance_type, one.spot_zone, SPOT if one.spot_zone else ON_DEMAND): one.hourly
            for one in self.frame.replies.prices
        }
        return Prices(self.frame.prices, self.frame.price_source, measured, from_aws)

    def purchase_of(
        self, labels: Mapping[str, str], group: str | None = None
    ) -> tuple[str | None, SourcedPrice | None]:
        """A node's capacity type and price. Where nothing gives the first, the price is that of on-demand."""
        known = self.simulation.groups.get(group or "")
        capacity_type = capacity_type_of(labels) or (known.cloud.buys if known and known.cloud else None)
        if not self.prices.instance_types:
            return capacity_type, None
        price = self.prices.of(instance_type_of(labels), zone_of(labels), capacity_type or ON_DEMAND)
        # AWS and Karpenter give the price of Linux.
        is_windows = labels.get("kubernetes.io/os") == "windows"
        return capacity_type, None if price and is_windows and price.source in ("aws", "metrics") else price

    @cached_property
    def sees_all_pods(self) -> bool:
        """Without the running pods, every node would look empty."""
        return not self.frame.is_partial and len(self.cluster.unbound_pods) < len(self.cluster.pods)

    @property
    def was_rerun(self) -> bool:
        return bool(self.cluster.nodes or self.frame.templates)

    @property
    def ignores_resource_claims(self) -> bool:
        """True only when the autoscaler is known to run without dynamic resource allocation."""
        flags = self.autoscaler.flags
        is_off = flags.known and not flags.enabled("enable-dynamic-resource-allocation")
        return is_off or Change.RESOURCE_CLAIMS not in self.simulation.behaviour

    @cached_property
    def open_nodes(self) -> list[NodeInfo]:
        """The nodes whose room pending pods may use."""
        return [node_info for node_info in open_nodes(self.simulation) if self.sees_all_pods or not node_info.is_real]

    @cached_property
    def partial(self) -> PartialCluster:
        """What detectors infer from, where there is too little to simulate."""
        return partial_cluster(self.frame, self.autoscaler)

    @cached_property
    def wording(self) -> WordingContext:
        frame, autoscaler = self.partial.frame, self.partial.autoscaler
        installation, provider = autoscaler.installation, autoscaler.provider
        commands = replace(
            commands_for(installation, frame.cluster, provider.autoscaler_deployment, provider.autoscaler_namespace),
            status_name=autoscaler.flags.text("status-config-map-name"),
            hidden_log=provider.hidden_log() if installation.hidden else None,
            resource=provider.autoscaler_resource,
        )
        return WordingContext(
            provider,
            autoscaler.flags,
            commands,
            self._group,
            frame.dated,
            frame.is_partial,
            self.options.kube_context,
            display_names=self._display_names(),
            version=autoscaler.version,
            currency=self.prices.karpenters_currency,
            lost_zones=frozenset((*self.lost_zones, *_unreachable_zones(frame.cluster))),
        )

    def _display_names(self) -> dict[str, str]:
        """Also by the shorter spelling that some messages use."""
        shown = display_names([self._group(name) for name in self.simulation.groups])
        return {short_name(name): text for name, text in shown.items()} | shown

    def _group(self, name: str) -> GroupRef:
        group = self.simulation.groups.get(name)
        any_node = next(iter(self.cluster.nodes.values()), None)
        if group is None:
            return GroupRef(name, node=any_node, kube_context=self.options.kube_context)
        return replace(
            group_ref(group),
            is_cloud_name=group.cloud is not None or name in self.autoscaler.named_groups,
            node=group.nodes[0] if group.nodes else any_node,
            scalable=group.cloud.scalable if group.cloud else None,
            declared=group.cloud.declared if group.cloud else None,
            kube_context=self.options.kube_context,
            discovery_tags=tuple(key for rule in self.autoscaler.flags.discovery_tags for key in rule),
        )

    def was_raised(self, cause: str, subject: str) -> bool:
        """A finding that the last frame had does not lapse just because nodes are coming or going."""
        return (cause, subject) in self.memory.raised

    def age(self, moment: datetime | None) -> timedelta | None:
        now = self.autoscaler.now
        return now - moment if now and moment else None

    def is_older(self, moment: datetime | None, span: timedelta) -> bool:
        """False when the age is unknown."""
        age = self.age(moment)
        return age is not None and age > span


def commands_for(
    replicas: Replicas, cluster: ClusterState, usual_name: str, usual_namespace: str = "kube-system"
) -> AutoscalerCommands:
    kind, name, namespace = "Deployment", usual_name, replicas.namespace or usual_namespace
    if pod := next(iter(replicas.pods), None):
        kind, name = cluster.workload_of(pod.pod_template, pod.name)
    elif replicas.controller:
        kind, name = replicas.controller.kind, replicas.controller.name
    controller = cluster.controllers.get((kind, namespace, name))
    manager = manager_of(controller.metadata) if controller else None
    return AutoscalerCommands(namespace, f"{kind.lower()}/{name}", pod.name if pod else None, "", None, manager)


def group_ref(group: NodeGroup) -> GroupRef:
    return GroupRef(
        group.name,
        labels=group.template.labels if group.template else {},
        tags=group.cloud.tags if group.cloud else {},
        zones=group.zones,
        min=group.min,
        max=group.max,
        target=group.target,
    )


def _unreachable_zones(cluster: ClusterState) -> list[str]:
    """Zones in which no node answers. One node alone says nothing about its zone."""
    silent: dict[str, list[bool]] = {}
    for node in cluster.nodes.values():
        if zone := node.zone:
            silent.setdefault(zone, []).append(any(taint.key == UNREACHABLE_TAINT for taint in node.spec.taints))
    return [zone for zone, nodes in silent.items() if len(nodes) > 1 and all(nodes)]


def known_nodes(group: NodeGroup, frame: Frame) -> tuple[Node, ...] | None:
    """None when the group may have nodes that we do not see, or cannot match to it."""
    is_known = "Node" in frame.cluster.listed and not frame.is_partial and len(group.nodes) >= group.ready
    return group.nodes if is_known else None
