"""Fixes that several of the verdicts share."""

import shlex

from decisions.cluster.names import NODE_TEMPLATE_TAG
from decisions.diagnosis.partial_cluster import PartialCluster
from decisions.diagnosis.verdict import Fix

WHOLE_CLUSTER = "kubectl get nodes,pods,daemonsets,pvc,pv,events -A -o json"


def rerun_check(summary: str) -> Fix:
    return Fix(summary=f"{summary} Give Whyscale this output as well.", when="check", command=WHOLE_CLUSTER)


def groups_check(partial: PartialCluster) -> Fix:
    commands = partial.commands()
    command = {
        "aws": commands.aws("autoscaling", "describe-auto-scaling-groups"),
        "gce": "gcloud container node-pools list --cluster CLUSTER --format json",
        "azure": "az aks nodepool list --resource-group RESOURCE_GROUP --cluster-name CLUSTER",
    }.get(commands.cloud or "", commands.status())
    return Fix(summary="See how the groups are set up.", when="check", command=command)


def template_tag_fix(partial: PartialCluster, group: str, section: str, key: str, value: str) -> Fix:
    commands, tag = partial.commands(group), f"{NODE_TEMPLATE_TAG}{section}/{key}"
    if commands.cloud not in ("aws", None):
        return Fix(summary=f"Declare {key} on the node pool itself, or keep one node in it.", when="now")
    fields = (
        f"ResourceId={group or 'GROUP'},ResourceType=auto-scaling-group,Key={tag},Value={value},PropagateAtLaunch=false"
    )
    return Fix(
        summary=f"{'Tag' if commands.cloud else 'On AWS, tag'} the group with {shlex.quote(f'{tag}={value}')}.",
        when="now",
        command=commands.aws("autoscaling", "create-or-update-tags", "--tags", fields),
    )
