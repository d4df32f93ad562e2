"""Faults of the autoscaler or of a group that hold up no pod yet."""

from datetime import timedelta

from decisions.cluster.events import Event
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.context.analysis_context import AnalysisContext, known_nodes
from decisions.diagnosis.detect.cluster_autoscaler.group_faults import missing_nodes
from decisions.diagnosis.detect.cluster_autoscaler.health import version_skew
from decisions.diagnosis.detect.cluster_autoscaler.inferred.errors import unread_error
from decisions.diagnosis.detect.cluster_autoscaler.inferred.group_faults import GENERAL, all_faults
from decisions.diagnosis.detect.cluster_autoscaler.pending.review import PendingReview
from decisions.diagnosis.detect.other_components import faults_of_others
from decisions.diagnosis.detection import Detection

_GROUP_SECTIONS = (Section.CANNOT_GROW, Section.NODE_NEVER_COMES)
_NOT_FAULTS = (*GENERAL, Cause.MAX_SIZE_REACHED, Cause.CLUSTER_LIMIT_REACHED)
# A controller tries again at least every 1,000 seconds, so an older refusal has passed.
_STILL_REFUSED = timedelta(minutes=20)


def unmet_targets(context: AnalysisContext) -> dict[str, Detection]:
    """The groups whose upcoming nodes will not come, although no fault is known."""
    return {
        group.name: verdict
        for group in context.simulation.groups.values()
        if group.upcoming
        and group.name not in context.faults
        and (verdict := missing_nodes(group.name, known_nodes(group, context.frame), context.frame, context.autoscaler))
    }


def group_findings(context: AnalysisContext, health: Detection | None, pending: PendingReview) -> list[Detection]:
    """Leaves out those that a workload's verdict already shows."""
    partial = context.partial
    sure = (found for found in unmet_targets(context).values() if found.certainty is not Certainty.POSSIBLE)
    faults = [*context.faults.values(), *sure] if context.has_cluster_autoscaler else []
    if context.frame.is_partial:
        faults = _with_inferred(faults, context, pending)
    others = faults_of_others(_events_of_others(context), _bound_pods(pending))
    skew = version_skew(partial.frame, partial.autoscaler) if context.has_cluster_autoscaler else None
    shown = {(one.found.cause, one.found.subject) for one in pending.judged if one.found.subject}
    findings: dict[tuple[Cause, str], Detection] = {}
    for found in (*pending.unnamed, health, *faults, skew, *others):
        if found and (found.cause, found.subject) not in shown:
            findings.setdefault((found.cause, found.subject), found)
    is_quiet = context.frame.is_partial and not (findings or pending.judged)
    if is_quiet and (unread := unread_error(partial.autoscaler)):
        return [unread]
    return list((findings | {(found.cause, found.subject): found for found in pending.lasting}).values())


def _with_inferred(faults: list[Detection], context: AnalysisContext, pending: PendingReview) -> list[Detection]:
    """A paste tells more than messages do, so its faults come first. A general cause gives way to a specific one."""
    inferred = all_faults(context.partial)
    told = [*pending.unnamed, *inferred]
    causes, subjects = {found.cause for found in told}, {found.subject for found in told}
    faults = [*(one for one in faults if one.cause not in causes and one.subject not in subjects), *inferred]
    known = {one.found.cause for one in pending.judged} | {found.cause for found in (*faults, *pending.unnamed)}
    is_explained = any(cause.section in _GROUP_SECTIONS and cause not in _NOT_FAULTS for cause in known)
    return [one for one in faults if not (is_explained and one.cause in GENERAL and one.subject == "cluster")]


def _events_of_others(context: AnalysisContext) -> list[Event]:
    """A full listing shows pods that do not start, but none that a ResourceQuota kept from being created."""
    events = context.cluster.events
    if context.frame.is_partial:
        return list(events)
    return [
        event
        for event in events
        if (event.reason == "SuccessfulCreate" or (event.reason == "FailedCreate" and "quota" in event.message))
        and not context.is_older(event.last_seen, _STILL_REFUSED)
    ]


def _bound_pods(pending: PendingReview) -> set[str]:
    """With the empty name, since an event that names no pod is most likely about one of them."""
    entries = (one.pod_group for one in pending.judged if one.found.cause is Cause.NOT_UNSCHEDULABLE)
    return {pod for entry in entries for pod in ("", *entry.pod_names)}
