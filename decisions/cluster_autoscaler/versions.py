"""Everything that differs between autoscaler versions, in one table."""

import re
from enum import Enum
from functools import cache
from typing import NamedTuple

from decisions.providers.base import ProviderFeatures
from decisions.scheduler.features import SchedulerFeatures

_VERSION = re.compile(r"(?<![\d.])v?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,4}))?", re.ASCII)
_LATEST_PATCH = 99


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}" + ("" if self.patch == _LATEST_PATCH else f".{self.patch}")


OLDEST = Version(1, 20, 0)
NEWEST = Version(1, 36, _LATEST_PATCH)


def parse_version(text: str) -> Version | None:
    """The first version in the text. Without a patch number it stands for the minor's latest."""
    match = _VERSION.search(text)
    return Version(int(match[1]), int(match[2]), int(match[3] or _LATEST_PATCH)) if match else None


def nearest_modelled(version: Version) -> Version:
    return min(max(version, OLDEST), NEWEST)


class Change(Enum):
    """A change of behaviour, and where it starts: at that patch of each named minor, and in all later minors."""

    WAITS_FOR_WATCHES = "1.33", "no loop starts until every watched resource has been listed"
    # Which pods count.
    IGNORES_DAEMONSET_PODS = "1.27", "a DaemonSet's pending pods are no candidates"
    IGNORES_TERMINATING_PODS = "1.29", "terminating pending pods are no candidates"
    NEVER_PREEMPT_KEPT = "1.30", "a pod that never preempts is never expendable"
    NEVER_PREEMPT_EXPENDABLE_AGAIN = "1.30.5 1.31.3 1.32.2 1.33.1", "that exception is withdrawn"
    POD_DELAY_ANNOTATION = "1.26", "a pod can lengthen its scale-up delay"
    BYPASSED_SCHEDULERS = "1.29", "unprocessed pods of named schedulers are candidates"
    ALLOWED_SCHEDULERS = "1.35", "pods of other schedulers can be left out"
    ANY_NOMINATION_COUNTS = "1.36", "a nominated pod is left out even when its node is gone"
    # Templates.
    UPCOMING_OWN_HOSTNAME = "1.21", "each upcoming node has its own hostname label"
    STABLE_AWS_LABELS = "1.22", "templates from zero carry the stable labels"
    EKS_TAG_LABELS = "1.23", "eks: tags become labels"
    SAMPLE_READY_A_MINUTE = "1.24", "a sample node must have been ready for a minute"
    DAEMONSETS_BY_CONTROLLER_RULE = "1.24", "DaemonSets are matched without a resource check"
    MANAGED_GROUP_API = "1.24", "labels and taints come from DescribeNodegroup"
    LIVE_TEMPLATE_GAINS_RESOURCES = "1.24.2 1.25.2 1.26.3", "a live template gains tagged resources"
    NO_BETA_ARCH_LABELS = "1.26", "the beta arch and os labels are gone"
    MANAGED_GROUP_NAME_LABEL = "1.26", "templates carry eks.amazonaws.com/nodegroup"
    EBS_ZONE_LABEL = "1.26.5 1.27.4 1.28.1", "templates carry the EBS zone label"
    FORCED_DAEMONSETS = "1.27", "--force-ds adds missing DaemonSets"
    KEEPS_CRITICAL_ADDONS_TAINT = "1.28", "CriticalAddonsOnly stays on templates"
    STARTUP_AND_STATUS_TAINTS = "1.29", "startup and status taints are stripped"
    PREFIXED_CAPACITY_TYPE = "1.29", "the capacity type label has its EKS prefix"
    MANAGED_TAINTS_TRANSLATED = "1.31", "EKS taint effects are translated"
    CRITICAL_DAEMONSETS_ADDED = "1.33", "missing system-node-critical DaemonSets are added"
    SAMPLE_NOT_BEING_DELETED = "1.33", "a node being deleted is no sample"
    UNREADY_SAMPLES = "1.35", "unready nodes can be samples"
    # Readiness and upcoming nodes.
    CLOUD_TELLS_DELETED = "1.26", "a node is deleted when its instance is gone, not when it is tainted"
    STARTING_NODES_REPLACED = "1.27", "a starting node leaves the snapshot for its upcoming copy"
    LIMIT_COUNTS_SNAPSHOT_NODES = "1.35", "--max-nodes-total counts every node of the snapshot"
    UPCOMING_NEEDS_REQUEST = "1.36", "upcoming nodes need an open request and no backoff"
    SUSPENDED_NODES = "1.36", "suspended nodes are a class of their own"
    # The estimator and the expanders.
    ESTIMATOR_CHECKS_NEW_NODE = "1.24.1", "a pod is tested on the node added for it, and estimates are limited"
    HEADROOM_CAPS_ESTIMATE = "1.28", "group and cluster headroom cap the estimate"
    BALANCES_ON_ALL_FITTING_PODS = "1.28", "a similar group must fit every pod that fits the winner"
    EMPTY_NODE_CHECK_FIRST = "1.29", "a skipped pod uses none of the node limit"
    PACKS_EQUIVALENCE_GROUPS = "1.30", "whole equivalence groups are packed"
    FULL_REQUESTS_IN_SCORES = "1.33", "ordering and waste use full pod requests"
    REFUSAL_IS_FINAL = "1.33", "after one refusal no node is added"
    HOSTNAME_SPREAD_RETRY = "1.33.1", "a pod that fails hostname spread tries every node"
    LEAST_WASTE_BY_DEFAULT = "1.33", "the default expander is least-waste"
    EXPANDER_CHAINS = "1.23", "expanders can be chained"
    LEAST_NODES_EXPANDER = "1.28.7 1.29.5 1.30.3", "least-nodes exists"
    # Balancing.
    IGNORES_EBS_ZONE = "1.23", "the EBS zone label does not make groups differ"
    IGNORES_AZURE_POOL_AND_DISK = "1.22.3", "Azure's pool and disk zone labels do not make groups differ"
    IGNORES_AKS_BUILD_LABELS = "1.28.7 1.29.5 1.30.3", "AKS's build labels do not make groups differ"
    IGNORES_AWS_ZONE_ID = "1.32.6 1.33.4 1.34.3", "the AWS zone id does not make groups differ"
    # Other flags and their defaults.
    ENFORCES_MINIMUM = "1.26", "--enforce-node-group-min-size exists"
    CORDONS_BY_DEFAULT = "1.34", "a node is cordoned before it is removed"
    FREQUENT_LOOPS_BY_DEFAULT = "1.35", "a pending pod starts a loop at once"
    RESOURCE_CLAIMS = "1.32", "dynamic resource allocation can be turned on"
    RESOURCE_CLAIMS_BY_DEFAULT = "1.35", "dynamic resource allocation is on"
    # Scale-down.
    MEMORY_EMPTY_DIR_MOVES = "1.27", "a memory-backed emptyDir does not block"
    LOCAL_VOLUME_ANNOTATION = "1.24.2 1.25.2 1.26.3", "local volumes can be exempted by annotation"
    FULL_REQUESTS_IN_UTILIZATION = "1.29", "utilisation uses full pod requests"
    THRESHOLD_IS_INCLUSIVE = "1.32.6 1.33.4 1.34.3", "a node exactly at the threshold can go"
    SYSTEM_PODS_TIME_OUT = "1.33", "a kube-system pod stops blocking after an hour"
    DRAINED_NODE_LEAVES = "1.32.3", "a drained node leaves the snapshot before its pods are placed"
    DRAINED_NODE_STAYS_TAINTED = "1.33.5 1.34.4 1.35.1", "an empty, tainted copy stays until its pods are placed"
    AMD_AND_GAUDI_GPUS = "1.34.3", "amd.com/gpu and habana.ai/gaudi are GPUs"
    INTEL_GPUS = "1.35", "gpu.intel.com/xe is a GPU"
    ON_COMPLETION_PODS = "1.36", "safe-to-evict can wait for completion"

    def applies_to(self, version: Version) -> bool:
        starts = [Version(*map(int, f"{start}.0".split(".")[:3])) for start in self.value[0].split()]
        same_minor = next((start for start in starts if start.minor == version.minor), None)
        return version >= (same_minor or starts[-1])


