"""A group that is in backoff or unhealthy, when the evidence does not say why."""

from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.diagnosis.causes.group_backoff import NOT_STARTED, GroupBackoff, Symptom
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.backoff import current_skip
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.evidence import NodeGroupEvidence
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of
from decisions.providers.base import ErrorClass

_SUSPECTS = {
    Symptom.TIMED_OUT: (Cause.NODES_NOT_JOINING, *NOT_STARTED),
    Symptom.NOT_STARTED: NOT_STARTED,
    Symptom.FAILED: (*NOT_STARTED, Cause.NODES_NOT_JOINING, Cause.CLOUD_ACCESS_DENIED),
    Symptom.UNHEALTHY: (Cause.NODES_NOT_JOINING, *NOT_STARTED),
}


def group_backoff(group: NodeGroupEvidence) -> Detection | None:
    backoff, status = group.backoff, group.status
    # A failure that gave its reason has a cause of its own, whether or not it still holds.
    failures = [
        message
        for message in group.failures
        if group.error_class(message.detail or message.text, message.code) is ErrorClass.NO_REASON
        and group.holds(message.at, group.last_launched)
    ]
    failures += [message for message in group.messages(Kind.TIMED_OUT) if group.holds(message.at, group.last_joined)]
    # A status that shows no backoff outranks an old failure.
    if not backoff and (not failures or (status and status.scale_up != "InProgress")):
        return _unhealthy(group)
    evidence = (*evidence_of(*failures[-2:]), *(backoff.evidence if backoff else ()))
    symptom = _symptom(" ".join(item.text for item in evidence))
    # A retry must not end the alert that its failure would raise again.
    certainty = Certainty.LIKELY if backoff or status else Certainty.POSSIBLE
    found = GroupBackoff(certainty=certainty, symptom=symptom, suspects=_SUSPECTS[symptom], evidence=evidence)
    return group.fault(found)


def _symptom(errors: str) -> Symptom:
    if any(phrase in errors for phrase in ("timeout", "timed out", "failed to register")):
        return Symptom.TIMED_OUT
    return Symptom.NOT_STARTED if "provision" in errors or "placeholder" in errors else Symptom.FAILED


def _unhealthy(group: NodeGroupEvidence) -> Detection | None:
    status = group.status
    skip = current_skip(group.name, (Skip.UNHEALTHY,), group.autoscaler)
    if not (status.health == "Unhealthy" if status else skip):
        return None
    return GroupBackoff(
        subject=group.subject,
        symptom=Symptom.UNHEALTHY,
        ready=status.ready if status else None,
        target=status.target if status else None,
        suspects=_SUSPECTS[Symptom.UNHEALTHY],
        evidence=(*group.status_evidence(), *evidence_of(skip)),
    )
