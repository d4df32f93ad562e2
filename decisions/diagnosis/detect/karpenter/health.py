"""Whether Karpenter's controller can act at all."""

import re
from datetime import datetime, timedelta

from msgspec.structs import replace

from decisions.cluster.times import is_before, newest
from decisions.diagnosis.causes.autoscaler_down import LONGEST_LOOP, Exited
from decisions.diagnosis.causes.autoscaler_error import DefinitionsMissing, Forbidden, ProvisioningFails
from decisions.diagnosis.causes.autoscaler_not_synced import AutoscalerNotSynced
from decisions.diagnosis.causes.no_node_groups import NoNodePools
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext, quoted
from decisions.diagnosis.detect.replicas import (
    LeaderActivity,
    lease_not_renewed,
    no_pod,
    not_running,
)
from decisions.diagnosis.detection import Detection
from decisions.karpenter.installation import is_auto_mode
from decisions.karpenter.messages import KarpenterMessage
from decisions.providers import classify_error

_DECISIONS = ("created nodeclaim", "could not schedule pod", "Nominated", "FailedScheduling")
_SYNC_LINES = ("cluster is waiting on sync for extended duration",)
_NO_POOLS_HOLDS = timedelta(minutes=2)
_FATAL = re.compile(r"panic: |fatal error: ")
_FAILED_START = "ec2 api connectivity check failed"
_FORBIDDEN = re.compile(
    r'User "([^"]{1,300})" cannot (\w{1,20}) resource "([\w/-]{1,80})" in API group "([\w.-]{0,253})"'
)
_NOT_SERVED = re.compile(r'no matches for kind "(?:NodePool|NodeClaim|\w{0,10}NodeClass)"')
# It cannot provision without these. A refusal of anything else, such as events, stops nothing.
_WATCHED = ("pods", "nodes", "daemonsets", "nodepools", "nodeclaims", "ec2nodeclasses", "aksnodeclasses")
# A failing watch or run is tried again within a minute.
_STILL_FAILING = timedelta(minutes=3)


def controller_fault(context: KarpenterContext) -> Detection | None:
    """The fault, if there is one, holds for every pod that needs a new node."""
    installation, pools = context.karpenter.installation, context.pools.values()
    # Auto Mode serves its own NodePools, whatever becomes of a Karpenter beside it.
    if installation.is_hidden or (pools and all(map(is_auto_mode, pools))):
        return None
    fault = _cannot_start(context) or _down(context) or _provisioning_fails(context)
    # A finding is known by its cause and subject, and Cluster Autoscaler may have the same fault.
    return replace(fault, subject="Karpenter") if fault and context.shared.has_cluster_autoscaler else fault


def activity_of(context: KarpenterContext) -> LeaderActivity:
    karpenter = context.karpenter
    replicas = karpenter.installation.replicas
    if not karpenter.settings.elects_leader:
        replicas = replace(replicas, lease=None)
    # Beside a hidden Karpenter, an event may be that one's. A standby logs too, but runs no controller.
    has_own_events = karpenter.installation.hidden is None or karpenter.installation.is_hidden
    acts = (
        said
        for said in karpenter.messages
        if "controller" in said.details or (said.source == "event" and has_own_events)
    )
    return LeaderActivity(replicas, newest(*(said.at for said in acts)), karpenter.now)


def _down(context: KarpenterContext) -> Detection | None:
    frame, activity, fatal = context.shared.frame, activity_of(context), _fatal_error(context)
    found: Detection | None
    if stopped := not_running(activity):
        found = replace(stopped, error=_text(fatal)) if fatal else stopped
    elif fatal and not frame.timed:
        found = Exited(error=_text(fatal))
    else:
        found = no_pod(frame, activity) or lease_not_renewed(frame, activity, LONGEST_LOOP)
    if found is None or fatal is None:
        return found
    is_denied = classify_error(fatal.text).is_denied
    return replace(found.with_evidence(*quoted([fatal])), suspects=(Cause.CLOUD_ACCESS_DENIED,) if is_denied else ())


