"""Cluster API: MachineDeployments, MachineSets and MachinePools."""

import re
from shlex import join

from decisions.cluster.nodes import Node
from decisions.providers.base import GroupRef, Provider

_GROUP = re.compile(r"(Machine(?:Deployment|Set|Pool))/([^/]+)/(.+)")


class ClusterApi(Provider):
    name = "clusterapi"
    group_names = _GROUP
    group_labels = ()
    generated_names = (re.compile(r"Machine(?:Deployment|Set|Pool)/[^/]+/(.+)"),)
    errors = {}
    may_have_weights = False

    @classmethod
    def pool_of(cls, node: Node) -> str | None:
        return node.metadata.annotations.get("cluster.x-k8s.io/owner-name")

    @classmethod
    def group_candidates(cls, node: Node) -> list[str]:
        owner = cls.pool_of(node)
        if not owner:
            return []
        namespace = node.metadata.annotations.get("cluster.x-k8s.io/cluster-namespace", "default")
        kinds = {"machineset": owner, "machinepool": owner, "machinedeployment": owner.rpartition("-")[0]}
        return [f"{kind}/{namespace}/{name}" for kind, name in kinds.items()]

    def raise_maximum(self, group: GroupRef, maximum: int) -> str | None:
        match = _GROUP.fullmatch(group.name)
        if match is None:
            return None
        setting = f"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size={maximum}"
        return join(("kubectl", "-n", match[2], "annotate", "--overwrite", match[1].lower(), match[3], setting))
