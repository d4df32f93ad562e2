"""Follows each NodeClaim over frames, from the object, its events and the log, and groups them into runs."""

import re
from copy import copy
from datetime import datetime, timedelta

from msgspec.structs import replace

from decisions.cluster.karpenter import CAPACITY_TYPE, NodeClaim
from decisions.cluster.names import INSTANCE_TYPE, zone_of
from decisions.cluster.times import newest
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.detect.karpenter.conditions import undeclared_on
from decisions.diagnosis.memory.launch_history import LaunchHistory, TrackedClaim, TrackedRun
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import shortened
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.requirements import requirement_set
from decisions.karpenter.unavailable import LAUNCH_REFUSED

REMEMBERED_FOR = timedelta(hours=3)
MOST_CLAIMS = 1000
STARTUP = timedelta(minutes=5)
_MOST_PODS = 10
_SAME_RUN = timedelta(seconds=2)
_BEGINNINGS = ("created nodeclaim", "launched nodeclaim", "Launched", *LAUNCH_REFUSED)


def track_launches(context: KarpenterContext) -> LaunchHistory:
    history = context.shared.memory.karpenter.launches
    runs = [replace(run, claims=list(map(copy, run.claims))) for run in history.runs]
    claims = {claim.name: claim for run in runs for claim in run.claims}
    new = [claim for claim in _begun(context) if claim.name not in claims and _is_untracked(claim, history, context)]
    claims |= {claim.name: claim for claim in new}
    for said in context.karpenter.messages:
        if (named := said.nominated_claim) and (claim := claims.get(named)):
            claim.pods = tuple(sorted({*claim.pods, said.pod}))[:_MOST_PODS] if said.pod else claim.pods
        elif claim := claims.get(said.claim):
            _apply_message(claim, said)
    for claim in claims.values():
        _apply_object(claim, context)
    _join(runs, sorted(new, key=lambda claim: (claim.created, claim.name)))
    _add_pods(runs, context)
    return _bounded(runs, history.after, context)


def _begun(context: KarpenterContext) -> list[TrackedClaim]:
    """With times to the second, as objects have them, so that the log changes no id."""
    times: dict[str, datetime] = {}
    for said in reversed(context.karpenter.with_reason(*_BEGINNINGS)):
        if said.claim and said.at:
            times[said.claim] = said.at.replace(microsecond=0)
    listed = context.cluster.node_claims
    times |= {name: at for name, one in listed.items() if (at := one.metadata.creation_timestamp)}
    pools = {name: one.pool for name, one in listed.items()}
    return [
        TrackedClaim(name=name, pool=pools.get(name) or context.pool_of(name), created=at) for name, at in times.items()
    ]


def _is_untracked(claim: TrackedClaim, history: LaunchHistory, context: KarpenterContext) -> bool:
    is_dropped = history.after is not None and claim.created <= history.after
    return not is_dropped and not context.shared.is_older(claim.created, REMEMBERED_FOR)


def _apply_message(claim: TrackedClaim, said: KarpenterMessage) -> None:
    is_true = "-> True" in said.text or said.source == "log"
    match said.reason:
        case "created nodeclaim":
            claim.reconcile_id = str(said.details.get("reconcileID", ""))
        case "launched nodeclaim":
            keys = ("instance-type", "zone", "capacity-type")
            claim.instance_type, claim.zone, claim.capacity_type = (str(said.details.get(key, "")) for key in keys)
        case "registered nodeclaim" | "Registered" if is_true:
            claim.registered, claim.node = claim.registered or said.at, claim.node or said.node
        case "initialized nodeclaim" | "Initialized" if is_true:
            claim.ready = claim.ready or said.at
        case "deleted nodeclaim" | "Finalized":
            claim.gone = said.at or claim.gone
        case "DisruptionLaunching":
            claim.replaces = said.text.rpartition(": ")[2][:40]
        case _ if said.reason in LAUNCH_REFUSED or said.text.startswith("launching nodeclaim, "):
            (claim.error,) = quoted([said])


