"""Detects causes for pods that are known only from messages and pasted rows."""

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.parse import from_events
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.causes.shared.caveats import OlderEventDiffers
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.inferred.pods import judge, not_enough
from decisions.diagnosis.detect.unlisted_pods import unlisted_pod_groups, with_messages
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of


def unlisted_groups(context: AnalysisContext) -> list[PodGroup]:
    """/snapshotz shows every node and running pod, but not the pods that need a new node."""
    if context.frame.is_partial:
        return unlisted_pod_groups(context)
    return (
        [pod_group for pod_group in unlisted_pod_groups(context) if pod_group.name] if context.frame.templates else []
    )


def judge_unlisted(pod_group: PodGroup, health: Detection | None) -> Detection | None:
    """None for pods that most likely run by now, and for those left to Karpenter's review."""
    judged = judge(pod_group, pod_group.context.partial, health)
    is_silent = all(said.kind is Kind.FAILED_SCHEDULING for said in pod_group.said)
    if judged is None and is_silent and pod_group.context.frame.is_partial and pod_group.context.karpenter:
        return None
    found = _qualified(judged, pod_group)
    return found if _is_still_pending(pod_group, found) else None


def judge_listed(pod_group: PodGroup, health: Detection | None) -> Detection | None:
    """For a whole pod in a paste. None when the rest of the text adds nothing."""
    pod_group, partial = with_messages(pod_group), pod_group.context.partial
    found = judge(pod_group, partial, health)
    return _qualified(found, pod_group) if found else None


def _qualified(found: Detection | None, pod_group: PodGroup) -> Detection:
    """Adds the lines that the verdict did not use, so that the reader knows they were seen."""
    partial = pod_group.context.partial
    found = found or not_enough(pod_group, partial)
    if older := _older_event(pod_group):
        found = found.qualified(OlderEventDiffers()).with_evidence(older)
    return found


def _older_event(pod_group: PodGroup) -> Evidence | None:
    """An earlier NotTriggerScaleUp event with a reason that the last one lacks."""
    last = pod_group.latest(Kind.NOT_TRIGGERED, Kind.TRIGGERED)
    if last is None or last.kind is Kind.TRIGGERED:
        return None
    reasons = {reason.text for reason in last.reasons}
    events = from_events(pod_group.context.partial.events_about(pod_group.pod_names))
    others = [said for said in events if said.kind is Kind.NOT_TRIGGERED and {r.text for r in said.reasons} - reasons]
    # A quoted event is given a time only to put it in order.
    return replace(evidence_of(others[-1])[0], at=None) if others else None


def _is_still_pending(pod_group: PodGroup, found: Detection) -> bool:
    if pod_group.pods or pod_group.latest(Kind.NOT_TRIGGERED):
        return True
    if found.cause is Cause.SCALE_UP_IN_PROGRESS:
        kinds = (Kind.SCALE_UP_FINISHED, Kind.PLAN, Kind.FITS_UPCOMING)
        said = pod_group.context.autoscaler.about_group(found.subject, *kinds)
        return bool(pod_group.name or pod_group.said) and not (said and said[-1].kind is Kind.SCALE_UP_FINISHED)
    was_refused = (
        pod_group.latest(Kind.FAILED_SCHEDULING, Kind.UNSCHEDULABLE, Kind.REFUSED, Kind.FITS_UPCOMING) is not None
    )
    return found.cause is not Cause.UNKNOWN or was_refused or not pod_group.said
