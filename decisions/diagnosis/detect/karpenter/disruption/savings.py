"""Which nodes Karpenter would remove or replace if what holds them were gone."""

from collections.abc import Iterator, Sequence

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.cost_figures import Freed, Hold
from decisions.diagnosis.detect.holders import in_order_of_worth, workload_holder
from decisions.diagnosis.detect.node_stay import NodeStay
from decisions.karpenter.budgets import Reason
from decisions.karpenter.disruption_checks import Check, Disruptable, DisruptionBlock
from decisions.karpenter.simulator.disruption import Candidate, Disruptions

WAITS = (Check.NOMINATED, Check.CONSOLIDATE_AFTER)
_OF_A_POOL = {
    Check.NODE_ANNOTATION: Cause.SCALE_DOWN_DISABLED,
    Check.NEVER: Cause.SCALE_DOWN_DISABLED,
    Check.WHEN_EMPTY: Cause.SCALE_DOWN_DISABLED,
    Check.BUDGET: Cause.NODE_DISRUPTION_BUDGET,
    Check.BALANCED: Cause.SAVING_TOO_SMALL,
}
_OF_PODS = {
    Check.POD_ANNOTATION: Cause.POD_NOT_SAFE_TO_EVICT,
    Check.PREFERENCE: Cause.POD_PREFERENCE,
}
_AFTER_A_RUN = (Cause.SAVING_TOO_SMALL, Cause.POD_PREFERENCE, Cause.SPOT_TO_SPOT_BLOCKED)
_NOT_HELD = (None, Cause.NO_CHEAPER_NODE, Cause.NO_ROOM_ELSEWHERE, Cause.UNKNOWN)


def only_delays(hold: DisruptionBlock) -> bool:
    """An annotation with a duration ends by itself, and so does a budget that has a schedule or is in use."""
    is_in_use = hold.allowance is not None and hold.allowance.nodes > 0
    return hold.check in WAITS or hold.until is not None or is_in_use


def without_holders(
    context: KarpenterContext, disruptions: Disruptions, stays: Sequence[NodeStay]
) -> tuple[list[Freed], int]:
    """The nodes that would go, and the number that were not tried. Those that go anyway take their room first."""
    causes = {stay.name: stay.cause for stay in stays}
    held, waived = {}, {}
    for one in disruptions.candidates if context.shared.sees_all_pods else ():
        if (cause := causes.get(name := one.node.name)) in _NOT_HELD:
            continue
        holds = disruptions.holds(one)
        if cause in _AFTER_A_RUN and isinstance(outcome := disruptions.outcome(one), DisruptionBlock):
            holds.append(outcome)
        holders = [() if only_delays(hold) else tuple(_holders(hold, one, context, disruptions)) for hold in holds]
        if all(own or only_delays(hold) for hold, own in zip(holds, holders, strict=True)):
            held[name] = frozenset(holder for own in holders for holder in own)
            waived[name] = {hold.check for hold in holds}
    if not any(held.values()):
        return [], 0
    outcomes = disruptions.would_go({name: waived[name] for name in in_order_of_worth(held, context.shared)})
    freed = [
        Freed(name, held[name], move.replacements > 0, move.saving)
        for name, move in outcomes.items()
        if held[name] and isinstance(move, Disruptable) and not (move.reason is Reason.DRIFTED and move.replacements)
    ]
    unchecked = (
        name for name, hold in outcomes.items() if isinstance(hold, DisruptionBlock) and hold.check is Check.NOT_RERUN
    )
    return freed, sum(bool(held[name]) for name in unchecked)


def _holders(
    hold: DisruptionBlock, one: Candidate, context: KarpenterContext, disruptions: Disruptions
) -> Iterator[Hold]:
    pods = [pod for pod in one.pods if pod.key in hold.pods]
    if hold.check in _OF_A_POOL:
        yield Hold(_OF_A_POOL[hold.check], "NodePool", one.claim.pool, hold.check)
    elif hold.check is Check.SPOT_GATE and context.karpenter.settings.is_known:
        yield Hold(Cause.SPOT_TO_SPOT_BLOCKED, "Autoscaler", "Karpenter", hold.check)
    elif hold.check in (Check.PDB, Check.SEVERAL_PDBS):
        # The hold names only the first pod's budget.
        for pod in pods:
            own = disruptions.evictions.by_pdb([pod])
            if own and own.check is Check.SEVERAL_PDBS:
                yield workload_holder(Cause.POD_DISRUPTION_BUDGET, pod, own.check, context.shared)
            for budget in disruptions.evictions.budgets_of(pod.pod_template):
                if budget.status.disruptions_allowed == 0:
                    yield Hold(Cause.POD_DISRUPTION_BUDGET, "PodDisruptionBudget", f"{budget.namespace}/{budget.name}")
    elif hold.check in _OF_PODS:
        yield from (workload_holder(_OF_PODS[hold.check], pod, hold.check, context.shared) for pod in pods)
