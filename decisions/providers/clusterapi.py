"""Cluster API: MachineDeployments, MachineSets and MachinePools."""

import re
from shlex import join

from decisions.providers.base import GroupRef, Provider

_GROUP = re.compile(r"(Machine(?:Deployment|Set|Pool))/([^/]+)/(.+)")


class ClusterApi(Provider):
    name = "clusterapi"
    group_names = _GROUP
    errors = {}
    may_have_weights = False

    def raise_maximum(self, group: GroupRef, maximum: int) -> str | None:
        match = _GROUP.fullmatch(group.name)
        if match is None:
            return None
        setting = f"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size={maximum}"
        return join(("kubectl", "-n", match[2], "annotate", "--overwrite", match[1].lower(), match[3], setting))