def _apply_object(claim: TrackedClaim, context: KarpenterContext) -> None:
    found, frame = context.cluster.node_claims.get(claim.name), context.shared.frame
    if found is None:
        # The log is read after the listing, so it may name a NodeClaim that is too new to be listed.
        is_missed = frame.is_partial or not context.shared.is_older(claim.created, timedelta(seconds=30))
        if not is_missed and not context.cluster.listed.isdisjoint(("NodeClaim", "NodePool")):
            claim.gone = claim.gone or frame.at
        return
    claim.gone, claim.node = found.metadata.deletion_timestamp, found.status.node_name or claim.node
    reached = {one.type: one.last_transition_time for one in found.status.conditions if one.status == "True"}
    claim.registered = reached.get("Registered") or claim.registered
    claim.ready = reached.get("Initialized") or claim.ready
    launch = found.status.condition("Launched")
    if launch and launch.status != "True" and launch.message and launch.reason != "AwaitingReconciliation":
        text = shortened(f"{launch.reason}: {launch.message}")
        claim.error = Evidence(source="cluster", text=text, at=launch.last_transition_time)
    elif found.status.provider_id:
        claim.error, claim.zone = None, zone_of(found.labels) or claim.zone
        claim.instance_type = found.labels.get(INSTANCE_TYPE, claim.instance_type)
        claim.capacity_type = found.labels.get(CAPACITY_TYPE, claim.capacity_type)
        _note_choices(claim, found, context)
    node = context.cluster.nodes.get(claim.node)
    is_watched = claim.taint or not context.shared.is_older(claim.registered, STARTUP)
    taints = undeclared_on(node, found) if node and is_watched else ()
    if taint := next((one for one in taints if claim.taint in ("", one.key)), None):
        claim.taint, claim.taint_value, claim.taint_effect = taint.key, taint.value, taint.effect
        claim.tainted = frame.at


def _note_choices(claim: TrackedClaim, found: NodeClaim, context: KarpenterContext) -> None:
    """Only soon after the launch, since prices and availability move."""
    pool = context.pools.get(claim.pool)
    if pool is None or claim.cheapest_hourly is not None or context.shared.is_older(claim.created, STARTUP * 3):
        return
    allowed, catalogue = requirement_set(found.spec.requirements), context.catalogue_of(pool)
    claim.allows_spot = "spot" in allowed.allowed(CAPACITY_TYPE)
    if INSTANCE_TYPE in allowed and catalogue.has_prices:
        claim.cheapest_hourly = catalogue.cheapest(catalogue.usable(allowed), allowed)


def _join(runs: list[TrackedRun], new: list[TrackedClaim]) -> None:
    """Without the log's id for the run, NodeClaims that were created together count as one run."""
    by_id = {claim.reconcile_id: run for run in runs for claim in run.claims if claim.reconcile_id}
    for claim in new:
        run, last = by_id.get(claim.reconcile_id), runs[-1].claims[-1] if runs else None
        if run is None and last and abs(claim.created - last.created) <= _SAME_RUN:
            run = None if claim.reconcile_id and last.reconcile_id else runs[-1]
        if run is None:
            runs.append(run := TrackedRun(id=f"karpenter/{claim.name}", claims=[]))
        run.claims.append(claim)
        if claim.reconcile_id:
            by_id[claim.reconcile_id] = run


def _add_pods(runs: list[TrackedRun], context: KarpenterContext) -> None:
    by_id = {claim.reconcile_id: run for run in runs for claim in run.claims if claim.reconcile_id}
    for said in context.karpenter.log or ():
        run = by_id.get(str(said.details.get("reconcileID")))
        if run and said.reason == "found provisionable pod(s)":
            run.pods = tuple(re.findall(r"[^\s,/]{1,63}/[^\s,]{1,253}", str(said.details.get("Pods"))[:2000]))
        elif run and said.reason.startswith("computed new nodeclaim") and isinstance(said.details.get("pods"), int):
            run.pod_count = said.details["pods"]
    cluster = context.cluster
    for run in runs:
        # The log names every pending pod of the run, also one that got no NodeClaim.
        logged = run.pods if run.pod_count == len(run.pods) else ()
        pods = filter(None, map(cluster.pod, (*logged, *(key for claim in run.claims for key in claim.pods))))
        names = {f"{pod.namespace}/{cluster.workload_of(pod.pod_template, pod.name)[1]}" for pod in pods}
        run.workloads = tuple(sorted(names.union(run.workloads)))[:_MOST_PODS]


def _bounded(runs: list[TrackedRun], after: datetime | None, context: KarpenterContext) -> LaunchHistory:
    kept: list[TrackedRun] = []
    count = 0
    for run in sorted(runs, key=lambda one: (one.claims[0].created, one.id), reverse=True):
        count, last = count + len(run.claims), max(claim.created for claim in run.claims)
        if context.shared.is_older(last, REMEMBERED_FOR) or (kept and count > MOST_CLAIMS):
            after = newest(after, last)
        else:
            kept.append(run)
    return LaunchHistory(runs=tuple(reversed(kept)), after=after)
