"""Two pods cannot hold one host port."""

from collections.abc import Sequence

from decisions.scheduler.filters.failure import Check, Failure, Rule
from decisions.scheduler.node_info import Host
from decisions.scheduler.pod_info import Demand, HostPort
from decisions.scheduler.snapshot import Snapshot


def holder_of(port: HostPort, host: Host) -> Demand | None:
    return next((resident for resident in host.residents if any(map(port.clashes_with, resident.ports))), None)


def prepare(demand: Demand, snapshot: Snapshot) -> Check | None:
    def check(host: Host) -> Sequence[Failure]:
        return [
            Failure("NodePorts", Rule.PORT, f"host port {port} is taken", subject=port)
            for port in demand.ports
            if holder_of(port, host)
        ]

    return check if demand.ports else None
