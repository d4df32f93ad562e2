"""Rancher: the machine pools of an RKE2 or K3s cluster. Its MachineDeployments are named <cluster>-<pool>."""

from shlex import join

from decisions.cluster.nodes import Node
from decisions.providers.base import GroupRef, Provider
from decisions.providers.clusterapi import CLUSTER_NAME, CLUSTER_NAMESPACE, ClusterApi

_ANNOTATION = "cluster.provisioning.cattle.io/autoscaler-"


class Rancher(Provider, frozen=True):
    name = "rancher"
    group_labels = ()
    generated_names = ()
    errors = {}
    launch_settings = "machine config"
    identity = "Rancher API token"
    may_have_weights = False

    @classmethod
    def pool_of(cls, node: Node) -> str | None:
        is_ranchers = node.metadata.annotations.get(CLUSTER_NAMESPACE, "").startswith("fleet-")
        return next(iter(cls.group_candidates(node)), None) if is_ranchers else None

    @classmethod
    def group_candidates(cls, node: Node) -> list[str]:
        deployment = (ClusterApi.pool_of(node) or "").rpartition("-")[0]
        prefix = f"{node.metadata.annotations.get(CLUSTER_NAME)}-"
        return [deployment.removeprefix(prefix)] if deployment.startswith(prefix) else []

    def maximum_note(self, group: GroupRef) -> str:
        return (
            f"Set {_ANNOTATION}max-size in the pool's machineDeploymentAnnotations, in the Cluster object on the "
            "Rancher management cluster."
        )

    def describe(self, group: GroupRef) -> str:
        annotations = group.node.metadata.annotations if group.node else {}
        cluster = ("clusters.provisioning.cattle.io", annotations.get(CLUSTER_NAME, "CLUSTER"))
        where = ("--context", "RANCHER_CONTEXT", "-n", annotations.get(CLUSTER_NAMESPACE, "fleet-default"))
        return join(("kubectl", *where, "get", *cluster, "-o", "yaml"))
