"""Azure: virtual machine scale sets and AKS node pools."""

import re
from collections.abc import Mapping
from shlex import join

from decisions.providers.base import ErrorClass, GroupRef, Provider

POOL_LABEL = "kubernetes.azure.com/agentpool"
_SCALE_SET = re.compile(r"aks-(\w+)-\d+-vmss")
_CLUSTER = ("--cluster-name", "CLUSTER", "--resource-group", "RESOURCE_GROUP")


class Azure(Provider):
    name = "azure"
    text_signs = re.compile(r"^aks-|-vmss\b|azure://|Microsoft\.|\bAzure\b")
    errors = {
        ErrorClass.ADDRESSES: ("SubnetIsFull", "InsufficientSubnetSize"),
        ErrorClass.QUOTA: ("PublicIPCountLimitReached",),
        ErrorClass.CAPACITY: ("AllocationFailed", "Overconstrained", "SkuNotAvailable"),
        ErrorClass.CREDENTIALS: ("AuthorizationFailed", "InvalidAuthenticationToken", "AADSTS", "invalid_client"),
        ErrorClass.NO_REASON: ("provisioning-state-failed",),
    }
    identity = "managed identity or service principal"
    may_have_weights = False
    groups_span_zones = True

    def raise_maximum(self, group: GroupRef, maximum: int) -> str | None:
        counts = ("--min-count", str(group.min or 0), "--max-count", str(maximum))
        pool = _pool(group)
        return pool and _update_pool(pool, "--update-cluster-autoscaler", *counts)

    def manage(self, group: GroupRef, discovery_tags: Mapping[str, str]) -> str:
        counts = ("--min-count", "MIN", "--max-count", "MAX")
        return _update_pool(_pool(group) or "POOL", "--enable-cluster-autoscaler", *counts)

    def describe(self, group: GroupRef) -> str:
        return join(("az", "aks", "nodepool", "list", *_CLUSTER))

    def launch_failures(self, group: GroupRef) -> str:
        return "az monitor activity-log list --resource-group NODE_RESOURCE_GROUP --status Failed --offset 2h"

    def boot_log(self, group: GroupRef, instance: str | None) -> str:
        which = ("--name", group.name or "SCALE_SET", "--instance-id", instance or "INSTANCE")
        return join(("az", "vmss", "get-instance-view", *which, "-g", "NODE_RESOURCE_GROUP"))

    def quotas(self, error: str) -> str:
        location = error.partition("Location: ")[2].partition(",")[0] or self.region or "LOCATION"
        return join(("az", "vm", "list-usage", "--location", location, "--output", "table"))


def _pool(group: GroupRef) -> str | None:
    generated = _SCALE_SET.fullmatch(group.name)
    return group.labels.get(POOL_LABEL) or (generated[1] if generated else None)


def _update_pool(pool: str, *words: str) -> str:
    return join(("az", "aks", "nodepool", "update", "--name", pool, *_CLUSTER, *words))
