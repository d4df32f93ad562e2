"""NodePools, as an Analysis shows them."""

from collections import Counter
from collections.abc import Sequence

from decisions.cluster.karpenter import NODE_POOL, NodePool
from decisions.cluster.names import ZONE
from decisions.cluster.quantity import parse_resources
from decisions.diagnosis.analysis import Estimate, Group, Workload
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.karpenter.requirements import requirement_set
from decisions.karpenter.simulator.scheduler import Plan


def report_pools(context: KarpenterContext, plan: Plan, workloads: Sequence[Workload]) -> list[Group]:
    pending: Counter[str] = Counter()
    for workload in workloads:
        pending.update(dict.fromkeys(_pools_for(workload), len(workload.pods)))
    return [_report(pool, context, plan, pending[name]) for name, pool in sorted(context.pools.items())]


def _pools_for(workload: Workload) -> list[str]:
    """The NodePool whose NodeClaim the pods wait for, or else those that they fit."""
    nearest = workload.nearest_group
    if nearest and (workload.cause is Cause.SCALE_UP_IN_PROGRESS or not workload.groups):
        return [nearest]
    return [fit.name for fit in workload.groups if fit.fits]


def _report(pool: NodePool, context: KarpenterContext, plan: Plan, pending: int) -> Group:
    nodes = [node for node in context.cluster.nodes.values() if node.labels.get(NODE_POOL) == pool.name]
    claims = [claim for claim in context.cluster.node_claims.values() if claim.pool == pool.name]
    catalogue, allowed = context.catalogue_of(pool), requirement_set(pool.spec.template.spec.requirements).allowed(ZONE)
    return Group(
        name=pool.name,
        kind="NodePool",
        display_name=pool.name,
        zones=tuple(sorted(zone for zone in catalogue.values(ZONE, catalogue.everything) if zone in allowed)),
        ready=sum(node.is_ready for node in nodes),
        registered=len(nodes),
        upcoming=sum(not claim.status.is_true("Initialized") for claim in claims),
        target=len(claims),
        estimate=_estimate(pool, context, plan),
        managed=True,
        healthy=pool.status.is_true("Ready") if pool.status.conditions else None,
        pending_pods=pending,
        limits=parse_resources(pool.spec.limits),
        usage=parse_resources(pool.status.resources),
        weight=pool.spec.weight,
    )


def _estimate(pool: NodePool, context: KarpenterContext, plan: Plan) -> Estimate:
    planned = [claim for claim in plan.claims if claim.pool.name == pool.name]
    prices = [claim.hourly for claim in planned]
    is_priced = context.catalogue_of(pool).has_prices and None not in prices
    return Estimate(
        nodes=len(planned),
        pods=sum(len(claim.pods) for claim in planned),
        hourly=round(sum(filter(None, prices)), 6) if is_priced else None,
    )
