"""Patterns in the nodes that went: churn, drift of many nodes, forced removals and interruptions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from statistics import median_low

from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.diagnosis.causes.cloud_terminated_node import RECENT, InterruptedNodes
from decisions.diagnosis.causes.consolidation_churn import ConsolidationChurn
from decisions.diagnosis.causes.forced_disruption import ForcedDisruption
from decisions.diagnosis.causes.mass_drift import MassDrift
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.detect.karpenter.disruption.holds import consolidate_after
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.karpenter.budgets import Reason
from decisions.karpenter.departures import INTERRUPTED, Departure
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.simulator.disruption import Disruptions

# A scale-in also steps down through a few smaller nodes, but within minutes.
_CHURN_ROUNDS, _CHURN_SPAN = 4, timedelta(minutes=10)
_DRIFTED_NODES, _DRIFTED_SHARE = 5, 0.3
_MOST_EVIDENCE = 3


def disruption_findings(
    context: KarpenterContext, disruptions: Disruptions, departures: Sequence[Departure]
) -> Iterator[Detection]:
    shared = context.shared
    recent = [one for one in departures if shared.frame.is_partial or not shared.is_older(one.at, RECENT)]
    for pool in sorted({*disruptions.by_pool, *(one.pool for one in recent)}):
        own = {reason: [one for one in recent if one.pool == pool and one.reason is reason] for reason in Reason}
        if pool:
            yield from _churn(pool, own[Reason.UNDERUTILIZED], disruptions, context)
            yield from _drift(pool, own[Reason.DRIFTED], disruptions, context)
        if taken := own[Reason.INTERRUPTED]:
            yield InterruptedNodes(
                certainty=Certainty.CONFIRMED,
                subject=pool or "cluster",
                at=taken[0].at,
                group=pool,
                nodes=len(taken),
                notices=frozenset(one.interruption for one in taken if one.interruption),
                evidence=_evidence(taken, context, *INTERRUPTED),
            )
    yield from _forced(departures, disruptions, context)


def _churn(
    pool: str, gone: Sequence[Departure], disruptions: Disruptions, context: KarpenterContext
) -> Iterator[Detection]:
    """A round is a node that was launched after the last round's was removed, or as its replacement."""
    brief = [(one.created, one) for one in gone if one.created and one.at - one.created <= RECENT]
    rounds = [one for _, one in brief[:1]]
    for created, one in brief[1:]:
        if one.at - rounds[-1].at > timedelta(minutes=1) and created > rounds[-1].at - timedelta(minutes=5):
            rounds.append(one)
    if len(rounds) >= _CHURN_ROUNDS and rounds[-1].at - rounds[0].at >= _CHURN_SPAN:
        known = context.pools.get(pool)
        allowed = disruptions.allowance(known, Reason.UNDERUTILIZED) if known else None
        yield ConsolidationChurn(
            pool=known,
            at_once=allowed.nodes if allowed else None,
            certainty=Certainty.CONFIRMED,
            subject=pool,
            at=rounds[0].at,
            nodes=len(brief),
            life=median_low(one.at - created for created, one in brief),
            wait=consolidate_after(pool, context),
            evidence=_evidence(rounds, context, "DisruptionTerminating", "deleted node"),
        )