def _fatal_error(context: KarpenterContext) -> KarpenterMessage | None:
    """An error that ended the process, if no record follows it. A panic's trace is not made of records."""
    for said in reversed(context.karpenter.log or ()):
        if _FATAL.match(said.text) or said.reason == _FAILED_START:
            return said
        if said.reason:
            return None
    return None


def _text(said: KarpenterMessage) -> str:
    return ": ".join(filter(None, (said.reason, said.text)))


def _unresolved(context: KarpenterContext) -> list[KarpenterMessage]:
    """Recent log records after which Karpenter has decided nothing."""
    decided = _last_decision(context)
    return [
        said
        for said in context.karpenter.messages
        if said.source == "log"
        and said.reason not in _DECISIONS
        and not context.shared.is_older(said.at, _STILL_FAILING)
        and (decided is None or is_before(decided, said.at))
    ]


def _last_decision(context: KarpenterContext) -> datetime | None:
    created = (claim.metadata.creation_timestamp for claim in context.cluster.node_claims.values())
    return newest(*created, *(said.at for said in context.karpenter.with_reason(*_DECISIONS)))


def _cannot_start(context: KarpenterContext) -> Detection | None:
    errors, lease = _unresolved(context), context.karpenter.installation.replicas.lease
    is_leading = lease is not None and activity_of(context).is_recent
    refusals = {
        f"{match[3]}.{match[4]}".rstrip("."): (match[1], said)
        for said in errors
        if (match := _FORBIDDEN.search(_text(said)))
        and (
            (match[2] == "list" and match[3] in _WATCHED)
            or (match[3] == "leases" and match[2] != "list" and not is_leading)
        )
    }
    if refusals:
        users, said = zip(*refusals.values(), strict=True)
        return Forbidden(evidence=quoted(said[-3:]), resources=tuple(sorted(refusals)), user=users[-1])
    missing = [said for said in errors if _NOT_SERVED.search(_text(said))]
    return (
        DefinitionsMissing(evidence=quoted(missing[-1:]), error=missing[-1].text or missing[-1].reason)
        if missing
        else None
    )


def _provisioning_fails(context: KarpenterContext) -> Detection | None:
    def is_failure(said: KarpenterMessage) -> bool:
        return said.reason == "Reconciler error" and said.details.get("controller") == "provisioner"

    errors = list(filter(is_failure, _unresolved(context)))
    if not errors:
        return None
    is_repeated = len(errors) > 1 or sum(map(is_failure, context.karpenter.log or ())) > 1
    was_known = any(map(is_failure, context.shared.memory.karpenter.messages))
    # One failed run among good ones, as when the API server restarts, is no fault.
    if not (is_repeated or was_known or context.shared.frame.is_partial):
        return None
    certainty = Certainty.CONFIRMED if is_repeated else Certainty.LIKELY
    return ProvisioningFails(certainty=certainty, evidence=quoted(errors[-2:]), error=errors[-1].text)


def no_pools(context: KarpenterContext) -> Detection | None:
    """None also when the NodePools may only be missing from the evidence."""
    cluster, is_older = context.cluster, context.shared.is_older
    if any(pool.grows_for_pods for pool in context.pools.values()):
        return None
    lines = context.karpenter.with_reason("no nodepools found", "no dynamic nodepools found")
    said = [one for one in lines if not is_older(one.at, _NO_POOLS_HOLDS)][-1:]
    is_listed = "NodePool" in cluster.listed
    is_implied = cluster.node_classes and not cluster.node_claims and not context.shared.frame.is_partial
    if not (is_listed or is_implied or (said and not context.shared.frame.is_partial)):
        return None
    certainty = Certainty.CONFIRMED if is_listed or (said and is_implied) else Certainty.LIKELY
    return NoNodePools(certainty=certainty, evidence=quoted(said), others=tuple(context.pools))


def not_synced(context: KarpenterContext) -> Detection | None:
    said = context.karpenter.with_reason(*_SYNC_LINES)[-1:]
    is_current = said and not context.shared.is_older(said[0].at, timedelta(seconds=45))
    return AutoscalerNotSynced(certainty=Certainty.CONFIRMED, evidence=quoted(said)) if is_current else None
