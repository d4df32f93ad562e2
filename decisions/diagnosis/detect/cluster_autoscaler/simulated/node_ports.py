"""A DaemonSet pod holds the host port on every new node."""

from decisions.diagnosis.causes.host_port_conflict import HostPortConflict
from decisions.diagnosis.changes.actions import ChangeNodes
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle
from decisions.diagnosis.detect.daemonset_pod import daemonset_name
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.pod_info import HostPort


def host_port_conflict(failed: FailedTrial) -> Obstacle | None:
    trial, snapshot = failed.trial, failed.context.simulation.snapshot
    ports = [failure.subject for failure in failed.of(Constraint.PORT) if isinstance(failure.subject, HostPort)]
    if not ports:
        return None
    holders = [
        pod_template
        for pod_template in trial.template.pods
        if any(port.clashes_with(held) for port in ports for held in snapshot.pod_info(pod_template).ports)
    ]
    daemonsets = tuple(map(daemonset_name, holders))
    found = HostPortConflict(on=failed.on, ports=tuple(port.number for port in ports), daemonsets=daemonsets)
    return Obstacle(found, trial.after(found.without_ports or ChangeNodes(without_daemonsets=daemonsets)))
