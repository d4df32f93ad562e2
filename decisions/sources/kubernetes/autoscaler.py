"""Reads what only the autoscaler has: its ConfigMaps, lease, log and metrics. Each is fetched by name."""

from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import quote

from decisions.cluster.decode import ObjectDecoder
from decisions.cluster.errors import InputError
from decisions.cluster.pods import Pod
from decisions.cluster.settings import ConfigMap, Lease
from decisions.cluster.state import ClusterObject, ClusterState
from decisions.cluster_autoscaler.installation import Installation
from decisions.diagnosis.frame import Gap, Source
from decisions.sources.kubernetes.api import Api, ApiError
from decisions.sources.kubernetes.log import LogReading, follow_log
from decisions.sources.kubernetes.objects import GRANT
from decisions.sources.snapshot import LogCursor

PRIORITIES = "cluster-autoscaler-priority-expander"
_PATHS = {
    "ConfigMap": "/api/v1/namespaces/{}/configmaps/{}",
    "Lease": "/apis/coordination.k8s.io/v1/namespaces/{}/leases/{}",
}
_HIDDEN = {
    "gke": "GKE runs the autoscaler out of sight, so its log and flags cannot be read. "
    "Export its visibility events from Cloud Logging and give them to `whyscale explain`.",
    "aks": "AKS runs the autoscaler out of sight, so its log and flags cannot be read. Turn on the "
    "cluster-autoscaler category in the cluster's diagnostic settings and give its lines to `whyscale explain`.",
}


@dataclass(slots=True)
class Settings:
    config_maps: list[ConfigMap] = field(default_factory=list)
    leases: list[Lease] = field(default_factory=list)
    listed: set[str] = field(default_factory=lambda: set(_PATHS))
    gaps: list[Gap] = field(default_factory=list)


def read_settings(api: Api, installation: Installation) -> Settings:
    flags = installation.flags

    def named(flag: str, otherwise: str | None = None) -> str:
        # A value such as $(POD_NAMESPACE) is filled in by the kubelet.
        value = flags.text(flag)
        return value if value and "$" not in value else otherwise or flags.default(flag)

    namespace = named("namespace", installation.namespace)
    wanted = [
        ("ConfigMap", named("status-config-map-name"), Source.STATUS, "status"),
        ("Lease", named("leader-elect-resource-name"), Source.CLUSTER, "lease"),
    ]
    if "priority" in flags.items("expander") or not flags.known:
        wanted.append(("ConfigMap", PRIORITIES, Source.CLUSTER, "priorities"))
    settings = Settings()
    for kind, name, source, what in wanted:
        try:
            found = _get(api, kind, namespace, name)
        except (ApiError, InputError) as error:
            settings.listed.discard(kind)
            settings.gaps.append(Gap(source, _unread(what, f"the {kind} {namespace}/{name}", error)))
            continue
        if isinstance(found, ConfigMap):
            settings.config_maps.append(found)
        elif isinstance(found, Lease):
            settings.leases.append(found)
    return settings


def _get(api: Api, kind: str, namespace: str, name: str) -> ClusterObject | None:
    try:
        return ObjectDecoder().decode(api.get(_PATHS[kind].format(quote(namespace, ""), quote(name, ""))), kind)
    except ApiError as error:
        if error.status == 404:
            return None
        raise


def _unread(what: str, where: str, error: Exception) -> str:
    if isinstance(error, ApiError) and error.status == 403:
        return f"No permission to read the autoscaler's {what}. Grant get on {where}, {GRANT}."
    return f"The autoscaler's {what}, in {where}, could not be read ({error}). The next collection tries again."


def read_leader_log(
    api: Api, cluster: ClusterState, installation: Installation, cursor: LogCursor, now: datetime
) -> LogReading:
    if why := _why_no_log(cluster, installation):
        return LogReading(cursor, gaps=(Gap(Source.LOG, why),))
    # Between two leaders, stay with the one that was being followed.
    followed = next((pod for pod in installation.pods if pod.uid == cursor.leader), installation.pods[0])
    return follow_log(api, installation.leader or followed, cluster.autoscaler_pods, cursor, now)


def _why_no_log(cluster: ClusterState, installation: Installation) -> str | None:
    if installation.platform and installation.hidden:
        return _HIDDEN[installation.platform]
    if "Pod" not in cluster.listed:
        return "The autoscaler's log was not read, since its pod cannot be found without permission to list pods."
    if not installation.pods:
        return (
            "No Cluster Autoscaler pod was found, so there is no log. "
            "If it runs outside this cluster, give its log to `whyscale explain`."
        )
    if not any(pod.node_name for pod in installation.pods):
        return "The autoscaler's pod has no node, so there is no log until it gets one."
    if installation.leader is None and "Lease" not in cluster.listed:
        return (
            f"The autoscaler's log was not read: without its lease, the leader among its {len(installation.pods)} "
            "replicas is unknown. Make the lease readable."
        )
    return None


def read_metrics(api: Api, installation: Installation) -> tuple[str | None, list[Gap]]:
    """A standby serves the same port, with figures that would pass for an idle autoscaler's."""
    pod = installation.leader
    if pod is None:
        return None, []
    port = installation.flags.text("address").rpartition(":")[2]
    try:
        return api.get(_metrics_path(pod, port)).decode(errors="replace"), []
    except ApiError as error:
        if error.status == 403:
            text = "No permission to read the autoscaler's metrics. Apply deploy/rbac-metrics.yaml, or turn them off."
        else:
            text = f"The autoscaler's metrics could not be read ({error}). The API server must reach its port {port}."
        return None, [Gap(Source.METRICS, text)]


def _metrics_path(pod: Pod, port: str) -> str:
    return f"/api/v1/namespaces/{quote(pod.namespace, '')}/pods/{quote(pod.name, '')}:{quote(port, '')}/proxy/metrics"
