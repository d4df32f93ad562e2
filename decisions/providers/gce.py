"""Google Cloud: managed instance groups and GKE node pools."""

import re
from collections.abc import Mapping
from shlex import join

from decisions.providers.base import ErrorClass, GroupRef, Provider

POOL_LABEL = "cloud.google.com/gke-nodepool"
_GROUP_URL = re.compile(r"/projects/([^/]+)/zones/([^/]+)/.*/(.+)")


class Gce(Provider):
    name = "gce"
    text_signs = re.compile(r"^gke-|googleapi|gce://|\bGCE\b|scale\.up\.error")
    errors = {
        ErrorClass.THROTTLED: ("rateLimitExceeded",),
        ErrorClass.ADDRESSES: ("IP_SPACE_EXHAUSTED",),
        ErrorClass.CAPACITY: ("RESOURCE_POOL_EXHAUSTED", "STOCKOUT", "not have enough resources available"),
        ErrorClass.CREDENTIALS: (
            *("PERMISSIONS_ERROR", "PERMISSION_DENIED", "insufficientPermissions", "service account deleted"),
            *("permission for", "invalid_grant"),
        ),
    }
    identity = "service account"
    may_have_weights = False

    def raise_maximum(self, group: GroupRef, maximum: int) -> str | None:
        return _update_pool(group, str(maximum)) if POOL_LABEL in group.labels else None

    def manage(self, group: GroupRef, discovery_tags: Mapping[str, str]) -> str:
        return _update_pool(group, "MAX")

    def describe(self, group: GroupRef) -> str:
        return "gcloud container node-pools list --cluster CLUSTER --format json"

    def launch_failures(self, group: GroupRef) -> str:
        if url := _GROUP_URL.search(group.name):
            where = [url[3], "--project", url[1], "--zone", url[2]]
        else:
            where = [group.name if group.name.endswith("-grp") else "INSTANCE_GROUP", "--zone", "ZONE"]
        return join(("gcloud", "compute", "instance-groups", "managed", "list-errors", *where))

    def boot_log(self, group: GroupRef, instance: str | None) -> str:
        return join(("gcloud", "compute", "instances", "get-serial-port-output", instance or "INSTANCE"))

    def quotas(self, error: str) -> str:
        return join(("gcloud", "compute", "regions", "describe", self.region or "REGION", "--format=yaml(quotas)"))

    def hidden_log(self) -> str:
        return "gcloud logging read 'logName:\"cluster-autoscaler-visibility\"' --freshness=1h --format=json"


def _update_pool(group: GroupRef, maximum: str) -> str:
    pool = (group.labels.get(POOL_LABEL, "POOL"), "--cluster", "CLUSTER", "--location", "LOCATION")
    return join(("gcloud", "container", "node-pools", "update", *pool, "--enable-autoscaling", "--max-nodes", maximum))
