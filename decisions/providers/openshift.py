"""OpenShift: MachineSets of the Machine API, whose limits are set by MachineAutoscalers."""

import json
import re
from collections.abc import Mapping
from shlex import join

from decisions.cluster.nodes import Node
from decisions.cluster.prices import SPOT
from decisions.providers.base import GroupRef
from decisions.providers.clusterapi import GROUP, ClusterApi

MACHINE = "machine.openshift.io/machine"
_AUTOSCALERS = "machineautoscalers.autoscaling.openshift.io"


class OpenShift(ClusterApi, frozen=True):
    name = "openshift"
    capacity_labels = {("machine.openshift.io/interruptible-instance", None): SPOT}
    autoscaler_namespace = "openshift-machine-api"
    autoscaler_deployment = "cluster-autoscaler-default"
    autoscaler_resource = "clusterautoscaler/default"
    resource = "machinesets"
    api_group = "machine.openshift.io"
    group_names = re.compile(r"MachineSet/openshift-machine-api/.+")
    generated_names = ()
    template_source = "Add the MachineSets of the namespace openshift-machine-api"

    @classmethod
    def pool_of(cls, node: Node) -> str | None:
        # A MachineSet adds a random suffix to its own name. The installer numbers the control plane's Machines.
        match = re.fullmatch(r"[^/]+/(.+)-[a-z0-9]{5,}", node.metadata.annotations.get(MACHINE, ""))
        return match[1] if match else None

    @classmethod
    def group_candidates(cls, node: Node) -> list[str]:
        machine_set = cls.pool_of(node)
        namespace = node.metadata.annotations.get(MACHINE, "").partition("/")[0]
        return [f"machineset/{namespace}/{machine_set}"] if machine_set else []

    def raise_maximum(self, group: GroupRef, maximum: int) -> str | None:
        match = GROUP.fullmatch(group.name)
        if match is None:
            return None
        name = (group.scalable.machine_autoscaler if group.scalable else None) or "MACHINE_AUTOSCALER"
        patch = json.dumps({"spec": {"maxReplicas": maximum}})
        return join(("kubectl", "-n", match[2], "patch", _AUTOSCALERS, name, "--type", "merge", "-p", patch))

    def maximum_note(self, group: GroupRef) -> str:
        return "The maximum is spec.maxReplicas of the MachineAutoscaler whose scaleTargetRef is the MachineSet."

    def manage(self, group: GroupRef, discovery_tags: Mapping[str, str]) -> None:
        """A new MachineAutoscaler does it, and no one command makes one."""
