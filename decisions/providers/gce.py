"""Google Cloud: managed instance groups and GKE node pools."""

import re
from collections.abc import Collection, Mapping, Sequence
from shlex import join

from decisions.cluster.nodes import Node
from decisions.cluster.prices import ON_DEMAND, SPOT
from decisions.providers.base import ErrorClass, GroupRef, Provider, ProviderFeatures, Shape

POOL_LABEL = "cloud.google.com/gke-nodepool"
_GROUP_URL = re.compile(r"/projects/([^/]+)/zones/([^/]+)/.*/(.+)")
_GENERATED = re.compile(r"(?:.*/)?gk[e3]-(.+)-[0-9a-f]{8}-grp")
_CONTEXT = re.compile(r"gke_([^_]+)_([^_]+)_([^_]+)")
_AUTO_PROVISIONED = re.compile(r"(?:^|-)nap-[a-z]\d")
# GKE cuts the cluster's and the pool's name to fit a node's name. Parts this short are whole.
_LONGEST_WHOLE_NAME = 13


class Gce(Provider, frozen=True):
    name = "gce"
    gpu_label = "cloud.google.com/gke-accelerator"
    id_prefix = "gce://"
    capacity_labels = {
        ("cloud.google.com/gke-spot", "true"): SPOT,
        ("cloud.google.com/gke-preemptible", "true"): SPOT,
        (POOL_LABEL, None): ON_DEMAND,
    }
    service = "gke"
    service_log = "visibility"
    service_labels = group_labels = (POOL_LABEL,)
    service_signs = re.compile(r"\bgke-|\.gke\.io|Node scale up in zones ")
    service_defaults = {"skip-nodes-with-local-storage": "false", "balance-similar-node-groups": "true"}
    generated_names = ()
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
    launch_settings = "instance template"
    identity = "service account"
    why_no_log = "GKE hides it. Its visibility events say much the same"
    pool_is_a_group_per_zone = True
    may_have_weights = False
    discovery_flag = "--node-group-auto-discovery"

    @classmethod
    def shape_of(cls, instance_type: str) -> Shape | None:
        parts = re.fullmatch(r"(e2|n2d?|n4|c2d|c3d?)-(highcpu|standard|highmem)-([1-9]\d{0,2})", instance_type)
        if parts is None:
            return None
        each = {"highcpu": 1 if parts[1] in ("e2", "n2", "n2d") else 2, "standard": 4, "highmem": 8}[parts[2]]
        return Shape(f"gce {parts[1]}", int(parts[3]), int(parts[3]) * each)

    @classmethod
    def short_name(cls, group: str) -> str:
        return group.rpartition("/")[2] if "/instanceGroup" in group else group

    @classmethod
    def display_name(cls, group: GroupRef, others: Sequence[GroupRef]) -> str | None:
        zone = cls().zone_in_name(group.name) or next(iter(group.zones), None)
        pool = group.labels.get(POOL_LABEL)
        if stem := _stem(group.name):
            # The name does not show where the cluster's name ends, but the nodes of the pool in another zone do.
            pools = (other.labels.get(POOL_LABEL) for other in others if _stem(other.name) == stem)
            pool = pool or next(filter(None, pools), None) or _without_cluster(stem, others)
        elif not pool or group.name != f"{pool}-{zone}":
            return None
        return f"{pool} ({zone})" if zone else pool

    @classmethod
    def pool_of(cls, node: Node) -> str | None:
        # A node pool is one group in each of its zones.
        pool = super().pool_of(node)
        return f"{pool}-{node.zone}" if pool and node.zone else pool

    @classmethod
    def group_candidates(cls, node: Node) -> list[str]:
        return [f"{node.name.rpartition('-')[0]}-grp"] if POOL_LABEL in node.labels else []

    def is_of_pool(self, group: str, pool: str) -> bool:
        return (_stem(group) or "").endswith(f"-{pool}")

    def zone_in_name(self, group: str) -> str | None:
        return group.partition("/zones/")[2].partition("/")[0] or None

    def balancing_ignored_labels(self, features: ProviderFeatures) -> list[str]:
        return ["topology.gke.io/zone"]

    def raise_maximum(self, group: GroupRef, maximum: int) -> str | None:
        return _update_pool(group, str(maximum)) if POOL_LABEL in group.labels else None

    def raise_maxima(self, maxima: Sequence[tuple[GroupRef, int]]) -> str | None:
        # One setting holds for all the zones of a pool, so a second command would undo the first.
        ascending = sorted(maxima, key=lambda pair: pair[1])
        highest = {group.labels.get(POOL_LABEL, group.name): (group, maximum) for group, maximum in ascending}
        return super().raise_maxima(list(highest.values()))

    def maximum_note(self, group: GroupRef) -> str:
        if POOL_LABEL not in group.labels:
            return ""
        return "On GKE this maximum applies to each zone of the node pool. If the pool has a total limit, raise that."

    def creates_groups(self, groups: Collection[str]) -> bool:
        return self.is_managed_service and any(map(_AUTO_PROVISIONED.search, groups))

    def manage(self, group: GroupRef, discovery_tags: Mapping[str, str]) -> str:
        return _update_pool(group, "MAX")

    def describe(self, group: GroupRef) -> str:
        return join(("gcloud", "container", "node-pools", "list", *_cluster(group), "--format", "json"))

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
    pool = (group.labels.get(POOL_LABEL, "POOL"), *_cluster(group))
    return join(("gcloud", "container", "node-pools", "update", *pool, "--enable-autoscaling", "--max-nodes", maximum))


def _stem(group: str) -> str | None:
    """The names of the cluster and the pool, as GKE joins and cuts them."""
    match = _GENERATED.fullmatch(group)
    return match[1] if match else None


def _without_cluster(stem: str, others: Sequence[GroupRef]) -> str:
    """Another pool with nodes shows the cluster's part of the name."""
    for other in others:
        theirs, pool = _stem(other.name) or "", other.labels.get(POOL_LABEL)
        if pool and theirs.endswith(f"-{pool}") and stem.startswith(cluster := theirs.removesuffix(pool)):
            return stem.removeprefix(cluster)
    return stem


def _cluster(group: GroupRef) -> tuple[str, ...]:
    """Nodes do not tell the location: a pool in several zones may belong to a regional or a zonal cluster."""
    if context := _CONTEXT.fullmatch(group.kube_context):
        return ("--cluster", context[3], "--location", context[2], "--project", context[1])
    node, name = group.node, "CLUSTER"
    if node is None:
        return ("--cluster", name, "--location", "LOCATION")
    pool = re.escape(node.labels.get(POOL_LABEL, ""))
    match = re.fullmatch(rf"gke-(.+)-{pool}-[0-9a-f]{{8}}-\w{{4}}", node.name)
    if match and len(match[1]) <= _LONGEST_WHOLE_NAME:
        name = match[1]
    project = re.match(r"gce://([^/]+)/", node.spec.provider_id)
    return ("--cluster", name, "--location", "LOCATION", *(("--project", project[1]) if project else ()))
