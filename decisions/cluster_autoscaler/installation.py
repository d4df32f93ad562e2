"""Where the autoscaler runs, and how it was started."""

import re
from dataclasses import dataclass, field

from decisions.cluster.controllers import Controller
from decisions.cluster.pods import Pod
from decisions.cluster.process import REGION_VARIABLES, Process
from decisions.cluster.settings import Lease
from decisions.cluster.state import ClusterState
from decisions.cluster.times import BEGINNING
from decisions.cluster_autoscaler.flags import Flags, parse_command
from decisions.cluster_autoscaler.versions import NEWEST, Version, parse_version
from decisions.providers import identify
from decisions.providers.base import Service
from decisions.providers.clusterapi import CLUSTER_NAME


@dataclass(frozen=True, slots=True)
class Installation:
    pods: tuple[Pod, ...] = ()
    """Its replicas that have not finished, the likeliest leader first."""
    leader: Pod | None = None
    """The holder of the lease, or the only replica. None when that cannot be told."""
    lease: Lease | None = None
    controller: Controller | None = None
    process: Process | None = None
    """Of the first pod, or else of the controller."""
    namespace: str | None = None
    version: Version | None = None
    flags: Flags = field(default_factory=Flags)
    region: str | None = None
    platform: Service | None = None
    """The managed service, if the cluster is on one that can run the autoscaler itself."""

    @property
    def container(self) -> str | None:
        return self.process.name if self.process else None

    @property
    def hidden(self) -> bool:
        """Whether the platform runs the autoscaler, if it is enabled, outside the cluster."""
        return self.platform is not None and self.process is None


def find_installation(cluster: ClusterState) -> Installation:
    running = (pod for pod in cluster.autoscaler_pods if not pod.is_finished)
    pods = sorted((pod for pod in running if not _is_guest(pod, cluster)), key=_liveliness, reverse=True)
    lease = _lease(cluster, pods)
    holder = next((pod for pod in pods if lease and _holds(pod, lease)), None)
    if pods:
        first = holder or pods[0]
        pods = [first, *(pod for pod in pods if pod is not first and pod.namespace == first.namespace)]
    controller = _controller(cluster, pods[0] if pods else None)
    owner = pods[0] if pods else controller
    process = owner.process if owner else None
    provider = identify(None, (), cluster.nodes.values(), (), None)
    platform = provider.hiding_service
    if owner is None or process is None:
        trace = lease or next(iter(cluster.config_maps), None)
        flags = Flags(platform_defaults=provider.service_defaults if platform else None)
        return Installation(lease=lease, namespace=trace.namespace if trace else None, flags=flags, platform=platform)
    version = _image_version(process.image)
    values = parse_command(process.command + process.args)
    variables = {variable.name: variable.value for variable in process.env}
    return Installation(
        pods=tuple(pods),
        leader=holder or (pods[0] if len(pods) == 1 else None),
        lease=lease,
        controller=controller,
        process=process,
        namespace=owner.namespace,
        version=version,
        flags=Flags(values or None, version or NEWEST),
        region=next(filter(None, map(variables.get, REGION_VARIABLES)), None),
        platform=platform,
    )


def _flags_of(owner: Pod | Controller) -> Flags:
    return Flags(parse_command(owner.process.command + owner.process.args) if owner.process else None)


def _is_guest(owner: Pod | Controller, cluster: ClusterState) -> bool:
    """Whether it runs here and scales another cluster, as the autoscalers of a management cluster do."""
    flags = _flags_of(owner)
    if not flags.text("kubeconfig"):
        return False
    replicas = [pod for pod in cluster.autoscaler_pods if pod.namespace == owner.namespace]
    # The autoscaler keeps its lease in the cluster that it scales.
    if any(_holds(pod, lease) for pod in replicas if _flags_of(pod).given == flags.given for lease in cluster.leases):
        return False
    if any(not _flags_of(pod).text("kubeconfig") for pod in cluster.autoscaler_pods if not pod.is_finished):
        return True
    if flags.text("cloud-provider") != "clusterapi" or not any(pod.node_name in cluster.nodes for pod in replicas):
        return False
    here = {node.metadata.annotations.get(CLUSTER_NAME) for node in cluster.nodes.values()} - {None}
    scaled = re.findall(r"clusterName=([^,\s]+)", " ".join(flags.values("node-group-auto-discovery")))
    return here.isdisjoint(scaled) if scaled else not here


def _liveliness(pod: Pod) -> tuple[object, ...]:
    status = pod.process.status if pod.process else None
    return pod.deleted is None, bool(status and status.state.running), pod.phase == "Running", pod.created or BEGINNING


def _holds(pod: Pod, lease: Lease) -> bool:
    # The identity is the host name, which on the host's network is the node's.
    holder = lease.spec.holder_identity.partition("_")[0]
    on_host = pod.pod_template.spec.host_network and holder.partition(".")[0] == pod.node_name.partition(".")[0]
    return bool(holder) and (holder == pod.name or on_host)


def _lease(cluster: ClusterState, pods: list[Pod]) -> Lease | None:
    commands = [parse_command(pod.process.command + pod.process.args) for pod in pods if pod.process]
    names = {Flags(command).text("leader-elect-resource-name") for command in commands} or {"cluster-autoscaler"}
    return max(
        (lease for lease in cluster.leases if lease.name in names),
        key=lambda lease: (any(_holds(pod, lease) for pod in pods), lease.spec.renew_time or BEGINNING),
        default=None,
    )


def _controller(cluster: ClusterState, pod: Pod | None) -> Controller | None:
    if pod is not None:
        kind, name = cluster.workload_of(pod.pod_template, pod.name)
        return cluster.controllers.get((kind, pod.namespace, name))
    return max(
        (item for item in cluster.controllers.values() if item.process and not _is_guest(item, cluster)),
        key=lambda controller: (controller.kind != "ReplicaSet", controller.spec.replicas != 0),
        default=None,
    )


def _image_version(image: str) -> Version | None:
    version = parse_version(image.partition("@")[0].rpartition("/")[2].partition(":")[2])
    # A vendor's own numbering says nothing of the autoscaler inside.
    return version if version and version.major <= 1 else None
