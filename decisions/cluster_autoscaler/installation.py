"""Where the autoscaler runs, and how it was started."""

import re

from msgspec import field

from decisions.cluster.controllers import Controller
from decisions.cluster.pods import Pod
from decisions.cluster.process import REGION_VARIABLES, image_tag
from decisions.cluster.replicas import Replicas, find_replicas, holds
from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.flags import Flags, parse_command
from decisions.cluster_autoscaler.versions import NEWEST, Version, parse_version
from decisions.providers import identify
from decisions.providers.base import Service
from decisions.providers.clusterapi import CLUSTER_NAME


class Installation(Replicas, frozen=True):
    version: Version | None = None
    flags: Flags = field(default_factory=Flags)
    region: str | None = None
    platform: Service | None = None
    """The managed service, if the cluster is on one that can run the autoscaler itself."""

    @property
    def hidden(self) -> bool:
        """Whether the platform runs the autoscaler, if it is enabled, outside the cluster."""
        return self.platform is not None and self.process is None


def find_installation(cluster: ClusterState) -> Installation:
    pods = [pod for pod in cluster.autoscaler_pods if not pod.is_finished and not _is_guest(pod, cluster)]
    lease_names = {_flags_of(pod).text("leader-elect-resource-name") for pod in pods} or {"cluster-autoscaler"}
    controllers = (
        item
        for item in cluster.controllers.values()
        if item.process and not item.process.is_karpenter and not _is_guest(item, cluster)
    )
    found = find_replicas(cluster, pods, lease_names, controllers)
    lease, process = found.lease, found.process
    provider = identify(None, (), cluster.nodes.values(), (), None)
    platform = provider.hiding_service
    if process is None:
        trace = lease or next(iter(cluster.config_maps), None)
        flags = Flags(platform_defaults=provider.service_defaults if platform else None)
        return Installation(lease=lease, namespace=trace.namespace if trace else None, flags=flags, platform=platform)
    version = _image_version(process.image)
    values = parse_command(process.command + process.args)
    variables = {variable.name: variable.value for variable in process.env}
    return Installation(
        pods=found.pods,
        leader=found.leader,
        lease=lease,
        controller=found.controller,
        process=process,
        namespace=found.namespace,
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
    if any(holds(pod, lease) for pod in replicas if _flags_of(pod).given == flags.given for lease in cluster.leases):
        return False
    if any(not _flags_of(pod).text("kubeconfig") for pod in cluster.autoscaler_pods if not pod.is_finished):
        return True
    if flags.text("cloud-provider") != "clusterapi" or not any(pod.node_name in cluster.nodes for pod in replicas):
        return False
    here = {node.metadata.annotations.get(CLUSTER_NAME) for node in cluster.nodes.values()} - {None}
    scaled = re.findall(r"clusterName=([^,\s]+)", " ".join(flags.values("node-group-auto-discovery")))
    return here.isdisjoint(scaled) if scaled else not here


def _image_version(image: str) -> Version | None:
    version = parse_version(image_tag(image))
    # A vendor's own numbering says nothing of the autoscaler inside.
    return version if version and version.major <= 1 else None
