"""What Karpenter bought in each scheduling run, and how each launch ended."""

from collections import Counter
from datetime import datetime, timedelta

from msgspec.structs import replace

from decisions.cluster.times import newest
from decisions.diagnosis.analysis import Launch, Outcome, ScaleUp
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.memory.launch_history import LaunchHistory, TrackedClaim, TrackedRun
from decisions.diagnosis.words import counted, gist, listed, span
from decisions.karpenter.versions import REGISTRATION_TIMEOUT
from decisions.providers import classify_error
from decisions.providers.base import ErrorClass

_WORST_FIRST: tuple[Outcome, ...] = ("in-progress", "failed", "timed-out", "unknown", "ready")


def report_launches(context: KarpenterContext, history: LaunchHistory) -> list[ScaleUp]:
    return [_scale_up(run, context) for run in history.runs]


def _outcome(claim: TrackedClaim, context: KarpenterContext) -> tuple[Outcome, datetime | None]:
    if claim.ready:
        return "ready", claim.ready
    is_throttled = claim.error is not None and classify_error(claim.error.text) is ErrorClass.THROTTLED
    if claim.error and not claim.instance_type and (claim.gone or not is_throttled):
        return "failed", claim.error.at
    # Karpenter has no timeout for initialising, so the one for registering serves for both.
    deadline, end = claim.created + REGISTRATION_TIMEOUT, claim.gone or context.karpenter.now
    # Of a NodeClaim that is not listed, the end may simply not have been read.
    is_watched = claim.name in context.cluster.node_claims or (claim.gone and not claim.registered)
    if end and end >= deadline:
        return ("timed-out", deadline) if is_watched else ("unknown", None)
    return "unknown" if claim.gone else "in-progress", None


def _launch(claim: TrackedClaim, outcome: Outcome, context: KarpenterContext) -> Launch:
    price = context.shared.prices.of(claim.instance_type, claim.zone, claim.capacity_type)
    is_comparable = price is None or context.shared.prices.is_karpenters(price.source)
    return Launch(
        claim=claim.name,
        pool=claim.pool,
        node=claim.node or None,
        instance_type=claim.instance_type or None,
        zone=claim.zone or None,
        capacity_type=claim.capacity_type or None,
        hourly=price.hourly if price else None,
        currency=price.currency if price else None,
        price_source=price.source if price else None,
        cheapest_hourly=claim.cheapest_hourly if is_comparable else None,
        pods=claim.pods,
        outcome=outcome,
        seconds_to_ready=max(round((claim.ready - claim.created).total_seconds()), 0) if claim.ready else None,
    )


def _scale_up(run: TrackedRun, context: KarpenterContext) -> ScaleUp:
    ends = [_outcome(claim, context) for claim in run.claims]
    launches = tuple(_launch(claim, end[0], context) for claim, end in zip(run.claims, ends, strict=True))
    outcome = min((end[0] for end in ends), key=_WORST_FIRST.index)
    errors = [claim.error for claim in run.claims if claim.error]
    finished = None if outcome in ("in-progress", "unknown") else newest(*(end[1] for end in ends))
    return ScaleUp(
        id=run.id,
        at=context.wording.time(run.claims[0].created),
        plan=dict(Counter(claim.pool for claim in run.claims)),
        requested=len(run.claims),
        burst=run.id,
        workloads=run.workloads,
        pods=run.pod_count,
        outcome=outcome,
        finished_at=context.wording.time(finished),
        summary=" ".join([_what(run), *_how(launches), *(f"The error: {gist(one.text)}" for one in errors[:1])]),
        evidence=tuple(replace(one, at=context.wording.time(one.at)) for one in errors[:3]),
        launches=launches,
    )


def _what(run: TrackedRun) -> str:
    pools = listed(sorted({claim.pool for claim in run.claims}))
    pods = counted(run.pod_count, "pod") if run.pod_count else ""
    whose = " of ".join(filter(None, (pods, listed(list(run.workloads), 3))))
    reason = next((claim.replaces for claim in run.claims if claim.replaces), "")
    why = f" to replace nodes ({reason})" if reason else f" for {whose}" if whose else ""
    kinds = Counter(f"{one.capacity_type} {one.instance_type}".strip() for one in run.claims if one.instance_type)
    bought = f", and bought {listed([f'{count} {kind}' for kind, count in kinds.most_common()])}" if kinds else ""
    return f"Karpenter created {counted(len(run.claims), 'NodeClaim')} in {pools}{why}{bought}."


def _how(launches: tuple[Launch, ...]) -> list[str]:
    counts = Counter(one.outcome for one in launches)
    slowest = span(timedelta(seconds=max(one.seconds_to_ready or 0 for one in launches)))
    words: dict[Outcome, str] = {
        "ready": f"became ready within {slowest}",
        "failed": "failed to launch",
        "timed-out": f"did not become ready in {span(REGISTRATION_TIMEOUT)}",
    }
    return [f"{counts[outcome]} {text}." for outcome, text in words.items() if counts[outcome]]