class Behaviour:
    """What one version does. Ask with `Change.X in behaviour`."""

    def __init__(self, version: Version) -> None:
        self.version = nearest_modelled(version)
        self._changes = frozenset(change.name for change in Change if change.applies_to(self.version))
        # An autoscaler is built with the scheduler of the Kubernetes version that has its own minor number.
        self.scheduler = SchedulerFeatures(self.version.minor)
        self.provider = ProviderFeatures(
            stable_aws_labels=Change.STABLE_AWS_LABELS in self,
            eks_tag_labels=Change.EKS_TAG_LABELS in self,
            managed_group_api=Change.MANAGED_GROUP_API in self,
            no_beta_arch_labels=Change.NO_BETA_ARCH_LABELS in self,
            managed_group_name_label=Change.MANAGED_GROUP_NAME_LABEL in self,
            ebs_zone_label=Change.EBS_ZONE_LABEL in self,
            prefixed_capacity_type=Change.PREFIXED_CAPACITY_TYPE in self,
            managed_taints_translated=Change.MANAGED_TAINTS_TRANSLATED in self,
            ignores_ebs_zone=Change.IGNORES_EBS_ZONE in self,
            ignores_aws_zone_id=Change.IGNORES_AWS_ZONE_ID in self,
            ignores_azure_pool_and_disk=Change.IGNORES_AZURE_POOL_AND_DISK in self,
            ignores_aks_build_labels=Change.IGNORES_AKS_BUILD_LABELS in self,
        )

    def __contains__(self, change: Change) -> bool:
        return change._name_ in self._changes


@cache
def behaviour_of(version: Version) -> Behaviour:
    return Behaviour(version)
