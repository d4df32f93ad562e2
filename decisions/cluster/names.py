"""Well-known labels, taints and annotations."""

import re
from collections.abc import Mapping

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
EBS_ZONE = "topology.ebs.csi.aws.com/zone"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
BETA_INSTANCE_TYPE = "beta.kubernetes.io/instance-type"
ZONE_KEYS = (ZONE, BETA_ZONE, EBS_ZONE, "topology.gke.io/zone", "topology.disk.csi.azure.com/zone")
KARPENTER_KEYS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name")
GPU_KEYS = ("k8s.amazonaws.com/accelerator", "cloud.google.com/gke-accelerator", "accelerator")
GPU = "nvidia.com/gpu"
ANNOTATION_PREFIX = "cluster-autoscaler.kubernetes.io/"
IGNORE_TAINT_PREFIX = "ignore-taint.cluster-autoscaler.kubernetes.io/"
DISCOVERY_TAG = "k8s.io/cluster-autoscaler/enabled"

# Labels that a controller gives to one pod alone.
POD_IDENTITY_KEYS = (
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
)

SYSTEM_TAINTS = ("CriticalAddonsOnly", "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
TO_BE_DELETED_TAINT = "ToBeDeletedByClusterAutoscaler"
DELETION_CANDIDATE_TAINT = "DeletionCandidateOfClusterAutoscaler"
UNSCHEDULABLE_TAINT = "node.kubernetes.io/unschedulable"
UNREACHABLE_TAINT = "node.kubernetes.io/unreachable"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

NODE_TEMPLATE_TAG = "k8s.io/cluster-autoscaler/node-template/"

NAMESPACE_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
GENERATED_NAME = re.compile(r"(.+)-[b-df-hj-np-tv-z0-9]{5}")
"""What the API server makes of a `generateName`."""


def zone_of(labels: Mapping[str, str]) -> str | None:
    return labels.get(ZONE) or labels.get(BETA_ZONE)


def instance_type_of(labels: Mapping[str, str]) -> str | None:
    return labels.get(INSTANCE_TYPE) or labels.get(BETA_INSTANCE_TYPE)
