"""The commands that change a node group, for each cloud."""

import json
import re
from collections.abc import Mapping
from shlex import join

from decisions.cluster.names import NODE_TEMPLATE_TAG
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.group_faults.commands import only_upward
from decisions.providers import label_value_in
from decisions.providers.gce import POOL_LABEL as GKE_POOL

_CLUSTER_API = re.compile(r"(Machine(?:Deployment|Set|Pool))/([^/]+)/(.+)")
_PLAIN = re.compile(r"[\w./:@+-]*")


def tag_command(group: NodeGroup, tags: Mapping[str, str], context: AnalysisContext) -> str | None:
    if context.simulation.provider.name != "aws" or not _has_cloud_name(group, context):
        return None
    entries = [
        {"ResourceId": group.name, "ResourceType": "auto-scaling-group", "Key": key, "Value": value}
        for key, value in tags.items()
    ]
    if all(_PLAIN.fullmatch(text) and text for entry in entries for text in entry.values()):
        words = [",".join(map("=".join, entry.items())) + ",PropagateAtLaunch=false" for entry in entries]
    else:
        # The shorthand has no way to quote a comma or an equals sign.
        words = [json.dumps([entry | {"PropagateAtLaunch": False} for entry in entries])]
    return join(["aws", "autoscaling", "create-or-update-tags", "--tags", *words, *_region(group)])


def template_tags(section: str, values: Mapping[str, str]) -> dict[str, str]:
    return {f"{NODE_TEMPLATE_TAG}{section}/{key}": value for key, value in values.items()}


def maximum_command(group: NodeGroup, most: int, context: AnalysisContext) -> str | None:
    """Words in capitals stand for what the evidence does not tell."""
    labels = group.template.labels if group.template else {}
    if match := _CLUSTER_API.fullmatch(group.name):
        setting = f"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size={most}"
        return join(["kubectl", "-n", match[2], "annotate", "--overwrite", match[1].lower(), match[3], setting])
    if pool := labels.get(GKE_POOL):
        return join(["gcloud", "container", "node-pools", "update", pool, "--cluster", "CLUSTER"]) + (
            f" --location LOCATION --enable-autoscaling --max-nodes {most}"
        )
    if context.simulation.provider.name == "azure" and context.autoscaler.installation.platform == "aks":
        pool = labels.get("kubernetes.azure.com/agentpool") or label_value_in(group.name) or group.name
        return join(["az", "aks", "nodepool", "update", "--name", pool, "--cluster-name", "CLUSTER"]) + (
            f" --resource-group RESOURCE_GROUP --update-cluster-autoscaler --min-count {group.min or 0}"
            f" --max-count {most}"
        )
    if context.simulation.provider.name != "aws":
        return None
    tags = group.cloud.tags if group.cloud else {}
    if managed := tags.get("eks:nodegroup-name") or labels.get("eks.amazonaws.com/nodegroup"):
        cluster = tags.get("eks:cluster-name") or labels.get("alpha.eksctl.io/cluster-name") or "CLUSTER"
        words = ["aws", "eks", "update-nodegroup-config", "--cluster-name", cluster, "--nodegroup-name", managed]
        return join([*words, "--scaling-config", f"maxSize={most}", *_region(group)])
    words = ["aws", "autoscaling", "update-auto-scaling-group", "--auto-scaling-group-name", group.name]
    return join([*words, "--max-size", str(most), *_region(group)]) if _has_cloud_name(group, context) else None


def grow_command(group: NodeGroup, by: int, context: AnalysisContext) -> str | None:
    """Adds nodes by hand, which the autoscaler then accepts as its own."""
    target = group.size + by
    # Without the present target, the command could lower it and end nodes.
    is_safe = group.target is not None and (group.max is None or target <= group.max)
    if context.simulation.provider.name != "aws" or not _has_cloud_name(group, context) or not is_safe:
        return None
    words = ["aws", "autoscaling", "set-desired-capacity", "--auto-scaling-group-name", group.name]
    command = join([*words, "--desired-capacity", str(target), *_region(group)])
    return only_upward(command, target, describe_command(group, context) or "")


def describe_command(group: NodeGroup, context: AnalysisContext) -> str | None:
    if context.simulation.provider.name != "aws":
        return None
    named = ["--auto-scaling-group-names", group.name] if _has_cloud_name(group, context) else []
    return join(["aws", "autoscaling", "describe-auto-scaling-groups", *named, *_region(group)])


def _has_cloud_name(group: NodeGroup, context: AnalysisContext) -> bool:
    """A name that comes from a node label is not one that the cloud knows."""
    return group.cloud is not None or group.name in context.autoscaler.named_groups


def _region(group: NodeGroup) -> list[str]:
    match = re.match(r"[a-z]{2}(?:-[a-z]+)+?-\d", group.zones[0]) if group.zones else None
    return ["--region", match[0]] if match else []
