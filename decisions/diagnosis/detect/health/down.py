"""No loop is running. Silence alone never shows that: something must have stopped."""

import re
from datetime import datetime, timedelta

from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.messages.types import Kind, Message
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.times import newest
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.group_faults.backoff import is_before
from decisions.diagnosis.detect.group_faults.commands import Commands
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame, Source
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import clock_time, evidence_of, gist, span

# Time enough for a restart, or for a standby replica to take over.
_HANDOVER = timedelta(minutes=1)
# A loop in a large cluster can take minutes.
LONGEST_LOOP = timedelta(minutes=5)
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
        _not_running(frame, autoscaler)
        or _no_pod(frame, autoscaler)
        or _exited(frame, autoscaler)
        or _silent(frame, autoscaler)
    )


def _down(certainty: Certainty, summary: str, evidence: tuple[Evidence, ...], *fixes: Fix) -> Detection:
    return Unconverted(
        cause=Cause.AUTOSCALER_DOWN,
        certainty=certainty,
        subject="autoscaler",
        summary=summary,
        evidence=evidence,
        fixes=(*fixes, Fix(summary="If pods cannot wait, raise a group's target in the cloud by hand.", when="now")),
        waiting=Waiting(helps=False, summary="No node is added or removed until the autoscaler runs."),
    )


def _last_sign_of_life(autoscaler: ObservedAutoscaler) -> datetime | None:
    lease = autoscaler.installation.lease
    return newest(autoscaler.last_loop, lease.spec.renew_time if lease else None)


def _was_alive_just_now(autoscaler: ObservedAutoscaler) -> bool:
    last = _last_sign_of_life(autoscaler)
    return last is not None and not is_before(last + _HANDOVER, autoscaler.now)


def _trouble(pod: Pod) -> str | None:
    """Why this replica does not run. None if it runs, or may."""
    status = pod.process.status if pod.process else None
    if status and (stopped := status.state.waiting or status.state.terminated):
        last = status.state.terminated or status.last_state.terminated
        ended = f"; it last ended with {last.reason or 'an error'}, exit code {last.exit_code}" if last else ""
        restarts = f" after {status.restart_count} restarts" if status.restart_count > 1 else ""
        return f"is in {stopped.reason or 'a stopped state'}{restarts}{ended}"
    return "has no node to run on" if pod.is_unschedulable else None


