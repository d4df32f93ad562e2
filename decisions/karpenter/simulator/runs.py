"""One scheduling run after another. A run counts each NodeClaim at its largest and in every zone that it may get, so it
can refuse a pod that the next run serves."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from decisions.cluster.karpenter import CAPACITY_TYPE
from decisions.cluster.names import ZONE
from decisions.cluster.pods import Pod
from decisions.karpenter.simulator.launch import node_of
from decisions.karpenter.simulator.nodes import ExistingNode, PlannedClaim
from decisions.karpenter.simulator.scheduler import Plan, Scheduler

_MOST_RUNS = 12


class Runs(Struct, frozen=True):
    first: Plan
    last: Plan
    claims: Sequence[PlannedClaim]
    """Of all the runs."""
    scheduler: Scheduler
    """As the last run left it."""
    nodes: Sequence[ExistingNode]
    """Those that the last run started from."""


def run_until_settled(
    start: Callable[[Sequence[Pod], Sequence[ExistingNode]], Scheduler],
    pods: Sequence[Pod],
    nodes: Sequence[ExistingNode],
) -> Runs:
    plans = [(scheduler := start(pods, nodes)).run()]
    while (plan := plans[-1]).claims and plan.refused and len(plans) < _MOST_RUNS:
        nodes = [*nodes, *(launched(claim, f"planned-{len(nodes) + at}") for at, claim in enumerate(plan.claims))]
        pods = [pod for pod in pods if pod.key in plan.refused or pod.key in plan.on_existing]
        plans.append((scheduler := start(pods, nodes)).run())
    return Runs(plans[0], plans[-1], [claim for plan in plans for claim in plan.claims], scheduler, nodes)


def launched(claim: PlannedClaim, name: str) -> ExistingNode:
    """With the smallest of its types, which is nearly always the one that the cloud picks."""
    catalogue, requirements = claim.pool.catalogue, claim.requirements
    bought = next(catalogue.smallest_first(claim.types))
    zones, kinds = requirements.allowed(ZONE), requirements.allowed(CAPACITY_TYPE)
    offering = next(o for o in bought.offerings if o.is_available and o.zone in zones and o.capacity_type in kinds)
    return ExistingNode(node_of(claim, bought, offering, name), None, claim.pods)
