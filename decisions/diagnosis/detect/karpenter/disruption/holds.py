"""The cause for each of Karpenter's disruption checks."""

from datetime import timedelta

from decisions.cluster.times import parse_duration
from decisions.diagnosis.causes.min_size_reached import StaticPool
from decisions.diagnosis.causes.no_cheaper_node import NoCheaperNode
from decisions.diagnosis.causes.no_room_elsewhere import NoPlaceAfterRemoval
from decisions.diagnosis.causes.node_disruption_budget import NodeDisruptionBudget
from decisions.diagnosis.causes.pod_disruption_budget import PdbHoldsNode
from decisions.diagnosis.causes.pod_not_safe_to_evict import PodNotToDisrupt
from decisions.diagnosis.causes.pod_preference import PodPreference
from decisions.diagnosis.causes.saving_too_small import SavingTooSmall
from decisions.diagnosis.causes.scale_down_disabled import DisruptionDisabled
from decisions.diagnosis.causes.scale_down_pending import DisruptionPending
from decisions.diagnosis.causes.spot_to_spot_blocked import SpotToSpotBlocked
from decisions.diagnosis.causes.unknown import UnknownDisruption
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.detection import Detection
from decisions.karpenter.disruption_checks import Check, Disruptable, DisruptionBlock


def consolidate_after(pool: str, context: KarpenterContext) -> timedelta | None:
    return parse_duration(context.pools[pool].spec.disruption.consolidate_after) if pool in context.pools else None


def cause_of(
    found: DisruptionBlock | Disruptable, node: str, pool: str, context: KarpenterContext, *, is_said: bool = False
) -> Detection:
    if isinstance(found, Disruptable) or found.check in (Check.NOMINATED, Check.CONSOLIDATE_AFTER):
        until = found.until if isinstance(found, DisruptionBlock) else None
        return DisruptionPending(timer=consolidate_after(pool, context) or timedelta(), until=until, outcome=found)
    pod, others = next(iter(found.pods), None), found.pods[1:]
    match found.check:
        case Check.NODE_ANNOTATION | Check.NEVER | Check.WHEN_EMPTY if found.is_sure:
            return DisruptionDisabled(setting=found.check, pool=pool, pod=pod)
        case Check.POD_ANNOTATION:
            return PodNotToDisrupt(pod=pod, other_pods=others, until=found.until)
        case Check.PDB:
            return PdbHoldsNode(
                pod=pod, other_pods=others, detail=", ".join(found.names), assumes_ready=not found.is_sure
            )
        case Check.SEVERAL_PDBS:
            return PdbHoldsNode(pod=pod, other_pods=others, several=found.names)
        case Check.STATIC:
            return StaticPool(group=pool, minimum=found.number)
        case Check.BUDGET if found.allowance and found.reason:
            return NodeDisruptionBudget(pool=pool, reason=found.reason, allowance=found.allowance)
    return _after_a_run(found, node, context, is_said=is_said)


def _after_a_run(found: DisruptionBlock, node: str, context: KarpenterContext, *, is_said: bool) -> Detection:
    pod, settings = next(iter(found.pods), None), context.karpenter.settings
    match found.check:
        case Check.PLACES | Check.UNINITIALIZED_PLACE | Check.ONE_REPLACEMENT:
            return NoPlaceAfterRemoval(pod=pod, hold=found)
        case Check.SPOT_GATE | Check.SPOT_TYPES:
            is_off = found.check is Check.SPOT_GATE
            assumes = is_off and not (is_said or settings.is_known)
            return SpotToSpotBlocked(is_gate_off=is_off, assumes_gate=assumes, cheaper=found.number)
        case Check.PRICE | Check.MIN_VALUES | Check.UNPRICED:
            return NoCheaperNode(hold=found)
        case Check.PREFERENCE:
            return PodPreference(pod=pod, pods=found.pods, has_policy=settings.features.has_preference_policy)
        case Check.BALANCED if found.price is not None and found.score is not None:
            return SavingTooSmall(saving=found.price, score=found.score)
    return UnknownDisruption(hold=found, node=node)
