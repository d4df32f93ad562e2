"""The verdicts that words alone support, for pods, nodes and scale-ups that cannot be re-run."""

from datetime import timedelta

from msgspec.structs import asdict, replace

from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.analysis import Analysis, Finding
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.verdict import Verdict

__all__ = ["pod_verdict", "supplement"]

# A controller tries again at least every 1,000 seconds, so an older refusal has passed.
_STILL_REFUSED = timedelta(minutes=20)


def pod_verdict(pod: Pod, frame: Frame, autoscaler: ObservedAutoscaler) -> Verdict | None:
    """What the autoscaler's words say of a real pod. None when they support no cause."""
    from decisions.diagnosis.detect.inferred.partial_cluster import PartialCluster
    from decisions.diagnosis.detect.inferred.pod_groups import pod_group_of
    from decisions.diagnosis.detect.inferred.pods import judge

    partial = PartialCluster(frame, autoscaler)
    return judge(pod_group_of(pod, partial), partial, health=None)


def supplement(analysis: Analysis, frame: Frame, autoscaler: ObservedAutoscaler) -> Analysis:
    """Adds what the cluster's objects did not cover. A full listing seldom leaves any, and imports nothing."""
    if not frame.is_partial:
        analysis = _with_quota_refusals(analysis, frame)
    if not (frame.is_partial or frame.templates):
        return analysis
    from decisions.diagnosis.detect.inferred.review import add_workloads, complete

    return (complete if frame.is_partial else add_workloads)(analysis, frame, autoscaler)


def _with_quota_refusals(analysis: Analysis, frame: Frame) -> Analysis:
    """A pod that a ResourceQuota forbids is never made, so no listing shows it as pending."""
    events = [
        event
        for event in frame.cluster.events
        if (event.reason == "SuccessfulCreate" or (event.reason == "FailedCreate" and "quota" in event.message))
        and not (frame.at and event.last_seen and frame.at - event.last_seen > _STILL_REFUSED)
    ]
    if not any(event.reason == "FailedCreate" for event in events):
        return analysis
    from decisions.diagnosis.detect.inferred.other_components import faults_of_others

    found = (Finding(**asdict(verdict)) for verdict in faults_of_others(events))
    return replace(analysis, findings=(*analysis.findings, *found))
