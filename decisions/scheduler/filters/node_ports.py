"""Two pods cannot hold one host port."""

from collections.abc import Sequence

from decisions.scheduler.filters.failure import Check, Constraint, Failure
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.pod_info import HostPort, PodInfo
from decisions.scheduler.snapshot import Snapshot


def holder_of(port: HostPort, node_info: NodeInfo) -> PodInfo | None:
    return next((resident for resident in node_info.residents if any(map(port.clashes_with, resident.ports))), None)


def prepare(pod_info: PodInfo, snapshot: Snapshot) -> Check | None:
    def check(node_info: NodeInfo) -> Sequence[Failure]:
        return [
            Failure("NodePorts", Constraint.PORT, f"host port {port} is taken", subject=port)
            for port in pod_info.ports
            if holder_of(port, node_info)
        ]

    return check if pod_info.ports else None
