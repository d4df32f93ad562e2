"""AWS: Auto Scaling groups and EKS managed node groups."""

import json
import re
from collections.abc import Mapping
from shlex import join

from decisions.cluster.cloud import CloudGroup
from decisions.cluster.karpenter import NodeClass
from decisions.cluster.names import EBS_ZONE, NODE_TEMPLATE_TAG
from decisions.cluster.nodes import Node
from decisions.cluster.prices import ON_DEMAND, SPOT
from decisions.providers.aws import disks, templates
from decisions.providers.aws.type_names import probable_reply
from decisions.providers.base import (
    Declaration,
    DiskChange,
    ErrorClass,
    GroupRef,
    Instruction,
    Provider,
    ProviderFeatures,
    Shape,
    refused_action,
)

TAG_PREFIX = "k8s.io/cluster-autoscaler/"
REGION = re.compile(r"\b([a-z]{2}(?:-gov)?-[a-z]{4,9}-\d)(?=[a-z]?\b)")
_PLAIN = re.compile(r"[\w./:@+-]+")


class Aws(Provider, frozen=True):
    name = "aws"
    gpu_label = "k8s.amazonaws.com/accelerator"
    id_prefix = "aws://"
    capacity_labels = {
        ("eks.amazonaws.com/capacityType", "spot"): SPOT,
        ("eks.amazonaws.com/capacityType", "on_demand"): ON_DEMAND,
        ("eks.amazonaws.com/capacityType", "capacity_block"): "reserved",
        ("node-lifecycle", "spot"): SPOT,
        ("node-lifecycle", "on-demand"): ON_DEMAND,
        ("lifecycle", "ec2spot"): SPOT,
        ("lifecycle", "spot"): SPOT,
    }
    group_labels = ("eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name")
    reserved_labels = ("eks.amazonaws.com/capacityType", "eks.amazonaws.com/compute-type", "alpha.eksctl.io/")
    generated_names = (
        re.compile(r"eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
        re.compile(r"eksctl-.+?-nodegroup-(.+)-NodeGroup-\w+"),
    )
    pool_tag = "eks:nodegroup-name"
    text_signs = re.compile(r"^eks(?:ctl)?-|arn:aws|aws:///|\bAWS\b|\bASG\b|\bEC2\b|WebIdentity|\.compute\.internal")
    errors = {
        ErrorClass.THROTTLED: ("Throttling", "Rate exceeded", "RequestLimitExceeded"),
        ErrorClass.FORBIDDEN: (
            *("AccessDenied", "not authorized to perform", "UnauthorizedOperation", "ServiceLinkedRoleCreation"),
            *("AuthCheckFailed", "AuthorizationFailure"),
        ),
        ErrorClass.ADDRESSES: ("InsufficientFreeAddresses", "not enough free addresses"),
        ErrorClass.QUOTA: (
            "LimitExceeded",
            "vCPU limit",
            "instance limit",
            "MaxSpotInstanceCountExceeded",
            "MaxFleetCountExceeded",
        ),
        ErrorClass.CAPACITY: (
            *("InsufficientInstanceCapacity", "not have sufficient", "no Spot capacity", "UnfulfillableCapacity"),
            *("InsufficientHostCapacity", "InsufficientReservedInstanceCapacity", "capacity-not-available"),
            *("SpotMaxPriceTooLow", "ReservationCapacityExceeded"),
        ),
        ErrorClass.CREDENTIALS: (
            *("WebIdentityErr", "NoCredentialProviders", "ExpiredToken", "InvalidClientTokenId", "AuthFailure"),
            *("InvalidIdentityToken", "SignatureDoesNotMatch", "failed to retrieve credentials"),
            "failed to refresh cached credentials",
        ),
        ErrorClass.NO_REASON: ("placeholder-cannot-be-fulfilled", "cannot provision any more"),
    }
    discovers_by_tags = True
    groups_span_zones = True
    zone_rebalancing = "the AZRebalance process"
    template_source = "Give Whyscale read access to AWS"
    region_variable = "AWS_REGION"
    discovery_flag = (
        "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/CLUSTER"
    )
    instance_type_advice = (
        "Let the autoscaler look up instance types (allow ec2:DescribeInstanceTypes, and remove "
        "--aws-use-static-instance-list), or upgrade it to a patch release that knows this type."
    )
    instance_type_listing = "aws ec2 describe-instance-types --output json"
    capacity_advice = (
        "List several instance types of the same CPU and memory in the group's mixed instances policy, or reserve "
        "capacity for the group."
    )

    @classmethod
    def shape_of(cls, instance_type: str) -> Shape | None:
        parts = re.fullmatch(r"[cmr]([5-9][a-z]{0,6}(?:-flex)?)\.\d{0,2}x?large", instance_type)
        reply = probable_reply(instance_type) if parts else None
        if not (parts and reply):
            return None
        architecture = "arm64" if "arm64" in reply.processor_info.supported_architectures else "amd64"
        return Shape(f"aws {parts[1]}", reply.cpus.count, reply.memory_info.mib / 1024, architecture)

    def cluster_in_tag(self, tag: str) -> str | None:
        name = tag.removeprefix(TAG_PREFIX)
        return name if name not in (tag, "enabled") and "/" not in name else None

    def resize_disk(self, node_class: NodeClass, gibibytes: int) -> DiskChange:
        return disks.resized(node_class, f"{gibibytes}Gi")

    def node_from_zero(self, group: CloudGroup, features: ProviderFeatures) -> Node | None:
        return templates.node_from_zero(group, features)

    def real_labels(self, group: CloudGroup) -> dict[str, str]:
        return templates.well_known_labels(group) | group.labels

    def balancing_ignored_labels(self, features: ProviderFeatures) -> list[str]:
        labels = [*self.group_labels, "alpha.eksctl.io/instance-id", "k8s.amazonaws.com/eniConfig", "lifecycle"]
        if features.ignores_ebs_zone:
            labels.append(EBS_ZONE)
        if features.ignores_aws_zone_id:
            labels.append("topology.k8s.aws/zone-id")
        return labels

    def raise_maximum(self, group: GroupRef, maximum: int) -> str | None:
        if managed := group.tags.get(self.pool_tag) or group.labels.get("eks.amazonaws.com/nodegroup"):
            cluster = group.tags.get("eks:cluster-name") or group.labels.get("alpha.eksctl.io/cluster-name")
            cluster = cluster or group.kube_context.partition(":cluster/")[2]
            cluster = cluster or next(filter(None, map(self.cluster_in_tag, group.discovery_tags)), None)
            names = ("--cluster-name", cluster or "CLUSTER", "--nodegroup-name", managed)
            return self._aws(group, "eks", "update-nodegroup-config", *names, "--scaling-config", f"maxSize={maximum}")
        return self._on_group(group, "update-auto-scaling-group", "--max-size", str(maximum))

    def raise_target(self, group: GroupRef, target: int) -> str | None:
        capacity = ("--desired-capacity", str(target))
        if group.max is None or target <= group.max:
            command = self._on_group(group, "set-desired-capacity", *capacity)
        else:
            command = self._on_group(group, "update-auto-scaling-group", *capacity, "--max-size", str(target))
        present = f"{self.describe(group)} --query 'AutoScalingGroups[0].DesiredCapacity' --output text"
        return command and f'test "$({present})" -lt {target} && {command}'

    def declare(self, group: GroupRef, declaration: Declaration) -> str | None:
        return self._tag(group, _template_tags(declaration))

    def declared_as(self, declaration: Declaration) -> str:
        tags = [f"{key}={value}" for key, value in _template_tags(declaration).items()]
        return f"the Auto Scaling group {'tag' if len(tags) == 1 else 'tags'} {', '.join(tags)}"

    def manage(self, group: GroupRef, discovery_tags: Mapping[str, str]) -> str | None:
        usual = {key: "true" if key.endswith("/enabled") else "owned" for key in discovery_tags}
        return self._tag(group, {key: value or usual[key] for key, value in discovery_tags.items()})

    def stop_zone_rebalancing(self, group: GroupRef) -> str | None:
        return self._on_group(group, "suspend-processes", "--scaling-processes", "AZRebalance")

    def resume_launches(self, group: GroupRef) -> str | None:
        return self._on_group(group, "resume-processes", "--scaling-processes", "Launch")

    def describe(self, group: GroupRef) -> str:
        named = ("--auto-scaling-group-names", group.name) if group.cloud_name else ()
        return self._aws(group, "autoscaling", "describe-auto-scaling-groups", *named)

    def launch_failures(self, group: GroupRef) -> str:
        named = ("--auto-scaling-group-name", group.name) if group.cloud_name else ()
        return self._aws(group, "autoscaling", "describe-scaling-activities", *named, "--max-items", "10")

    def boot_log(self, group: GroupRef, instance: str | None) -> str:
        named = ("--instance-id", instance or "INSTANCE")
        return self._aws(group, "ec2", "get-console-output", *named, "--output", "text")

    def quotas(self, error: str) -> str:
        return self._aws(GroupRef(), "service-quotas", "list-service-quotas", "--service-code", "ec2")

    def subnets(self) -> str:
        query = "Subnets[].[SubnetId,AvailabilityZone,AvailableIpAddressCount]"
        return self._aws(GroupRef(), "ec2", "describe-subnets", "--query", query)

    @classmethod
    def missing_role(cls, error: str) -> Instruction | None:
        command = "aws iam create-service-linked-role --aws-service-name spot.amazonaws.com"
        step = Instruction("Create the account's service-linked role for spot instances.", command=command)
        return step if "ServiceLinkedRole" in error else None

    def restore_access(self, error: str, namespace: str) -> tuple[Instruction, ...]:
        if "Launching EC2 instance failed" in error:
            # The group itself was refused, so the autoscaler's role is not at fault.
            what = "the launch template's image, key and instance profile"
            return (Instruction(f"Let the Auto Scaling service-linked role use {what}."),)
        if "WebIdentity" in error:
            return _restore_trust(namespace)
        if action := refused_action(error):
            role = re.search(r"assumed-role/([\w+=,.@-]+)", error)
            return _allow(action, role[1] if role else None)
        return (
            Instruction(
                "Give the autoscaler valid credentials for a role with its IAM policy, through EKS Pod Identity or "
                "its service account's eks.amazonaws.com/role-arn annotation. Then restart the autoscaler."
            ),
        )

    def _tag(self, group: GroupRef, tags: Mapping[str, str]) -> str | None:
        if not group.is_cloud_name or not tags:
            return None
        entries = [
            {"ResourceId": group.name or "GROUP", "ResourceType": "auto-scaling-group", "Key": key, "Value": value}
            for key, value in tags.items()
        ]
        if all(_PLAIN.fullmatch(text) for entry in entries for text in entry.values()):
            words = [",".join(map("=".join, entry.items())) + ",PropagateAtLaunch=false" for entry in entries]
        else:
            # The shorthand has no way to quote a comma or an equals sign.
            words = [json.dumps([entry | {"PropagateAtLaunch": False} for entry in entries])]
        return self._aws(group, "autoscaling", "create-or-update-tags", "--tags", *words)

    def _on_group(self, group: GroupRef, action: str, *words: str) -> str | None:
        if not group.cloud_name:
            return None
        return self._aws(group, "autoscaling", action, "--auto-scaling-group-name", group.name, *words)

    def _aws(self, group: GroupRef, *words: str) -> str:
        own = REGION.search(" ".join(group.zones))
        region = own[1] if own else self.region
        return join(("aws", *words, *(("--region", region) if region else ())))


def _template_tags(declaration: Declaration) -> dict[str, str]:
    taints = {taint.key: f"{taint.value}:{taint.effect}" for taint in declaration.taints}
    sections = {"label": declaration.labels, "resources": declaration.resources, "taint": taints}
    return {
        f"{NODE_TEMPLATE_TAG}{name}/{key}": value for name, values in sections.items() for key, value in values.items()
    }


def _restore_trust(namespace: str) -> tuple[Instruction, ...]:
    columns = r"custom-columns=NAME:.metadata.name,ROLE:.metadata.annotations.eks\.amazonaws\.com/role-arn"
    accounts = join(("kubectl", "-n", namespace, "get", "serviceaccounts", "-o", columns))
    trust = "aws iam get-role --role-name ROLE --query Role.AssumeRolePolicyDocument"
    return (
        Instruction(
            "Make the role's trust policy allow sts:AssumeRoleWithWebIdentity from this cluster's OIDC provider, with "
            "the autoscaler's exact namespace and service account as its subject."
        ),
        Instruction("See which role the autoscaler's service account names.", "check", accounts),
        Instruction("Read that role's trust policy.", "check", trust),
    )


def _allow(action: str, role: str | None) -> tuple[Instruction, ...]:
    policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": action, "Resource": "*"}]}
    name = f"cluster-autoscaler-{action.rpartition(':')[2]}"
    words = ("--role-name", role or "ROLE", "--policy-name", name, "--policy-document", json.dumps(policy))
    whose = f"the role {role}" if role else "the autoscaler's role"
    return (
        Instruction(
            f"Allow {action} for {whose}. This command allows it on any resource.",
            command=join(("aws", "iam", "put-role-policy", *words)),
        ),
        Instruction(
            f"Add {action} to the IAM policy that you manage for the autoscaler. If the policy has a condition on "
            "tags, give the group those tags. Remove any explicit deny.",
            "lasting",
        ),
    )
