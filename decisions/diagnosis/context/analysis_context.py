"""What every detector starts from: one frame, what the autoscaler said, and the simulated cluster."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property

from msgspec import Struct

from decisions.cluster.names import HOSTNAME, instance_type_of, zone_of
from decisions.cluster.nodes import Node
from decisions.cluster.prices import ON_DEMAND, SPOT, OfferingKey, Prices, SourcedPrice
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.loop import open_nodes
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.context.partial_cluster import PartialCluster, partial_cluster
from decisions.diagnosis.context.wording_builder import GroupRefs, build_wording
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.wording_context import WordingContext
from decisions.karpenter.observed import ObservedKarpenter
from decisions.providers import capacity_type_of
from decisions.scheduler.node_info import NodeInfo


class AnalysisContext(Struct, frozen=True, dict=True):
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
    has_unread_pods: bool = False
    """For a what-if that has bound pods in a cluster whose own running pods were not read."""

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
        has_bound_pods = len(self.cluster.unbound_pods) < len(self.cluster.pods)
        return has_bound_pods and not (self.frame.is_partial or self.has_unread_pods)

    @cached_property
    def hostnames(self) -> frozenset[str | None]:
        """Of the nodes that exist, and not of those that a re-run or a what-if adds."""
        nodes = self.cluster.nodes
        return frozenset(nodes[name].labels.get(HOSTNAME) for name in self.simulation.readiness if name in nodes)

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
        groups = GroupRefs(self.cluster, self.autoscaler, self.simulation.groups, self.options.kube_context)
        return build_wording(self.partial, groups, self.prices.karpenters_currency, self.lost_zones)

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


def known_nodes(group: NodeGroup, frame: Frame) -> tuple[Node, ...] | None:
    """None when the group may have nodes that we do not see, or cannot match to it."""
    is_known = "Node" in frame.cluster.listed and not frame.is_partial and len(group.nodes) >= group.ready
    return group.nodes if is_known else None