def _drift(
    name: str, gone: Sequence[Departure], disruptions: Disruptions, context: KarpenterContext
) -> Iterator[Detection]:
    own, pool = disruptions.by_pool.get(name, ()), context.pools.get(name)
    drifted = [one for one in own if one.claim.status.is_true("Drifted")]
    waiting = sum(not one.deleted for one in drifted)
    # Drift that a budget or a pod holds back replaces nothing.
    is_moving = gone or any(one.is_leaving for one in drifted)
    if not is_moving or waiting + len(gone) < max(_DRIFTED_NODES, _DRIFTED_SHARE * len(own)):
        return
    conditions = list(filter(None, (one.claim.status.condition("Drifted") for one in drifted)))
    change = next((reason for reason, _ in Counter(one.reason for one in conditions).most_common(1)), "")
    allowed, node_class = (
        (disruptions.allowance(pool, Reason.DRIFTED), context.class_of(pool)) if pool else (None, None)
    )
    terms = node_class.spec.ami_selector_terms if node_class and change in ("AMIDrift", "") else ()
    yield MassDrift(
        certainty=Certainty.CONFIRMED,
        subject=name,
        at=gone[0].at if gone else None,
        pool=pool,
        waiting_nodes=waiting,
        replaced=len(gone),
        change=change,
        at_once=allowed.nodes if allowed else None,
        floating_alias=next((term.alias for term in terms if term.alias.endswith("@latest")), ""),
        evidence=_evidence(gone, context, "DisruptionTerminating"),
    )


def _forced(
    departures: Sequence[Departure], disruptions: Disruptions, context: KarpenterContext
) -> Iterator[Detection]:
    """An interruption ends the pods whatever Karpenter does, and has a finding of its own."""
    shared, cluster = context.shared, context.cluster
    said = context.karpenter.with_reason("Disrupted")
    deleted = {
        one.pod: one for one in said if one.pod and (shared.frame.is_partial or not shared.is_older(one.at, RECENT))
    }
    by_pool: dict[str, list[Departure]] = {}
    for one in departures:
        if one.protected and one.reason is not Reason.INTERRUPTED:
            by_pool.setdefault(one.pool or "cluster", []).append(one)
    for pool, own in by_pool.items():
        past = [(one, key) for one in own for key in one.protected if key in deleted]
        running = ((one, cluster.pod(key)) for one in own for key in one.protected)
        coming = [
            (one, pod.key) for one, pod in running if pod and pod.node_name == one.node and _is_held(pod, disruptions)
        ]
        if found := past or coming:
            yield ForcedDisruption(
                certainty=Certainty.CONFIRMED,
                subject=pool,
                at=found[0][0].at,
                pods=tuple(key for _, key in found),
                reason=found[0][0].reason,
                deadline=None if past else max(filter(None, (one.deadline for one, _ in coming)), default=None),
                evidence=quoted(deleted[key] for _, key in past[:_MOST_EVIDENCE]),
            )
    known = {key for one in departures for key in one.protected}
    interrupted = [one.at for one in departures if one.reason is Reason.INTERRUPTED]
    others = [
        one
        for key, one in deleted.items()
        if key not in known
        and _may_be_protected(cluster.pod(key), one, disruptions)
        and not any(one.at and abs(one.at - at) <= timedelta(minutes=3) for at in interrupted)
    ]
    if others and "cluster" not in by_pool:
        pods = tuple(one.pod for one in others)
        yield ForcedDisruption(subject="cluster", at=others[0].at, pods=pods, evidence=quoted(others[:_MOST_EVIDENCE]))


def _is_held(pod: Pod, disruptions: Disruptions) -> bool:
    return bool(disruptions.evictions.by_annotation([pod]) or disruptions.evictions.by_pdb([pod]))


def _may_be_protected(pod: Pod | None, said: KarpenterMessage, disruptions: Disruptions) -> bool:
    """Karpenter also deletes a pod without protection, when its own grace period is longer than the node's."""
    if pod is None or (pod.created and said.at and pod.created > said.at):
        return True
    return bool(pod.pod_template.annotations.do_not_disrupt or disruptions.evictions.budgets_of(pod.pod_template))


def _evidence(gone: Iterable[Departure], context: KarpenterContext, *reasons: str) -> tuple[Evidence, ...]:
    said = [message for one in gone for message in context.karpenter.about(one.node, *reasons)[:1]][-_MOST_EVIDENCE:]
    return quoted(replace(one, text=f"{one.text} ({one.node})" if one.text else one.node) for one in said)
