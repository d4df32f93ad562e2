"""Changes to when Karpenter disrupts a NodePool's nodes."""

from msgspec.structs import replace

from decisions.cluster.karpenter import DisruptionBudget, NodePool
from decisions.diagnosis.changes.actions import PatchPool
from decisions.diagnosis.changes.pool_patches import is_built_in, with_spec
from decisions.karpenter.budgets import Reason


def with_disruption(pool: NodePool | None, **fields: object) -> PatchPool | None:
    if pool is None or is_built_in(pool):
        return None
    return PatchPool(pool, with_spec(pool, disruption=replace(pool.spec.disruption, **fields)))


def with_budget(pool: NodePool | None, nodes: int, reason: Reason) -> PatchPool | None:
    budget = DisruptionBudget(str(nodes), (reason.value,))
    return with_disruption(pool, budgets=(*pool.spec.disruption.budgets, budget)) if pool else None
