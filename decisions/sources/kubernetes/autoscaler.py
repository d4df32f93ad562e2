"""Reads what only the autoscaler has: its ConfigMaps, lease, log and metrics. Each is fetched by name."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import quote

from decisions.cluster.decode import ObjectDecoder
from decisions.cluster.errors import InputError
from decisions.cluster.pods import Pod
from decisions.cluster.replicas import Replicas
from decisions.cluster.settings import ConfigMap, Lease
from decisions.cluster.state import ClusterObject, ClusterState
from decisions.cluster_autoscaler.installation import Installation
from decisions.cluster_autoscaler.log import LogRecord
from decisions.diagnosis.codes import AUTOSCALER_NAMES
from decisions.diagnosis.frame import Gap, Source
from decisions.sources.kubernetes.api import Api, ApiError
from decisions.sources.kubernetes.log import CLUSTER_AUTOSCALER, LogReading, LogWriter, follow_log
from decisions.sources.snapshot import LogCursor

PRIORITIES = "cluster-autoscaler-priority-expander"
_PATHS = {
    "ConfigMap": "/api/v1/namespaces/{}/configmaps/{}",
    "Lease": "/apis/coordination.k8s.io/v1/namespaces/{}/leases/{}",
}
_HIDDEN = {
    "gke": "GKE runs the autoscaler in its control plane, so its log and flags cannot be read. "
    "Export its visibility events from Cloud Logging and give them to `whyscale explain`.",
    "aks": "AKS runs the autoscaler in its control plane, so its log and flags cannot be read. Turn on the "
    "cluster-autoscaler category in the cluster's diagnostic settings and give its lines to `whyscale explain`.",
}


@dataclass(slots=True)
class Settings:
    config_maps: list[ConfigMap] = field(default_factory=list)
    leases: list[Lease] = field(default_factory=list)
    listed: set[str] = field(default_factory=lambda: set(_PATHS))
    gaps: list[Gap] = field(default_factory=list)

    def read(
        self, api: Api, writer: LogWriter[Any], kind: str, namespace: str, name: str, source: Source, what: str
    ) -> None:
        try:
            found = _get(api, kind, namespace, name)
        except (ApiError, InputError) as error:
            self.listed.discard(kind)
            self.gaps.append(Gap(source, _unread(writer, what, f"the {kind} {namespace}/{name}", error)))
            return
        if isinstance(found, ConfigMap):
            self.config_maps.append(found)
        elif isinstance(found, Lease):
            self.leases.append(found)

    def __add__(self, other: "Settings") -> "Settings":
        config_maps, leases = self.config_maps + other.config_maps, self.leases + other.leases
        return Settings(config_maps, leases, self.listed & other.listed, self.gaps + other.gaps)


def read_settings(api: Api, installation: Installation) -> Settings:
    flags = installation.flags

    def named(flag: str, otherwise: str | None = None) -> str:
        return literal(flags.text(flag)) or otherwise or flags.default(flag)

    namespace = named("namespace", installation.namespace)
    wanted = [
        ("ConfigMap", named("status-config-map-name"), Source.STATUS, "status"),
        ("Lease", named("leader-elect-resource-name"), Source.CLUSTER, "lease"),
    ]
    if "priority" in flags.items("expander") or not flags.known:
        wanted.append(("ConfigMap", PRIORITIES, Source.CLUSTER, "priorities"))
    settings = Settings()
    for kind, name, source, what in wanted:
        settings.read(api, CLUSTER_AUTOSCALER, kind, namespace, name, source, what)
    return settings


def literal(value: str) -> str:
    """Empty for a value such as $(POD_NAMESPACE), which the kubelet fills in."""
    return "" if "$" in value else value


def _get(api: Api, kind: str, namespace: str, name: str) -> ClusterObject | None:
    try:
        return ObjectDecoder().decode(api.get(_PATHS[kind].format(quote(namespace, ""), quote(name, ""))), kind)
    except ApiError as error:
        if error.status == 404:
            return None
        raise


def _unread(writer: LogWriter[Any], what: str, where: str, error: Exception) -> str:
    if isinstance(error, ApiError) and error.status == 403:
        return f"No permission to read {writer.name}'s {what}. Grant get on {where}, {writer.grant}."
    return f"{writer.subject}'s {what}, in {where}, could not be read ({error}). The next collection tries again."


def read_leader_log(
    api: Api, cluster: ClusterState, installation: Installation, cursor: LogCursor, now: datetime
) -> LogReading[LogRecord]:
    if installation.platform and installation.hidden:
        why: str | None = _HIDDEN[installation.platform]
    elif "Pod" not in cluster.listed:
        why = "The autoscaler's log was not read, since its pod cannot be found without permission to list pods."
    else:
        why = why_no_log(CLUSTER_AUTOSCALER, installation, is_lease_optional="Lease" in cluster.listed)
    if why:
        return LogReading(cursor, gaps=(CLUSTER_AUTOSCALER.gap(why),))
    return follow_log(
        api, CLUSTER_AUTOSCALER, pod_to_follow(installation, cursor), cluster.autoscaler_pods, cursor, now
    )


def pod_to_follow(replicas: Replicas, cursor: LogCursor) -> Pod:
    """Between two leaders, this stays with the one that was being followed."""
    return replicas.leader or next((pod for pod in replicas.pods if pod.uid == cursor.leader), replicas.pods[0])


def why_no_log(writer: LogWriter[Any], replicas: Replicas, *, is_lease_optional: bool = False) -> str | None:
    if not replicas.pods:
        return (
            f"No {AUTOSCALER_NAMES[writer.kind]} pod was found, so there is no log. "
            "If it runs outside this cluster, give its log to `whyscale explain`."
        )
    if not any(pod.node_name for pod in replicas.pods):
        return f"{writer.subject}'s pod has no node, so there is no log until it gets one."
    if replicas.leader is None and replicas.lease is None and not is_lease_optional:
        return (
            f"{writer.subject}'s log was not read: without its lease, the leader among its {len(replicas.pods)} "
            "replicas is unknown. Make the lease readable."
        )
    return None


def read_metrics(api: Api, installation: Installation) -> tuple[str | None, list[Gap]]:
    port = installation.flags.text("address").rpartition(":")[2]
    return metrics_of(api, CLUSTER_AUTOSCALER, installation.leader, port)


def metrics_of(api: Api, writer: LogWriter[Any], leader: Pod | None, port: str) -> tuple[str | None, list[Gap]]:
    """A standby serves the same port, with figures that would pass for an idle autoscaler's."""
    if leader is None:
        return None, []
    try:
        return api.get(_metrics_path(leader, port)).decode(errors="replace"), []
    except ApiError as error:
        if error.status == 403:
            where = "" if leader.namespace == "kube-system" else f" in {leader.namespace}"
            fix = f"Apply deploy/rbac-metrics.yaml{where}, or turn them off."
            text = f"No permission to read {writer.name}'s metrics. {fix}"
        else:
            text = f"{writer.subject}'s metrics could not be read ({error}). The API server must reach its port {port}."
        return None, [Gap(Source.METRICS, text)]


def _metrics_path(pod: Pod, port: str) -> str:
    return f"/api/v1/namespaces/{quote(pod.namespace, '')}/pods/{quote(pod.name, '')}:{quote(port, '')}/proxy/metrics"
