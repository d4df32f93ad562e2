"""Azure: virtual machine scale sets and AKS node pools."""

import re
from collections.abc import Mapping
from shlex import join

from msgspec.structs import replace

from decisions.cluster.karpenter import NodeClass
from decisions.cluster.nodes import Node
from decisions.cluster.prices import ON_DEMAND, SPOT
from decisions.providers.base import DiskChange, ErrorClass, GroupRef, Provider, ProviderFeatures, Shape

POOL_LABEL = "kubernetes.azure.com/agentpool"
NODE_CLASS = "AKSNodeClass"
_SCALE_SET = re.compile(r"aks-(\w+)-\d+-vmss")
_SCALE_SET_IN_ID = re.compile(r"/virtualMachineScaleSets/([^/]+)", re.IGNORECASE)
_BUILD_LABELS = (
    *("aksEngineVersion", "creationSource", "poolName", "resourceNameSuffix"),
    *("kubernetes.azure.com/node-image-version", "kubernetes.azure.com/consolidated-additional-properties"),
)


class Azure(Provider, frozen=True):
    name = "azure"
    gpu_label = "accelerator"
    id_prefix = "azure://"
    capacity_labels = {
        ("kubernetes.azure.com/scalesetpriority", "spot"): SPOT,
        ("kubernetes.azure.com/priority", "spot"): SPOT,
        (POOL_LABEL, None): ON_DEMAND,
    }
    service = "aks"
    service_labels = ("kubernetes.azure.com/cluster", POOL_LABEL)
    service_signs = re.compile(r"\baks-|kubernetes\.azure\.com")
    service_defaults = {
        "skip-nodes-with-local-storage": "false",
        "expander": "random",
        "scale-down-delay-after-delete": "10s",
    }
    service_flags = (
        *("balance-similar-node-groups", "expander", "ignore-daemonsets-utilization", "max-node-provision-time"),
        *("max-total-unready-percentage", "new-pod-scale-up-delay", "ok-total-unready-count", "scan-interval"),
        *("scale-down-delay-after-add", "scale-down-delay-after-delete", "scale-down-delay-after-failure"),
        *("scale-down-unneeded-time", "scale-down-unready-time", "scale-down-utilization-threshold"),
        *("skip-nodes-with-local-storage", "skip-nodes-with-system-pods"),
    )
    service_flags_note = "On AKS, that flag is a setting of the cluster's autoscaler profile."
    balances_by_pool = True
    group_labels = (POOL_LABEL, "agentpool")
    generated_names = (_SCALE_SET,)
    text_signs = re.compile(r"^aks-|-vmss\b|azure://|Microsoft\.|\bAzure\b")
    errors = {
        ErrorClass.ADDRESSES: ("SubnetIsFull", "InsufficientSubnetSize"),
        ErrorClass.QUOTA: ("PublicIPCountLimitReached",),
        ErrorClass.CAPACITY: ("AllocationFailed", "Overconstrained", "SkuNotAvailable"),
        ErrorClass.CREDENTIALS: ("AuthorizationFailed", "InvalidAuthenticationToken", "AADSTS", "invalid_client"),
        ErrorClass.NO_REASON: ("provisioning-state-failed",),
    }
    launch_settings = "scale set model"
    identity = "managed identity or service principal"
    why_no_log = "AKS hides it. Export the cluster-autoscaler category with a diagnostic setting, or read its events"
    may_have_weights = False
    discovery_flag = "--node-group-auto-discovery"
    groups_span_zones = True

    @classmethod
    def shape_of(cls, instance_type: str) -> Shape | None:
        parts = re.fullmatch(r"Standard_([DE])([1-9]\d?)([adp]{0,2})(l?)(d?s?_v[3-6])", instance_type)
        if parts is None:
            return None
        each = 8 if parts[1] == "E" else 2 if parts[4] else 4
        architecture = "arm64" if "p" in parts[3] else "amd64"
        return Shape(f"azure {parts[3]}{parts[5]}", int(parts[2]), int(parts[2]) * each, architecture)

    @classmethod
    def group_candidates(cls, node: Node) -> list[str]:
        return [name.lower() for name in _SCALE_SET_IN_ID.findall(node.spec.provider_id)]

    def balancing_ignored_labels(self, features: ProviderFeatures) -> list[str]:
        labels = ["agentpool"]
        if features.ignores_azure_pool_and_disk:
            labels += [POOL_LABEL, "topology.disk.csi.azure.com/zone"]
        if features.ignores_aks_build_labels:
            labels += _BUILD_LABELS
        return labels

    def resize_disk(self, node_class: NodeClass, gibibytes: int) -> DiskChange:
        return DiskChange(replace(node_class.spec, os_disk_size_gb=gibibytes), {"spec": {"osDiskSizeGB": gibibytes}})

    def raise_maximum(self, group: GroupRef, maximum: int) -> str | None:
        counts = ("--min-count", str(group.min or 0), "--max-count", str(maximum))
        pool = _pool(group)
        return pool and _update_pool(group, pool, "--update-cluster-autoscaler", *counts)

    def manage(self, group: GroupRef, discovery_tags: Mapping[str, str]) -> str:
        counts = ("--min-count", "MIN", "--max-count", "MAX")
        return _update_pool(group, _pool(group) or "POOL", "--enable-cluster-autoscaler", *counts)

    def describe(self, group: GroupRef) -> str:
        return join(("az", "aks", "nodepool", "list", *_cluster(group), "--output", "json"))

    def launch_failures(self, group: GroupRef) -> str:
        which = ("--resource-group", _node_resource_group(group), "--status", "Failed", "--offset", "2h")
        return join(("az", "monitor", "activity-log", "list", *which))

    def boot_log(self, group: GroupRef, instance: str | None) -> str:
        which = ("--name", group.name or "SCALE_SET", "--instance-id", instance or "INSTANCE")
        return join(("az", "vmss", "get-instance-view", *which, "-g", _node_resource_group(group)))

    def quotas(self, error: str) -> str:
        location = error.partition("Location: ")[2].partition(",")[0] or self.region or "LOCATION"
        return join(("az", "vm", "list-usage", "--location", location, "--output", "table"))


def _pool(group: GroupRef) -> str | None:
    generated = _SCALE_SET.fullmatch(group.name)
    return group.labels.get(POOL_LABEL) or (generated[1] if generated else None)


def _update_pool(group: GroupRef, pool: str, *words: str) -> str:
    return join(("az", "aks", "nodepool", "update", "--name", pool, *_cluster(group), *words))


def _node_resource_group(group: GroupRef) -> str:
    match = re.search(r"/resourceGroups/([^/]+)", group.node.spec.provider_id if group.node else "", re.IGNORECASE)
    return match[1] if match else "NODE_RESOURCE_GROUP"


def _cluster(group: GroupRef) -> tuple[str, ...]:
    """By default the nodes' resource group is MC_<resource group>_<cluster>_<location>. Each part may hold a `_`."""
    label = group.node.labels.get("kubernetes.azure.com/cluster", "") if group.node else ""
    context = re.escape(group.kube_context)
    match = re.fullmatch(r"MC_([^_]+)_([^_]+)_[^_]+", label) or re.fullmatch(rf"MC_(.+)_({context})_[^_]+", label)
    resource_group, name = match.groups() if match and match[2] else ("RESOURCE_GROUP", "CLUSTER")
    return ("--cluster-name", name, "--resource-group", resource_group)
