"""Findings about what Karpenter bought."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster.nodes import Taint
from decisions.diagnosis.causes.capacity_fallback import CapacityFallback, Launched
from decisions.diagnosis.causes.startup_not_declared import HadTaint, StartupTaintNotInPool
from decisions.diagnosis.changes.pool_patches import declaring
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.detect.karpenter.launches.tracking import STARTUP
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.memory.launch_history import LaunchHistory, TrackedClaim, TrackedRun
from decisions.providers import classify_error
from decisions.providers.base import ErrorClass

_LEFT_OUT_FOR = timedelta(minutes=3)


def launch_findings(context: KarpenterContext, history: LaunchHistory) -> list[Detection]:
    repeats = {found.subject: found for found in _second_nodes(context, history.runs)}
    return [*_fallbacks(context, history.runs), *repeats.values()]


def _fallbacks(context: KarpenterContext, runs: Sequence[TrackedRun]) -> Iterator[Detection]:
    claims = [claim for run in runs for claim in run.claims]
    refused = [one for one in claims if one.error and classify_error(one.error.text) is ErrorClass.CAPACITY]
    by_pool = defaultdict(list)
    for claim in claims:
        if claim.instance_type and (found := _fallback(claim, refused, context)):
            by_pool[claim.pool].append(found)
    for several in by_pool.values():
        yield replace(several[-1], nodes=len(several))


def _fallback(claim: TrackedClaim, refused: list[TrackedClaim], context: KarpenterContext) -> CapacityFallback | None:
    prices = context.shared.prices
    paid = prices.of(claim.instance_type, claim.zone, claim.capacity_type)
    bought = f"{claim.capacity_type} {claim.instance_type}"
    shown = Launched(claim.name, bought, claim.zone, at=claim.created)
    found = CapacityFallback(subject=claim.pool, at=claim.created, evidence=(shown,), bought=bought, paid=paid)
    recent = (one for one in refused if timedelta() <= claim.created - one.created <= _LEFT_OUT_FOR)
    earlier = {one.name: one.error for one in recent if one.error and not set(one.pods).isdisjoint(claim.pods)}
    for shortage in context.catalogues.shortages if earlier else ():
        name, zone, kind = shortage.offering
        wanted = prices.of(name, zone or claim.zone, kind)
        if shortage.said.claim in earlier and paid and wanted and wanted.hourly < paid.hourly:
            found = replace(found, certainty=Certainty.CONFIRMED, wanted=f"{kind} {name}", wanted_price=wanted)
            return found.with_evidence(earlier[shortage.said.claim])
    of_spot = [error for error in earlier.values() if "spot" in error.text.lower()]
    if claim.capacity_type != "on-demand" or not (claim.allows_spot or of_spot):
        return None
    found = replace(found, wanted_price=prices.of(claim.instance_type, claim.zone, "spot"))
    return replace(found.with_evidence(*of_spot[:1]), certainty=Certainty.CONFIRMED if of_spot else Certainty.POSSIBLE)


def _second_nodes(context: KarpenterContext, runs: Sequence[TrackedRun]) -> Iterator[Detection]:
    """A later run bought again while a pod's first node still had a taint that its NodePool does not declare."""
    for run in runs:
        for first in run.claims:
            if not (first.taint and first.registered and first.pods):
                continue
            soon = (one for one in runs if timedelta() <= one.claims[0].created - first.registered <= STARTUP)
            later = next((one for one in soon if one is not run and _is_for_the_same(first, one, context)), None)
            if later is None:
                continue
            node = context.cluster.nodes.get(first.node)
            taint = Taint(first.taint, first.taint_value, first.taint_effect) if first.taint_effect else None
            yield StartupTaintNotInPool(
                certainty=Certainty.LIKELY if node and not node.has_taint(first.taint) else Certainty.POSSIBLE,
                subject=first.pool,
                at=later.claims[0].created,
                evidence=(HadTaint(first.node, first.taint, at=first.tainted),),
                nodes=len(later.claims),
                taint=first.taint,
                workloads=run.workloads,
                changes=declaring(context.pools.get(first.pool), taint),
            )


def _is_for_the_same(first: TrackedClaim, later: TrackedRun, context: KarpenterContext) -> bool:
    pods, second = [pod for pod in map(context.cluster.pod, first.pods) if pod], later.claims[0]
    if pods and all(pod.pod_template.spec.tolerates(Taint(first.taint, effect="NoSchedule")) for pod in pods):
        return False
    if not {*later.pods, *(key for claim in later.claims for key in claim.pods)}.isdisjoint(first.pods):
        return True
    # A second nomination within two minutes gets no event.
    is_unnamed = not later.pods and not any(claim.pods or claim.replaces for claim in later.claims)
    was_tainted = first.tainted is not None and first.tainted >= second.created
    return is_unnamed and was_tainted and second.pool == first.pool and any(pod.node_name != first.node for pod in pods)
