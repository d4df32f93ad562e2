"""A node inside a simulation."""

from collections.abc import Iterable

from decisions.cluster.nodes import Node
from decisions.cluster.quantity import Resources, parse_resources
from decisions.scheduler.pod_info import PodInfo


class NodeInfo:
    """`cpu`, `memory`, `slots` and `others` are what is free. In a Snapshot, change a node through that."""

    __slots__ = ("cpu", "group", "is_real", "labels", "memory", "name", "node", "others", "residents", "slots")

    def __init__(self, node: Node, residents: Iterable[PodInfo] = (), group: str | None = None) -> None:
        self.node = node
        self.name = node.name
        self.labels = node.labels
        self.group = group
        self.is_real = True
        self.others: Resources = allocatable_of(node)
        cpu, memory, slots = (self.others.pop(name, 0) for name in ("cpu", "memory", "pods"))
        counts: dict[PodInfo, int] = {}
        for pod_info in residents:
            counts[pod_info] = counts.get(pod_info, 0) + 1
            cpu -= pod_info.cpu
            memory -= pod_info.memory
            slots -= 1
            for name, amount in pod_info.others:
                self.others[name] = self.others.get(name, 0) - amount
        self.residents, self.cpu, self.memory, self.slots = counts, cpu, memory, slots

    def free(self, resource: str) -> int:
        if resource == "cpu":
            return self.cpu
        if resource == "memory":
            return self.memory
        return self.slots if resource == "pods" else self.others.get(resource, 0)

    def copy(self, name: str, own_keys: tuple[str, ...]) -> "NodeInfo":
        """The same node and pods under another name, which is also its value of each of `own_keys`."""
        twin = NodeInfo.__new__(NodeInfo)
        twin.node, twin.name, twin.group = self.node, name, self.group
        twin.is_real = self.is_real and name == self.name
        twin.labels = labels = self.labels.copy()
        for key in own_keys:
            labels[key] = name
        twin.cpu, twin.memory, twin.slots = self.cpu, self.memory, self.slots
        twin.others, twin.residents = self.others.copy(), self.residents.copy()
        return twin

    def take(self, pod_info: PodInfo, count: int) -> None:
        """A negative count gives room back."""
        self.cpu -= pod_info.cpu * count
        self.memory -= pod_info.memory * count
        self.slots -= count
        for name, amount in pod_info.others:
            self.others[name] = self.others.get(name, 0) - amount * count
        if total := self.residents.get(pod_info, 0) + count:
            self.residents[pod_info] = total
        else:
            del self.residents[pod_info]


def allocatable_of(node: Node) -> Resources:
    return parse_resources(node.status.allocatable or node.status.capacity)


def capacity_of(node: Node) -> Resources:
    return parse_resources(node.status.capacity or node.status.allocatable)