def _not_running(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    pods = autoscaler.installation.pods
    faults = [_trouble(pod) for pod in pods]
    if not pods or not all(faults):
        return None
    pod, fault = pods[0], faults[0] or ""
    # A crashing autoscaler can hold the lease for a moment at each start.
    is_crashing = "CrashLoopBackOff" in fault
    is_new = pod.created is not None and not is_before(pod.created + _HANDOVER, autoscaler.now)
    if (_was_alive_just_now(autoscaler) and not is_crashing) or (is_new and any(word in fault for word in _STARTING)):
        return None
    commands, fatal = Commands(frame, autoscaler), autoscaler.latest(Kind.FATAL)
    if fatal and fatal.at and is_before(fatal.at + 2 * LONGEST_LOOP, autoscaler.now):
        fatal = None
    check = commands.log("--previous", "--tail=50") if "exit code" in fault or is_crashing else None
    if "OOMKilled" in fault:
        fix = Fix(summary="Raise the autoscaler's memory request and limit.", when="now")
    elif pod.is_unschedulable:
        fix = Fix(summary="Make room for it, and give it the priority class system-cluster-critical.", when="now")
    else:
        fix = Fix(summary="Correct what stops it, or undo its last change.", when="now")
    return _down(
        Certainty.CONFIRMED,
        f"The autoscaler's pod {pod.name} {fault}." + (f" Its last words: {gist(fatal.text)}" if fatal else ""),
        (Evidence(source="cluster", text=f"{pod.key} {fault}"), *evidence_of(fatal)),
        fix,
        Fix(summary="See why.", when="check", command=check or commands.kubectl("describe", "pod", pod.name)),
    )


def _no_pod(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    controller = autoscaler.installation.controller
    if controller is None or autoscaler.installation.pods or _was_alive_just_now(autoscaler):
        return None
    commands, name = Commands(frame, autoscaler), f"{controller.kind} {controller.namespace}/{controller.name}"
    if controller.spec.replicas == 0:
        scale = commands.kubectl("scale", commands.target, "--replicas=1")
        shown = Evidence(source="cluster", text=f"{name} has replicas: 0")
        fix = Fix(summary="Scale it up again, unless it was stopped on purpose.", when="now", command=scale)
        return _down(Certainty.CONFIRMED, f"The autoscaler's {name} is scaled to zero.", (shown,), fix)
    # Loose files may hold the pods of one namespace alone.
    is_listed = frame.timed or any(namespace == controller.namespace for namespace, _ in frame.cluster.pods)
    if frame.is_partial or "Pod" not in frame.cluster.listed or not is_listed:
        return None
    check = Fix(summary="See why no pod is made.", when="check", command=commands.kubectl("describe", commands.target))
    shown = Evidence(source="cluster", text=f"No pod of {name} was listed")
    certainty = Certainty.CONFIRMED if frame.timed else Certainty.LIKELY
    return _down(certainty, f"The autoscaler's {name} has no pod.", (shown,), check)


def _last_fatal(autoscaler: ObservedAutoscaler) -> Message | None:
    """A fatal error that is the last thing in the log."""
    logged = [said for said in autoscaler.messages if said.source == "log"] if autoscaler.latest(Kind.FATAL) else []
    fatal = logged[-1] if logged and logged[-1].kind is Kind.FATAL else None
    return None if fatal is None or is_before(fatal.at, _last_sign_of_life(autoscaler)) else fatal


def _exited(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    fatal = _last_fatal(autoscaler)
    # Losing the lease is how a leader hands over, so only a lease that then stays idle shows a fault.
    if fatal is None or (fatal.text.startswith("lost master") and frame.timed):
        return None
    command = Commands(frame, autoscaler).log("--previous", "--tail=50")
    return _down(
        Certainty.LIKELY,
        f"The autoscaler exited, and nothing shows that it ran again: {gist(fatal.text)}",
        evidence_of(fatal),
        Fix(summary="Correct what the error names, or undo the autoscaler's last change.", when="now"),
        Fix(summary="Read what led up to it.", when="check", command=command),
    )


def _silent(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    lease, last, now = autoscaler.installation.lease, _last_sign_of_life(autoscaler), autoscaler.now
    if lease is None or lease.spec.renew_time is None or last is None or now is None:
        return None
    # A lease that could not be read this time is an old copy.
    if any(gap.source is Source.CLUSTER and re.search(r"\bleases\b", gap.text, re.IGNORECASE) for gap in frame.gaps):
        return None
    renewed = lease.spec.renew_time
    limit = max(_HANDOVER, timedelta(seconds=min(2 * (lease.spec.lease_duration_seconds or 0), 3600)))
    # Loops well after the last renewal mean that the lease is a left-over, as with --leader-elect=false.
    if not frame.timed or renewed + limit < last:
        limit += LONGEST_LOOP + autoscaler.flags.duration("scan-interval")
    if now - last <= limit:
        return None
    summary = (
        f"The autoscaler has not renewed its lease or run a loop for {span(now - last)}, since {clock_time(last)}."
    )
    pods = autoscaler.installation.pods
    if pods and pods[0].phase == "Running":
        summary += " Its pod still looks Running."
    certainty = Certainty.LIKELY
    if not frame.timed:
        certainty, summary = Certainty.POSSIBLE, f"{summary} This assumes that the files were saved at one time."
    elif is_before(last + limit / 2, frame.cluster.newest_time()):
        # The cluster's own clock has moved on too, so ours is not to blame.
        certainty = Certainty.CONFIRMED
    commands = Commands(frame, autoscaler)
    evidence = [Evidence(source="cluster", text=f"Lease {lease.namespace}/{lease.name} was last renewed", at=renewed)]
    if autoscaler.status and autoscaler.status.at:
        evidence.append(Evidence(source="status", text="The status was last written", at=autoscaler.status.at))
    return _down(
        certainty,
        summary,
        tuple(evidence),
        Fix(summary="Restart the autoscaler.", when="now", command=commands.restart()),
        Fix(summary="Give it a liveness probe on /health-check, and a second replica on another node."),
        Fix(summary="Read its last lines.", when="check", command=commands.log("--tail=50")),
    )
