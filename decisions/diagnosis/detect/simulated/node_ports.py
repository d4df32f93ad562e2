"""A DaemonSet pod holds the host port on every new node."""

from msgspec.structs import replace

from decisions.cluster_autoscaler.simulator.daemonsets import daemon_key
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal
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
    holder = "/".join(daemon_key(holders[0]))
    summary = f"It needs host port {ports[0]}, which the DaemonSet {holder} holds on every new node."
    pods = tuple(pod_template for pod_template in trial.template.pods if pod_template not in holders)
    clear = trial.with_template(replace(trial.template, pods=pods))
    keep_off = Proposal(f"Keep {holder} off the nodes of {trial.group.name}, or move one of the two ports.", clear)
    if trial.spec.host_network:
        return Obstacle(Cause.HOST_PORT_CONFLICT, summary, clear, (keep_off,))
    numbers = {port.number for port in ports}
    containers = tuple(
        replace(
            container,
            ports=tuple(replace(port, host_port=0) if port.host_port in numbers else port for port in container.ports),
        )
        for container in trial.spec.containers
    )
    portless = trial.with_spec(containers=containers)
    drop = Proposal(f"Drop hostPort {ports[0].number}, and reach the pod through a Service.", portless)
    return Obstacle(Cause.HOST_PORT_CONFLICT, summary, portless, (drop, keep_off))
