from collections.abc import Iterator

from msgspec.structs import replace

from decisions.diagnosis.causes.shared.no_fit import NoFit
from decisions.diagnosis.changes.actions import ChangeNodes, PatchPod
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detection import Advice, Docs, check
from decisions.diagnosis.wording_context import WordingContext


class HostPortConflict(NoFit, frozen=True, kw_only=True):
    cause = Cause.HOST_PORT_CONFLICT
    docs = Docs(
        meaning="A DaemonSet pod holds the pod's hostPort on every node.",
        confirm="Compare the `hostPort` of both.",
        fix="Drop or change one of the ports.",
    )

    ports: tuple[int, ...] = ()
    daemonsets: tuple[str, ...] = ()

    @property
    def without_ports(self) -> PatchPod | None:
        """None on the host's network, where every container port is a host port."""
        if self.on.spec is None or self.on.spec.host_network:
            return None
        containers = (
            replace(one, ports=tuple(replace(p, host_port=0) if p.host_port in self.ports else p for p in one.ports))
            for one in self.on.spec.containers
        )
        return self.patch(containers=tuple(containers))

    def summary(self, context: WordingContext) -> str:
        port = f"hostPort {self.ports[0]}" if self.ports else "a hostPort"
        holder = f"the DaemonSet {self.daemonsets[0]}" if self.daemonsets else "a DaemonSet"
        return f"The pod needs {port}, which {holder} would hold on {self.new_node(context)}."

    def fixes(self, context: WordingContext) -> Iterator[Advice]:
        if patch := self.without_ports:
            yield Advice(f"Drop hostPort {self.ports[0]}, and reach the pod through a Service.", action=patch)
        holder, nodes = next(iter(self.daemonsets), "that DaemonSet"), ChangeNodes(without_daemonsets=self.daemonsets)
        yield Advice(f"Keep {holder} off the nodes that the pod needs, or move one of the two ports.", action=nodes)
        if not self.is_simulated:
            yield check("Find the DaemonSet with that hostPort.", "kubectl get daemonsets -A -o yaml")
