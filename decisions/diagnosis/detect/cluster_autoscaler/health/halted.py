"""The autoscaler has stopped all scaling, because too many nodes are unready."""

from decisions.cluster.times import is_before
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.observed import DECISIONS, ObservedAutoscaler
from decisions.diagnosis.causes.cluster_unhealthy import EVENT_HOLDS, ClusterUnhealthy, UnhealthyStatus
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.backoff import current_status
from decisions.diagnosis.detection import Detection, Observation
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of


def cluster_unhealthy(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    status = current_status(frame, autoscaler)
    counts = status.cluster if status else None
    last = autoscaler.latest(Kind.CLUSTER_UNHEALTHY, Kind.CLUSTER_EMPTY, *DECISIONS)
    message = last if last and last.kind not in DECISIONS else None
    if message and message.at and is_before(message.at + EVENT_HOLDS, autoscaler.now):
        message = None
    evidence: tuple[Evidence | Observation, ...] = evidence_of(message)
    if status and counts and counts.health and not (last and is_before(status.at, last.at) and message is None):
        if counts.health == "Unhealthy":
            evidence += (UnhealthyStatus(counts.ready, counts.unready, source="status", at=status.at),)
        elif not (message and is_before(status.at, message.at)):
            return None
    if not evidence:
        return None
    unhealthy = counts if counts and counts.health == "Unhealthy" else None
    return ClusterUnhealthy(
        certainty=Certainty.CONFIRMED,
        evidence=evidence,
        unready=unhealthy.unready if unhealthy else None,
        registered=unhealthy.registered if unhealthy else None,
        is_empty=message is not None and message.kind is Kind.CLUSTER_EMPTY,
    )
