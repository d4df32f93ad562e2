"""NodePools, as an Analysis shows them."""

from decisions.cluster.karpenter import NODE_POOL, NodePool
from decisions.cluster.names import ZONE
from decisions.cluster.quantity import parse_resources
from decisions.diagnosis.analysis import Estimate, Group
from decisions.diagnosis.karpenter_context import KarpenterContext
from decisions.karpenter.requirements import requirement_set
from decisions.karpenter.simulator.scheduler import Plan


def report_pools(context: KarpenterContext, plan: Plan) -> list[Group]:
    return [_report(pool, context, plan) for _, pool in sorted(context.pools.items())]


def _report(pool: NodePool, context: KarpenterContext, plan: Plan) -> Group:
    nodes = [node for node in context.cluster.nodes.values() if node.labels.get(NODE_POOL) == pool.name]
    claims = [claim for claim in context.cluster.node_claims.values() if claim.pool == pool.name]
    catalogue, allowed = context.catalogue_of(pool), requirement_set(pool.spec.template.spec.requirements).allowed(ZONE)
    estimate = _estimate(pool, context, plan)
    return Group(
        name=pool.name,
        kind="NodePool",
        display_name=pool.name,
        zones=tuple(sorted(zone for zone in catalogue.values(ZONE, catalogue.everything) if zone in allowed)),
        ready=sum(node.is_ready for node in nodes),
        registered=len(nodes),
        upcoming=sum(not claim.status.is_true("Initialized") for claim in claims),
        target=len(claims),
        estimate=estimate,
        managed=True,
        healthy=pool.status.is_true("Ready") if pool.status.conditions else None,
        pending_pods=estimate.pods or 0,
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
