"""Detects that no loop runs. A quiet log is not enough: a pod, a controller or the Lease must show it."""

import re
from datetime import datetime, timedelta

from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.cluster.times import newest
from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.causes.autoscaler_down import (
    HANDOVER,
    LONGEST_LOOP,
    Exited,
    LeaseNotRenewed,
    NoPod,
    PodNotRunning,
)
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.detect.group_faults.backoff import is_before
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame, Source
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of

_STARTING = ("ContainerCreating", "PodInitializing")


def is_looping(autoscaler: ObservedAutoscaler) -> bool:
    last = autoscaler.last_loop
    return last is not None and not is_before(
        last + LONGEST_LOOP + autoscaler.flags.duration("scan-interval"), autoscaler.now
    )


def is_replaced_by_karpenter(frame: Frame, autoscaler: ObservedAutoscaler) -> bool:
    return not autoscaler.installation.pods and any(node.is_karpenter for node in frame.cluster.nodes.values())


def autoscaler_down(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    if autoscaler.installation.hidden:
        return None
    return (
        _not_running(autoscaler)
        or _no_pod(frame, autoscaler)
        or _exited(frame, autoscaler)
        or _lease_not_renewed(frame, autoscaler)
    )


def _last_activity(autoscaler: ObservedAutoscaler) -> datetime | None:
    lease = autoscaler.installation.lease
    return newest(autoscaler.last_loop, lease.spec.renew_time if lease else None)


def _was_just_active(autoscaler: ObservedAutoscaler) -> bool:
    last = _last_activity(autoscaler)
    return last is not None and not is_before(last + HANDOVER, autoscaler.now)


def _stopped(pod: Pod) -> PodNotRunning | None:
    """None for a replica that runs, or may run."""
    status = pod.process.status if pod.process else None
    if status and (stopped := status.state.waiting or status.state.terminated):
        last = status.state.terminated or status.last_state.terminated
        text = f"{pod.key}: {stopped.reason or 'not running'}, restartCount {status.restart_count}"
        exit_reason = (last.reason or "Error") if last else ""
        if last:
            text += f", last terminated with {exit_reason}"
        return PodNotRunning(
            evidence=(Evidence(source="cluster", text=text),),
            pod=pod.name,
            state=stopped.reason or "",
            restarts=status.restart_count,
            exit_reason=exit_reason,
            exit_code=last.exit_code if last else None,
        )
    if pod.is_unschedulable:
        return PodNotRunning(evidence=(Evidence(source="cluster", text=f"{pod.key}: Unschedulable"),), pod=pod.name)
    return None


def _not_running(autoscaler: ObservedAutoscaler) -> Detection | None:
    pods = autoscaler.installation.pods
    found = _stopped(pods[0]) if pods else None
    if found is None or not all(map(_stopped, pods[1:])):
        return None
    # A crashing autoscaler can hold the lease for a moment at each start.
    if _was_just_active(autoscaler) and not found.is_crash_loop:
        return None
    created = pods[0].created
    if found.state in _STARTING and created and not is_before(created + HANDOVER, autoscaler.now):
        return None
    fatal = autoscaler.latest(Kind.FATAL)
    if fatal and not (fatal.at and is_before(fatal.at + 2 * LONGEST_LOOP, autoscaler.now)):
        found = replace(found.with_evidence(*evidence_of(fatal)), error=fatal.text)
    return replace(found, certainty=Certainty.CONFIRMED)


def _no_pod(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    controller = autoscaler.installation.controller
    if controller is None or autoscaler.installation.pods or _was_just_active(autoscaler):
        return None
    name = f"{controller.kind} {controller.namespace}/{controller.name}"
    if controller.spec.replicas == 0:
        shown = Evidence(source="cluster", text=f"{name} has replicas: 0")
        return NoPod(certainty=Certainty.CONFIRMED, evidence=(shown,), controller=name, is_scaled_to_zero=True)
    # Loose files may hold the pods of one namespace alone.
    is_listed = frame.timed or any(namespace == controller.namespace for namespace, _ in frame.cluster.pods)
    if frame.is_partial or "Pod" not in frame.cluster.listed or not is_listed:
        return None
    shown = Evidence(source="cluster", text=f"No pod of {name} was listed")
    return NoPod(certainty=Certainty.CONFIRMED if frame.timed else Certainty.LIKELY, evidence=(shown,), controller=name)


def _last_fatal(autoscaler: ObservedAutoscaler) -> Message | None:
    """A fatal error that is the last thing in the log."""
    logged = (
        [message for message in autoscaler.messages if message.source == "log"] if autoscaler.latest(Kind.FATAL) else []
    )
    fatal = logged[-1] if logged and logged[-1].kind is Kind.FATAL else None
    return None if fatal is None or is_before(fatal.at, _last_activity(autoscaler)) else fatal


def _exited(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    fatal = _last_fatal(autoscaler)
    # Losing the lease is how a leader hands over, so only a lease that then stays idle shows a fault.
    if fatal is None or (fatal.text.startswith("lost master") and frame.timed):
        return None
    return Exited(evidence=evidence_of(fatal), error=fatal.text)


def _lease_not_renewed(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    lease, last, now = autoscaler.installation.lease, _last_activity(autoscaler), autoscaler.now
    if lease is None or lease.spec.renew_time is None or last is None or now is None:
        return None
    # A lease that could not be read this time is an old copy.
    if any(gap.source is Source.CLUSTER and re.search(r"\bleases\b", gap.text, re.IGNORECASE) for gap in frame.gaps):
        return None
    renewed = lease.spec.renew_time
    limit = max(HANDOVER, timedelta(seconds=min(2 * (lease.spec.lease_duration_seconds or 0), 3600)))
    # Loops well after the last renewal mean that the lease is a left-over, as with --leader-elect=false.
    if not frame.timed or renewed + limit < last:
        limit += LONGEST_LOOP + autoscaler.flags.duration("scan-interval")
    if now - last <= limit:
        return None
    certainty = Certainty.LIKELY
    if not frame.timed:
        certainty = Certainty.POSSIBLE
    elif is_before(last + limit / 2, frame.cluster.newest_time()):
        # The cluster's own clock has moved on too, so ours is not to blame.
        certainty = Certainty.CONFIRMED
    evidence = [Evidence(source="cluster", text=f"Lease {lease.namespace}/{lease.name} was last renewed", at=renewed)]
    if autoscaler.status and autoscaler.status.at:
        evidence.append(Evidence(source="status", text="The status was last written", at=autoscaler.status.at))
    pods = autoscaler.installation.pods
    return LeaseNotRenewed(
        certainty=certainty,
        evidence=tuple(evidence),
        since=last,
        duration=now - last,
        is_pod_running=bool(pods) and pods[0].phase == "Running",
    )
