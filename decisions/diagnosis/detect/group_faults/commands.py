"""Commands for the cloud at hand. A word in capitals is one that the evidence does not give."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal

from decisions.cluster import names
from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.messages.types import Kind, short_name
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.verdict import Fix

Cloud = Literal["aws", "gce", "azure"]

_CLOUDS: dict[str, Cloud] = {"aws": "aws", "gce": "gce", "gke": "gce", "azure": "azure", "aks": "azure"}
_TELLTALES: dict[Cloud, re.Pattern[str]] = {
    "aws": re.compile(r"^eks(?:ctl)?-|arn:aws|aws:///|\bAWS\b|\bASG\b|\bEC2\b|WebIdentity|\.compute\.internal"),
    "gce": re.compile(r"^gke-|googleapi|gce://|\bGCE\b|scale\.up\.error"),
    "azure": re.compile(r"^aks-|-vmss\b|azure://|Microsoft\.|\bAzure\b"),
}
_AWS_REGION = re.compile(r"\b([a-z]{2}(?:-gov)?-[a-z]{4,9}-\d)(?=[a-z]?\b)")
_GCE_GROUP = re.compile(r"/projects/([^/]+)/zones/([^/]+)/")
_AWS_LINES = (Kind.PLACEHOLDERS, Kind.DISCOVERY_TAGS, Kind.DISCOVERED, Kind.MULTI_ZONE, Kind.GROUP_REGISTERED)


def node_region(node: Node) -> str | None:
    label = node.labels.get(names.REGION) or node.labels.get(names.BETA_REGION)
    match = _AWS_REGION.search(f"{node.spec.provider_id} {node.zone} {node.name}")
    return label or (match[1] if match else None)


def only_upward(command: str, target: int, describe: str) -> str:
    """Guards a command that sets a group's size: if the group has grown since, it would end nodes."""
    present = f"{describe} --query 'AutoScalingGroups[0].DesiredCapacity' --output text"
    return f'test "$({present})" -lt {target} && {command}'


@dataclass(frozen=True, slots=True)
class Commands:
    frame: Frame
    autoscaler: ObservedAutoscaler
    hints: tuple[str, ...] = ()
    """A group's name, and errors about it, which may tell the cloud."""

    @property
    def cloud(self) -> Cloud | None:
        node = next(iter(self.frame.cluster.nodes.values()), None)
        scheme = node.spec.provider_id.partition(":")[0] if node else ""
        for name in (self.autoscaler.flags.text("cloud-provider"), self.autoscaler.installation.platform, scheme):
            if name:
                return _CLOUDS.get(name)
        if self.frame.cloud.provider or self.autoscaler.latest(*_AWS_LINES):
            return "aws"
        hints = (*self.hints, node.name if node else "")
        return next((cloud for cloud, sign in _TELLTALES.items() if any(map(sign.search, hints))), None)

    @property
    def target(self) -> str:
        """The autoscaler, for kubectl."""
        installation = self.autoscaler.installation
        kind, name = "Deployment", "cluster-autoscaler"
        if installation.pods:
            pod = installation.pods[0]
            kind, name = self.frame.cluster.workload_of(pod.pod_template, pod.name)
        elif installation.controller:
            kind, name = installation.controller.kind, installation.controller.name
        return f"{kind.lower()}/{name}"

    def kubectl(self, *words: str) -> str:
        return shlex.join(("kubectl", "-n", self.autoscaler.installation.namespace or "kube-system", *words))

    def log(self, *options: str) -> str:
        installation = self.autoscaler.installation
        if installation.hidden and installation.platform == "gke":
            return "gcloud logging read 'logName:\"cluster-autoscaler-visibility\"' --freshness=1h --format=json"
        if installation.hidden:
            return "kubectl get events -A --field-selector source=cluster-autoscaler"
        target = installation.pods[0].name if installation.pods else self.target
        return self.kubectl("logs", target, *(options or ("--since=1h",)))

    def status(self) -> str:
        return self.kubectl("get", "configmap", self.autoscaler.flags.text("status-config-map-name"), "-o", "yaml")

    def restart(self) -> str | None:
        """None where it is hidden, or is a bare pod, which nothing would bring back."""
        if self.autoscaler.installation.hidden or self.target.startswith("pod/"):
            return None
        return self.kubectl("rollout", "restart", self.target)

    def aws(self, *words: str) -> str:
        node = next(iter(self.frame.cluster.nodes.values()), None)
        region = (node_region(node) if node else None) or self.autoscaler.installation.region
        return shlex.join(("aws", *words, *(("--region", region) if region else ())))

    def on_asg(self, action: str, group: str, *words: str) -> str:
        return self.aws("autoscaling", action, "--auto-scaling-group-name", group or "GROUP", *words)

    def describe_asg(self, group: str) -> str:
        return self.aws("autoscaling", "describe-auto-scaling-groups", "--auto-scaling-group-names", group)

    def failures(self, group: str) -> Fix:
        """The command whose output says why the group's instances did not start."""
        cloud = self.cloud
        if cloud == "aws":
            command = self.on_asg("describe-scaling-activities", group, "--max-items", "10")
        elif cloud == "gce":
            place = _GCE_GROUP.search(group)
            where = ("--project", place[1], "--zone", place[2]) if place else ("--zone", "ZONE")
            name = short_name(group) if place or group.endswith("-grp") else "INSTANCE_GROUP"
            command = shlex.join(("gcloud", "compute", "instance-groups", "managed", "list-errors", name, *where))
        elif cloud == "azure":
            command = "az monitor activity-log list --resource-group NODE_RESOURCE_GROUP --status Failed --offset 2h"
        else:
            return Fix(
                summary="Read why the scale-up failed in the autoscaler's log.", when="check", command=self.log()
            )
        return Fix(summary="Read the cloud's own record of the launches.", when="check", command=command)
