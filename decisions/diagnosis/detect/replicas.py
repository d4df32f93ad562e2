"""What an autoscaler's pods, controller and Lease show of it, whichever autoscaler it is."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.cluster.replicas import Replicas
from decisions.cluster.times import is_before, newest
from decisions.diagnosis.causes.autoscaler_down import (
    HANDOVER,
    ContainerStopped,
    LeaseNotRenewed,
    LeaseRenewed,
    NoPod,
    NoReplica,
    PodNotRunning,
)
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.verdict import Evidence

_STARTING = ("ContainerCreating", "PodInitializing")


class LeaderActivity(Struct, frozen=True):
    replicas: Replicas
    last_loop: datetime | None
    now: datetime | None

    @property
    def last(self) -> datetime | None:
        lease = self.replicas.lease
        return newest(self.last_loop, lease.spec.renew_time if lease else None)

    @property
    def is_recent(self) -> bool:
        return self.last is not None and not is_before(self.last + HANDOVER, self.now)


def not_running(activity: LeaderActivity) -> PodNotRunning | None:
    pods = activity.replicas.pods
    found = _stopped(pods[0]) if pods else None
    if found is None or not all(map(_stopped, pods[1:])):
        return None
    # A crashing autoscaler can hold the lease for a moment at each start.
    if activity.is_recent and not found.is_crash_loop:
        return None
    created = pods[0].created
    if found.state in _STARTING and created and not is_before(created + HANDOVER, activity.now):
        return None
    return replace(found, certainty=Certainty.CONFIRMED)


def no_pod(frame: Frame, activity: LeaderActivity) -> NoPod | None:
    controller = activity.replicas.controller
    if controller is None or activity.replicas.pods or activity.is_recent:
        return None
    name = f"{controller.kind} {controller.namespace}/{controller.name}"
    shown = NoReplica(name, controller.spec.replicas)
    if controller.spec.replicas == 0:
        return NoPod(certainty=Certainty.CONFIRMED, evidence=(shown,), controller=name, is_scaled_to_zero=True)
    # Loose files may hold the pods of one namespace alone.
    is_listed = frame.timed or any(namespace == controller.namespace for namespace, _ in frame.cluster.pods)
    if frame.is_partial or "Pod" not in frame.cluster.listed or not is_listed:
        return None
    return NoPod(certainty=Certainty.CONFIRMED if frame.timed else Certainty.LIKELY, evidence=(shown,), controller=name)


def lease_not_renewed(frame: Frame, activity: LeaderActivity, longest_loop: timedelta) -> LeaseNotRenewed | None:
    lease, last, now = activity.replicas.lease, activity.last, activity.now
    if lease is None or lease.spec.renew_time is None or last is None or now is None:
        return None
    renewed = lease.spec.renew_time
    limit = max(HANDOVER, timedelta(seconds=min(2 * (lease.spec.lease_duration_seconds or 0), 3600)))
    # Loops well after the last renewal mean that the lease is a left-over, as with --leader-elect=false.
    if not frame.timed or renewed + limit < last:
        limit += longest_loop
    if now - last <= limit:
        return None
    certainty = Certainty.LIKELY
    if not frame.timed:
        certainty = Certainty.POSSIBLE
    elif is_before(last + limit / 2, frame.cluster.newest_time()):
        # The cluster's own clock has moved on too, so ours is not to blame.
        certainty = Certainty.CONFIRMED
    pods = activity.replicas.pods
    return LeaseNotRenewed(
        certainty=certainty,
        evidence=(LeaseRenewed(f"{lease.namespace}/{lease.name}", at=renewed),),
        since=last,
        duration=now - last,
        is_pod_running=bool(pods) and pods[0].phase == "Running",
    )


def _stopped(pod: Pod) -> PodNotRunning | None:
    """None for a replica that runs, or may run."""
    status = pod.process.status if pod.process else None
    if status and (stopped := status.state.waiting or status.state.terminated):
        last = status.state.terminated or status.last_state.terminated
        exit_reason = (last.reason or "Error") if last else ""
        return PodNotRunning(
            evidence=(ContainerStopped(pod.key, stopped.reason, status.restart_count, exit_reason),),
            pod=pod.name,
            state=stopped.reason or "",
            restarts=status.restart_count,
            exit_reason=exit_reason,
            exit_code=last.exit_code if last else None,
        )
    if pod.is_unschedulable:
        return PodNotRunning(evidence=(Evidence(source="cluster", text=f"{pod.key}: Unschedulable"),), pod=pod.name)
    return None
