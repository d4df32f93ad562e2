"""Builds each node class's catalogue from the evidence at hand."""

from collections import defaultdict
from collections.abc import Collection
from copy import copy
from functools import cached_property

from msgspec.structs import replace

from decisions.cluster.instance_types import Offering
from decisions.cluster.karpenter import NodeClass
from decisions.cluster.names import ZONE, zone_of
from decisions.cluster.prices import OfferingKey, Prices
from decisions.cluster.state import ClusterState
from decisions.karpenter.catalogue import Catalogue
from decisions.karpenter.observed import ObservedKarpenter
from decisions.karpenter.sizing import Sizing
from decisions.karpenter.unavailable import UnavailableOffering, shortages
from decisions.providers.aws.replies import AwsReplies

_CAPACITY_TYPES = ("on-demand", "spot")
_SMALLEST_REGION = 50
"""In instance types."""


class Catalogues:
    def __init__(
        self, cluster: ClusterState, karpenter: ObservedKarpenter, replies: AwsReplies, prices: Prices
    ) -> None:
        self._cluster, self._karpenter, self._replies, self._prices = cluster, karpenter, replies, prices
        self._built: dict[int, tuple[NodeClass | None, Catalogue]] = {}
        self._lost_zones: Collection[str] = ()

    def without_zones(self, lost: Collection[str]) -> "Catalogues":
        """A copy in which nothing can be bought in these zones."""
        changed = copy(self)
        changed._built, changed._lost_zones = {}, (*self._lost_zones, *lost)
        return changed

    def of(self, node_class: NodeClass | None) -> Catalogue:
        """None stands for a class that was not read."""
        if id(node_class) not in self._built:
            # The class is kept, so that no other gets its id.
            self._built[id(node_class)] = node_class, self._build(node_class)
        return self._built[id(node_class)][1]

    @cached_property
    def shortages(self) -> list[UnavailableOffering]:
        """Oldest first, past ones included."""
        return list(shortages(self._karpenter, self._cluster.node_pools))

    @cached_property
    def unavailable(self) -> dict[OfferingKey, UnavailableOffering]:
        """The shortages that hold now."""
        return {one.offering: one for one in self.shortages if one.holds_at(self._karpenter.now)}

    @cached_property
    def has_every_type(self) -> bool:
        """Whether the metrics or AWS's replies list the region's types, and not a few of them."""
        described, measured = self._sizing.described, self._karpenter.measured
        if self._measured_offerings and self._sizing.seen | self._measured_offerings.keys() <= measured.cpus.keys():
            return True
        # For Cluster Autoscaler, only the types of its groups are read.
        is_excerpt = bool(self._replies.auto_scaling_groups) and len(described) < _SMALLEST_REGION
        return bool(described) and not is_excerpt and self._sizing.seen <= described.keys()

    @cached_property
    def _sizing(self) -> Sizing:
        return Sizing(self._cluster, self._karpenter, self._replies)

    @cached_property
    def _measured_offerings(self) -> dict[str, list[OfferingKey]]:
        measured, found = self._karpenter.measured, defaultdict(list)
        for key, is_available in measured.available.items():
            # A reservation that does not exist is listed too.
            if is_available or key.capacity_type in _CAPACITY_TYPES:
                found[key.instance_type].append(key)
        return dict(found)

    def _build(self, read: NodeClass | None) -> Catalogue:
        sizing, node_class = self._sizing, read or self._unread_class()
        is_changed = read is not None and read is not self._cluster.node_classes.get((read.kind, read.name))
        zone_ids = {subnet.zone: subnet.zone_id for subnet in node_class.status.subnets}
        zones = dict.fromkeys(zone_ids or self._zones_seen)
        guessed = () if self.has_every_type else sorted(sizing.seen | sizing.named)
        names = dict.fromkeys((*sizing.described, *self._measured_offerings, *guessed))
        sized = filter(None, (sizing.sized(name, node_class, is_changed=is_changed) for name in names))
        types = [replace(one, offerings=self._offerings(one.name, zones)) for one in sized]
        is_whole = self.has_every_type and bool(zone_ids) and node_class.kind != "AKSNodeClass"
        built = Catalogue(types, {zone: name for zone, name in zone_ids.items() if name}, is_whole=is_whole)
        return built.without_zones(self._lost_zones) if self._lost_zones else built

    def _offerings(self, name: str, zones: dict[str, None]) -> tuple[Offering, ...]:
        available, unavailable = self._karpenter.measured.available, self.unavailable
        keys = [key for key in self._measured_offerings.get(name, ()) if key.zone in zones]
        if name not in self._measured_offerings:
            reply = self._sizing.described.get(name)
            kinds = [
                kind
                for kind in (reply.supported_usage_classes if reply else _CAPACITY_TYPES)
                if kind in _CAPACITY_TYPES
            ]
            keys = [OfferingKey(name, zone, kind) for zone in zones for kind in kinds]
        offerings = []
        for key in keys:
            is_short = bool(unavailable) and (key in unavailable or key._replace(zone="") in unavailable)
            price = self._prices.compared_by_karpenter(key)
            offerings.append(Offering(key.zone, key.capacity_type, price, available.get(key, True) and not is_short))
        return tuple(offerings)

    def _unread_class(self) -> NodeClass:
        references = (pool.spec.template.spec.node_class_ref for pool in self._cluster.node_pools.values())
        unread = (one.kind for one in references if (one.kind, one.name) not in self._cluster.node_classes)
        return NodeClass(kind=next(unread, "EC2NodeClass"))

    @cached_property
    def _zones_seen(self) -> list[str]:
        """For a class whose subnets are not known."""
        cluster = self._cluster
        specs = [pool.spec.template.spec for pool in cluster.node_pools.values()]
        asked = (one.values for spec in specs for one in spec.requirements if one.key == ZONE and one.operator == "In")
        zones = {zone_of(one.labels) for one in (*cluster.nodes.values(), *cluster.node_claims.values())}.union(*asked)
        zones.update(key.zone for key, is_available in self._karpenter.measured.available.items() if is_available)
        return sorted(filter(None, zones))
