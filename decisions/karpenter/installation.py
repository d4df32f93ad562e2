"""Where Karpenter's controller runs, and how it was started."""

from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from decisions.cluster.karpenter import NodePool
from decisions.cluster.pods import Pod
from decisions.cluster.process import Process, image_tag
from decisions.cluster.replicas import Replicas, find_replicas, holds
from decisions.cluster.state import ClusterState
from decisions.karpenter.settings import given_settings
from decisions.karpenter.versions import KarpenterVersion, parse_karpenter_version

LEASE_NAME = "karpenter-leader-election"
_VERSION_LABEL = "app.kubernetes.io/version"
_METRICS_PORT = 8080


class Hidden(StrEnum):
    """A service that runs Karpenter on its own control plane."""

    AUTO_MODE = "EKS Auto Mode"
    AKS = "AKS node auto-provisioning"


class KarpenterInstallation(Struct, frozen=True):
    replicas: Replicas = field(default_factory=Replicas)
    version: KarpenterVersion | None = None
    given: dict[str, str] | None = None
    """The settings that are set, by the variable's name. None when no container was read."""
    hidden: Hidden | None = None
    """A cluster that is moving to Auto Mode has this and replicas too."""

    @property
    def is_hidden(self) -> bool:
        return self.hidden is not None and not self.is_found

    @property
    def is_found(self) -> bool:
        return bool(self.replicas.pods or self.replicas.controller)

    @property
    def lease_name(self) -> str:
        return (self.given or {}).get("LEADER_ELECTION_NAME", LEASE_NAME)

    @property
    def metrics_port(self) -> int:
        port = (self.given or {}).get("METRICS_PORT", "")
        return int(port) if port.isdecimal() and len(port) <= 5 else _METRICS_PORT

    def with_version(self, reported: KarpenterVersion | None) -> "KarpenterInstallation":
        """What the process reports outranks its image's tag."""
        return replace(self, version=reported or self.version)


def find_karpenter(cluster: ClusterState) -> KarpenterInstallation:
    pods = cluster.karpenter_pods or _lease_holders(cluster)
    controllers = [one for one in cluster.controllers.values() if one.process and one.process.is_karpenter]
    processes = filter(None, (one.process for one in pods or controllers))
    lease_names = {given_settings(one).get("LEADER_ELECTION_NAME", LEASE_NAME) for one in processes} or {LEASE_NAME}
    replicas = find_replicas(cluster, pods, lease_names, controllers)
    given = given_settings(replicas.process) if replicas.process else None
    return KarpenterInstallation(replicas, _version(replicas), given, _hidden(cluster, replicas.process))


def is_auto_mode(pool: NodePool) -> bool:
    return pool.spec.template.spec.node_class_ref.group == "eks.amazonaws.com"


def _lease_holders(cluster: ClusterState) -> list[Pod]:
    """The replicas of a controller that has another image name and other labels."""
    for lease in cluster.leases:
        if lease.name == LEASE_NAME:
            holder = cluster.pods.get((lease.namespace, lease.spec.holder_identity.partition("_")[0]))
            if holder and holds(holder, lease):
                return [pod for pod in cluster.pods.values() if pod.pod_template is holder.pod_template]
    return []


def _version(replicas: Replicas) -> KarpenterVersion | None:
    tags = [image_tag(replicas.process.image)] if replicas.process else []
    labels = [pod.pod_template.labels for pod in replicas.pods[:1]]
    labels += [replicas.controller.labels] if replicas.controller else []
    texts = (*tags, *(one.get(_VERSION_LABEL, "") for one in labels))
    return next(filter(None, map(parse_karpenter_version, texts)), None)


def _hidden(cluster: ClusterState, process: Process | None) -> Hidden | None:
    sources = {event.component for event in cluster.events}
    if "eks-auto-mode/compute" in sources or any(map(is_auto_mode, cluster.node_pools.values())):
        return Hidden.AUTO_MODE
    kinds = {pool.spec.template.spec.node_class_ref.kind for pool in cluster.node_pools.values()}
    # The same classes serve a Karpenter that is installed on AKS by hand, which has a container here.
    if "karpenter-events" in sources or ("AKSNodeClass" in kinds and process is None):
        return Hidden.AKS
    return None
