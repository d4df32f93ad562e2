"""Builds each node class's catalogue from the evidence at hand."""

from dataclasses import replace

from decisions.cluster.instance_types import Offering
from decisions.cluster.karpenter import NodeClass
from decisions.cluster.prices import PriceList
from decisions.cluster.state import ClusterState
from decisions.karpenter.catalogue import Catalogue
from decisions.karpenter.observed import ObservedKarpenter
from decisions.karpenter.settings import KarpenterSettings
from decisions.providers.aws import instance_types as aws
from decisions.providers.aws.replies import AwsReplies


class Catalogues:
    def __init__(
        self, cluster: ClusterState, karpenter: ObservedKarpenter, replies: AwsReplies, prices: PriceList
    ) -> None:
        self._cluster, self._karpenter, self._replies, self._prices = cluster, karpenter, replies, prices
        self._built: dict[int, tuple[NodeClass | None, Catalogue]] = {}

    def of(self, node_class: NodeClass | None) -> Catalogue:
        """None stands for a class that was not read."""
        if id(node_class) not in self._built:
            # The class is kept, so that no other gets its id.
            self._built[id(node_class)] = node_class, self._build(node_class)
        return self._built[id(node_class)][1]

    def _build(self, node_class: NodeClass | None) -> Catalogue:
        if node_class is None or not self._replies.instance_types:
            return Catalogue((), is_whole=False)
        return aws_catalogue(node_class, self._replies, self._prices, self._karpenter.settings)


def aws_catalogue(
    node_class: NodeClass, replies: AwsReplies, prices: PriceList, settings: KarpenterSettings
) -> Catalogue:
    """Each type that AWS describes, offered in every zone where the class has a subnet."""
    zone_ids = {subnet.zone: subnet.zone_id for subnet in node_class.status.subnets}
    types = []
    for reply in {reply.name: reply for reply in replies.instance_types}.values():
        offerings = tuple(
            Offering(zone, kind, prices.price(reply.name, is_spot=kind == "spot"))
            for zone in zone_ids
            for kind in reply.supported_usage_classes
            if kind in ("on-demand", "spot")
        )
        sized = aws.instance_type(reply, node_class, settings.memory_overhead, settings.reserved_interfaces)
        types.append(replace(sized, offerings=offerings))
    return Catalogue(types, {zone: name for zone, name in zone_ids.items() if name})
