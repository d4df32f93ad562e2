"""The node that a planned NodeClaim becomes."""

from decisions.cluster import names
from decisions.cluster.instance_types import InstanceType, Offering
from decisions.cluster.karpenter import CAPACITY_TYPE, INITIALIZED, REGISTERED
from decisions.cluster.nodes import Node, NodeSpec, NodeStatus
from decisions.cluster.quantity import Resources, exact_quantities
from decisions.cluster.wire import Condition, Metadata
from decisions.karpenter.requirements import is_well_known
from decisions.karpenter.simulator.nodes import PlannedClaim
from decisions.providers.aws.instance_types import ZONE_ID

_PREFERRED = {"reserved": 0, "spot": 1}
_USUAL_LABELS = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}


def best_offerings(claim: PlannedClaim) -> list[tuple[InstanceType, Offering]]:
    """Those among which the cloud picks at random.

    Reserved before spot before on-demand, then the cheapest, or without prices the smallest. Metal and accelerated
    types come last.
    """
    by_cost: dict[tuple[float, ...], list[tuple[InstanceType, Offering]]] = {}
    for one, offering in claim.pool.catalogue.offerings(claim.types, claim.requirements):
        kind = _PREFERRED.get(offering.capacity_type, len(_PREFERRED))
        price = float("inf") if offering.price is None else offering.price
        cost = _is_exotic(one), kind, price, one.capacity.get("cpu", 0), one.capacity.get("memory", 0)
        by_cost.setdefault(cost, []).append((one, offering))
    return by_cost[min(by_cost)]


def node_of(claim: PlannedClaim, instance_type: InstanceType, offering: Offering, name: str) -> Node:
    labels = _USUAL_LABELS | {
        key: min(allowed.values) if not allowed.is_complement else str(allowed.least or allowed.most or 1)
        for key, allowed in claim.requirements.items()
        if not allowed.allows_absence and not (allowed.is_complement and is_well_known(key))
    }
    labels |= {key: value for key, value in instance_type.labels.items() if value is not None}
    labels |= {names.INSTANCE_TYPE: instance_type.name, CAPACITY_TYPE: offering.capacity_type}
    labels |= dict.fromkeys(names.ZONE_KEYS, offering.zone)
    if zone_id := claim.pool.catalogue.zone_ids.get(offering.zone):
        labels[ZONE_ID] = zone_id
    return ready_node(
        name, labels, NodeSpec(taints=claim.pool.taints), instance_type.capacity, instance_type.allocatable
    )


def ready_node(name: str, labels: dict[str, str], spec: NodeSpec, capacity: Resources, allocatable: Resources) -> Node:
    own = {names.HOSTNAME: name, REGISTERED: "true", INITIALIZED: "true"}
    status = NodeStatus(exact_quantities(capacity), exact_quantities(allocatable), (Condition("Ready", "True"),))
    return Node(Metadata(name, labels=labels | own), spec, status)


def _is_exotic(instance_type: InstanceType) -> bool:
    accelerators = (name for name, amount in instance_type.capacity.items() if amount and "/" in name)
    return ".metal" in instance_type.name or any(not name.startswith("vpc.amazonaws.com/") for name in accelerators)
