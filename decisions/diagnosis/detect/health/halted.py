"""The autoscaler has stopped all scaling, because too many nodes are unready."""

from datetime import timedelta

from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.observed import DECISIONS, ObservedAutoscaler
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.group_faults.backoff import current_status, is_before
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import evidence_of

# The event is sent again every five minutes for as long as it is true.
_EVENT_HOLDS = timedelta(minutes=6)


def cluster_unhealthy(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    status, flags = current_status(frame, autoscaler), autoscaler.flags
    counts = status.cluster if status else None
    last = autoscaler.latest(Kind.CLUSTER_UNHEALTHY, Kind.CLUSTER_EMPTY, *DECISIONS)
    said = last if last and last.kind not in DECISIONS else None
    if said and said.at and is_before(said.at + _EVENT_HOLDS, autoscaler.now):
        said = None
    evidence = evidence_of(said)
    if status and counts and counts.health and not (last and is_before(status.at, last.at) and said is None):
        if counts.health == "Unhealthy":
            text = f"Cluster-wide: Unhealthy, ready {counts.ready}, unready {counts.unready}"
            evidence += (Evidence(source="status", text=text, at=status.at),)
        elif not (said and is_before(status.at, said.at)):
            return None
    if not evidence:
        return None
    if said and said.kind is Kind.CLUSTER_EMPTY:
        summary = "The cluster has no ready node, and with --scale-up-from-zero=false the autoscaler adds none."
        fix = Fix(summary="Start one node by hand, or drop --scale-up-from-zero=false.", when="now")
    else:
        known = counts is not None and counts.health == "Unhealthy" and counts.unready and counts.registered
        many = f"{counts.unready} of {counts.registered}" if known and counts else "too many"
        summary = (
            f"The autoscaler has halted all scaling, because {many} nodes are unready. It halts above "
            f"{flags.integer('ok-total-unready-count')} nodes and {flags.number('max-total-unready-percentage'):g}%"
            f"{'' if flags.known else ' by default'}."
        )
        fix = Fix(summary="Repair the unready nodes, or delete those whose instances are gone.", when="now")
    return Unconverted(
        cause=Cause.CLUSTER_UNHEALTHY,
        certainty=Certainty.CONFIRMED,
        subject="cluster",
        summary=summary,
        evidence=evidence,
        fixes=(
            fix,
            Fix(summary="If many nodes are unready as a matter of course, raise --ok-total-unready-count."),
            Fix(summary="List the nodes.", when="check", command="kubectl get nodes -o wide"),
        ),
        waiting=Waiting(summary="Scaling resumes by itself once enough nodes are ready."),
    )
