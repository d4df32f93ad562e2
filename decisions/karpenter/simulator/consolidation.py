"""Judges one scheduling run without a node: are its pods placed, and is the result cheaper?"""

from collections.abc import Sequence

from decisions.cluster.karpenter import CAPACITY_TYPE
from decisions.cluster.names import INSTANCE_TYPE, ZONE
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.karpenter.budgets import Reason
from decisions.karpenter.catalogue import Catalogue
from decisions.karpenter.disruption_checks import SPOT_TO_SPOT_TYPES, Check, Disruptable, DisruptionBlock
from decisions.karpenter.requirements import label_set
from decisions.karpenter.simulator.nodes import PlannedClaim
from decisions.karpenter.simulator.scheduler import Plan

_CAPACITY_TYPES = ("reserved", "spot", "on-demand")


def price_of(node: Node, catalogue: Catalogue) -> float | None:
    """Also of an offering that is sold out."""
    where = node.labels.get(ZONE), node.labels.get(CAPACITY_TYPE)
    own = catalogue.matching(INSTANCE_TYPE, label_set({INSTANCE_TYPE: node.instance_type or ""})[INSTANCE_TYPE])
    offerings = (o for one in catalogue.members(own) if one.name == node.instance_type for o in one.offerings)
    return next((offering.price for offering in offerings if (offering.zone, offering.capacity_type) == where), None)


def unplaced(plan: Plan, pods: Sequence[Pod], *, is_whole: bool) -> DisruptionBlock | None:
    """`is_whole` when every instance type is known."""
    if refused := tuple(pod.key for pod in pods if pod.key in plan.refused):
        return DisruptionBlock(Check.PLACES if is_whole else Check.UNPRICED, refused, is_sure=is_whole)
    for pod in pods:
        if (place := plan.on_existing.get(pod.key)) and not place.is_initialized:
            return DisruptionBlock(Check.UNINITIALIZED_PLACE, (pod.key,), (place.name,))
    return None


def consolidation(plan: Plan, node: Node, price: float | None, *, spot_to_spot: bool) -> DisruptionBlock | Disruptable:
    """For a run that placed every pod of the node."""
    if not plan.claims:
        return Disruptable(Reason.UNDERUTILIZED, 0, price)
    claim, is_whole = plan.claims[0], all(one.pool.catalogue.is_whole for one in plan.claims)
    if len(plan.claims) > 1:
        return DisruptionBlock(Check.ONE_REPLACEMENT, number=len(plan.claims), is_sure=is_whole)
    is_spot = node.labels.get(CAPACITY_TYPE) == "spot" and "spot" in claim.requirements.allowed(CAPACITY_TYPE)
    prices = _launch_prices(claim, ("spot",) if is_spot else _CAPACITY_TYPES)
    known = {
        name: (min(filter(None, own), default=0), max(filter(None, own), default=0))
        for name, own in prices.items()
        if None not in own
    }
    cheaper = {name for name, (_, dearest) in known.items() if price is not None and dearest < price}
    is_sure = is_whole and price is not None and len(known) == len(prices)
    best = min(known, key=lambda name: known[name][1], default=None)
    hold = DisruptionBlock(
        Check.PRICE,
        number=len(cheaper) if is_sure else None,
        price=price,
        replacement=(best, known[best][1]) if best else None,
        is_sure=is_sure,
    )
    if is_spot and not spot_to_spot:
        return hold._replace(check=Check.SPOT_GATE, is_sure=True)
    if price is None or not known:
        return DisruptionBlock(Check.UNPRICED, is_sure=False)
    if not cheaper:
        return hold
    types = sum(1 << place for place, one in enumerate(claim.pool.catalogue.types) if one.name in cheaper)
    if short := claim.pool.short_of_values(claim.requirements, types):
        return hold._replace(check=Check.MIN_VALUES, names=tuple(short))
    if is_spot and len(cheaper) < SPOT_TO_SPOT_TYPES:
        return hold._replace(check=Check.SPOT_TYPES, number=len(cheaper))
    first = min(claim.pool.catalogue.members(types), key=lambda one: known[one.name][0])
    lowest = min(
        (offering.price or 0 for offering in first.offerings if offering.is_available and offering.price), default=0
    )
    return Disruptable(Reason.UNDERUTILIZED, 1, price - known[first.name][0], price - lowest)


def _launch_prices(claim: PlannedClaim, kinds: Sequence[str]) -> dict[str, list[float | None]]:
    """For each type, the prices of its offerings of the first capacity type that it has."""
    offered: dict[str, dict[str, list[float | None]]] = {}
    for one, offering in claim.pool.catalogue.offerings(claim.types, claim.requirements):
        if offering.capacity_type in kinds:
            offered.setdefault(one.name, {}).setdefault(offering.capacity_type, []).append(offering.price)
    return {name: own[min(own, key=kinds.index)] for name, own in offered.items()}
