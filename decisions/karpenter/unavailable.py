"""The offerings that Karpenter was refused, and leaves out for a while."""

import re
from collections.abc import Container, Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from decisions.cluster.karpenter import CAPACITY_TYPE, NodePool
from decisions.cluster.names import GENERATED_NAME
from decisions.cluster.prices import OfferingKey
from decisions.cluster.times import parse_duration
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.observed import ObservedKarpenter
from decisions.karpenter.requirements import requirement_set

LAUNCH_REFUSED = ("InsufficientCapacityError", "failed launching nodeclaim")
_MARKED = "removing offering from offerings"
_AWS = re.compile(r"have sufficient (\S{1,60}) capacity in the Availability Zone you requested \(([\w-]{1,60})\)")
_AWS_UNSOLD = re.compile(r"type \((\S{1,60})\) is not supported in your requested Availability Zone \(([\w-]{1,60})\)")
_AZURE = re.compile(r"unavailable for instance type (\S{1,60}) in zone \S{0,60} with capacity type ([\w-]{1,20})")
_AWS_LASTS = timedelta(minutes=3)
_AZURE_LASTS = {"spot": timedelta(hours=1), "on-demand": timedelta(hours=23)}


class UnavailableOffering(NamedTuple):
    offering: OfferingKey
    """An empty zone stands for every zone."""
    said: KarpenterMessage
    lasts: timedelta

    def holds_at(self, moment: datetime | None) -> bool:
        return (
            not (moment and self.said.at) or timedelta() <= moment - self.said.at.replace(microsecond=0) <= self.lasts
        )


def shortages(karpenter: ObservedKarpenter, pools: Mapping[str, NodePool]) -> Iterator[UnavailableOffering]:
    """Oldest first, past ones included. An error names only some of the offerings that were refused."""
    for said in karpenter.with_reason(_MARKED, *LAUNCH_REFUSED):
        if said.reason == _MARKED:
            name, zone, kind = (str(said.details.get(key, "")) for key in ("instance-type", "zone", "capacity-type"))
            lasts = parse_duration(str(said.details.get("ttl", ""))) or _AWS_LASTS
            yield UnavailableOffering(OfferingKey(name, zone, kind), said, lasts)
        for name, zone in _AWS.findall(said.text) + _AWS_UNSOLD.findall(said.text):
            yield UnavailableOffering(OfferingKey(name, zone, _capacity_type(said, pools)), said, _AWS_LASTS)
        for name, kind in _AZURE.findall(said.text):
            yield UnavailableOffering(OfferingKey(name, "", kind), said, _AZURE_LASTS.get(kind, _AWS_LASTS))


def pool_in_name(claim: str, pools: Container[str]) -> str:
    """Karpenter names a NodeClaim after its NodePool, so this holds once it is gone. Empty for any other name."""
    stem = claim.rpartition("-")[0]
    return stem if stem in pools or GENERATED_NAME.fullmatch(claim) else ""


def _capacity_type(said: KarpenterMessage, pools: Mapping[str, NodePool]) -> str:
    """AWS's error does not say."""
    pool = pools.get(pool_in_name(said.claim, pools))
    allowed = requirement_set(pool.spec.template.spec.requirements if pool else ()).allowed(CAPACITY_TYPE)
    is_spot = "on-demand" not in allowed or ("spot" in allowed and "Spot" in said.text)
    return "spot" if is_spot else "on-demand"
