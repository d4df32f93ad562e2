"""All that the filters need to know of a pod template, worked out once."""

from typing import NamedTuple

import msgspec

from decisions.cluster.pods import PodTemplate
from decisions.cluster.podspec import Container, PodSpec
from decisions.cluster.state import ClusterState
from decisions.scheduler.features import SchedulerFeatures
from decisions.scheduler.requests import is_sidecar, pod_requests, while_resizing
from decisions.scheduler.terms import resolve

ANY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        same_address = self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        return same_address and (self.number, self.protocol) == (other.number, other.protocol)

    def __str__(self) -> str:
        return f"{self.number}/{self.protocol}"


class PodInfo:
    __slots__ = (
        *("_content", "anti_affinity", "cpu", "devices", "is_movable"),
        *("memory", "others", "pod_template", "ports", "requests"),
    )

    def __init__(self, pod_template: PodTemplate, cluster: ClusterState, features: SchedulerFeatures) -> None:
        spec = pod_template.spec
        if pod_template.resize and features.in_place_resize:
            spec = while_resizing(spec, pod_template.resize)
        self.pod_template = pod_template
        self._content = b""
        self.is_movable = not (pod_template.is_daemon or pod_template.is_mirror or pod_template.terminating)
        """False for a pod that ends with its node, or is ending anyway."""
        self.requests = requests = pod_requests(spec, features)
        self.cpu = requests.get("cpu", 0)
        self.memory = requests.get("memory", 0)
        self.others = [(name, amount) for name, amount in requests.items() if amount and name not in ("cpu", "memory")]
        self.devices = cluster.devices.needs(pod_template) if spec.resource_claims else None
        if self.devices:
            self.others += [(device_key(driver), count) for driver, count in self.devices.counts.items()]
        self.ports = _host_ports(spec, features)
        terms = spec.affinity.pod_anti_affinity.required
        self.anti_affinity = [resolve(term, pod_template, cluster, features) for term in terms] if terms else []

    @property
    def content(self) -> bytes:
        """Equal for equal pod templates, which otherwise compare by identity."""
        self._content = self._content or msgspec.msgpack.encode(self.pod_template)
        return self._content


def device_key(driver: str) -> str:
    """A driver's devices are counted beside extended resources, under a name that no resource can have."""
    return f"devices of {driver}"


def _host_ports(spec: PodSpec, features: SchedulerFeatures) -> list[HostPort]:
    containers = spec.containers
    if spec.init_containers and features.sidecar_ports:
        containers += tuple(filter(is_sidecar, spec.init_containers))
    return host_ports(containers, spec)


def host_ports(containers: tuple[Container, ...], spec: PodSpec) -> list[HostPort]:
    return [
        # On the host's network the API server makes every container port a host port.
        HostPort(port.host_port or port.container_port, port.protocol, port.host_ip or ANY_ADDRESS)
        for container in containers
        for port in container.ports
        if port.host_port or spec.host_network
    ]
