"""Cluster API: MachineDeployments, MachineSets and MachinePools."""

import re
from collections.abc import Mapping
from shlex import join
from typing import ClassVar

from decisions.cluster.cloud import CloudGroup, Declaration
from decisions.cluster.nodes import Node
from decisions.cluster.prices import SPOT
from decisions.providers.base import GroupRef, Provider, ProviderFeatures
from decisions.providers.from_zero import template_of

CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
CLUSTER_NAMESPACE = "cluster.x-k8s.io/cluster-namespace"
SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"
CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
RESOURCE_ANNOTATIONS = {"cpu": "cpu", "memory": "memory", "ephemeral-storage": "ephemeral-disk", "pods": "maxPods"}
GROUP = re.compile(r"(Machine(?:Deployment|Set|Pool))/([^/]+)/(.+)")


class ClusterApi(Provider, frozen=True):
    name = "clusterapi"
    capacity_labels: ClassVar[Mapping[tuple[str, str | None], str]] = {("cluster.x-k8s.io/interruptible", None): SPOT}
    group_names = GROUP
    group_labels = ()
    generated_names: ClassVar[tuple[re.Pattern[str], ...]] = (re.compile(r"Machine(?:Deployment|Set|Pool)/[^/]+/(.+)"),)
    errors = {}
    may_have_weights = False
    template_source = "Add the management cluster's MachineDeployments"
    launch_settings = "machine template"
    resource: ClassVar[str] = "machinedeployments"
    api_group: ClassVar[str] = "cluster.x-k8s.io"

    @classmethod
    def pool_of(cls, node: Node) -> str | None:
        return node.metadata.annotations.get("cluster.x-k8s.io/owner-name")

    @classmethod
    def group_candidates(cls, node: Node) -> list[str]:
        owner = cls.pool_of(node)
        if not owner:
            return []
        namespace = node.metadata.annotations.get(CLUSTER_NAMESPACE, "default")
        kinds = {"machineset": owner, "machinepool": owner, "machinedeployment": owner.rpartition("-")[0]}
        return [f"{kind}/{namespace}/{name}" for kind, name in kinds.items()]

    def node_from_zero(self, group: CloudGroup, features: ProviderFeatures) -> Node | None:
        return template_of(group)

    def raise_maximum(self, group: GroupRef, maximum: int) -> str | None:
        return self._annotate(group, {f"{SIZE}max-size": str(maximum)})

    def maximum_note(self, group: GroupRef) -> str:
        if group.scalable and (cluster := group.scalable.topology_cluster):
            return f"Change the annotation in spec.topology of the Cluster {cluster} too, or it is put back."
        return "" if group.scalable else "Run the command against the management cluster."

    def raise_target(self, group: GroupRef, target: int) -> str | None:
        if group.target is None:
            return None
        return self._kubectl(group, "scale", f"--current-replicas={group.target}", f"--replicas={target}")

    def manage(self, group: GroupRef, discovery_tags: Mapping[str, str]) -> str | None:
        return self._annotate(group, {f"{SIZE}min-size": "MIN", f"{SIZE}max-size": "MAX"})

    def declare(self, group: GroupRef, declaration: Declaration) -> str | None:
        # Each annotation is a whole list, so the command must repeat what the list has.
        if group.declared is None and (declaration.labels or declaration.taints):
            return None
        known = group.declared or Declaration()
        labels = {**known.labels, **declaration.labels} if declaration.labels else {}
        taints = (*known.taints, *declaration.taints) if declaration.taints else ()
        return self._annotate(group, _annotations(Declaration(labels, declaration.resources, taints)))

    def declared_as(self, declaration: Declaration) -> str:
        annotations = _annotations(declaration)
        return " and ".join(f"{value} in the annotation {key}" for key, value in annotations.items())

    def describe(self, group: GroupRef) -> str:
        return self._kubectl(group, "get", "-o", "yaml") or f"kubectl get {self.resource}.{self.api_group} -A -o yaml"

    def launch_failures(self, group: GroupRef) -> str:
        match = GROUP.fullmatch(group.name)
        return join(("kubectl", "describe", f"machines.{self.api_group}", *(("-n", match[2]) if match else ("-A",))))

    def _annotate(self, group: GroupRef, annotations: Mapping[str, str]) -> str | None:
        settings = [f"{key}={value}" for key, value in annotations.items()]
        return self._kubectl(group, "annotate", "--overwrite", *settings) if settings else None

    def _kubectl(self, group: GroupRef, verb: str, *words: str) -> str | None:
        match = GROUP.fullmatch(group.name)
        if match is None:
            return None
        return join(("kubectl", "-n", match[2], verb, f"{match[1].lower()}.{self.api_group}", match[3], *words))


def _annotations(declaration: Declaration) -> dict[str, str]:
    values = {
        "labels": ",".join(f"{key}={value}" for key, value in declaration.labels.items()),
        "taints": ",".join(f"{taint.key}={taint.value}:{taint.effect}" for taint in declaration.taints),
    }
    for resource, amount in declaration.resources.items():
        if resource in RESOURCE_ANNOTATIONS:
            values[RESOURCE_ANNOTATIONS[resource]] = amount
        else:
            values |= {"gpu-type": resource, "gpu-count": amount}
    return {f"{CAPACITY}{key}": value for key, value in values.items() if value}
