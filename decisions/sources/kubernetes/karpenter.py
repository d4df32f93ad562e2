"""Reads what only Karpenter's controller has: its lease, log and metrics."""

from datetime import datetime

from decisions.cluster.state import ClusterState
from decisions.diagnosis.frame import Gap, Source
from decisions.karpenter.installation import KarpenterInstallation
from decisions.karpenter.messages import KarpenterMessage
from decisions.karpenter.metrics import metrics_in_use
from decisions.karpenter.settings import settings_from
from decisions.karpenter.versions import KarpenterFeatures
from decisions.sources.kubernetes.api import Api
from decisions.sources.kubernetes.autoscaler import Settings, metrics_of
from decisions.sources.kubernetes.log import KARPENTER, LogReading, follow_log
from decisions.sources.snapshot import LogCursor


def read_karpenter_lease(api: Api, installation: KarpenterInstallation) -> Settings:
    given = installation.given or {}
    # A value such as $(POD_NAMESPACE) is filled in by the kubelet.
    named = given.get("LEADER_ELECTION_NAMESPACE", "")
    namespace = named if named and "$" not in named else installation.replicas.namespace or "kube-system"
    settings = Settings()
    if settings_from(given, KarpenterFeatures()).elects_leader:
        settings.read(api, KARPENTER, "Lease", namespace, installation.lease_name, Source.CLUSTER, "lease")
    # With no pod in sight, the namespace was a guess.
    if not installation.is_found:
        settings.gaps.clear()
    return settings


def read_karpenter_log(
    api: Api, cluster: ClusterState, installation: KarpenterInstallation, cursor: LogCursor, now: datetime
) -> LogReading[KarpenterMessage]:
    """The analysis says why a hidden controller has no log."""
    replicas = installation.replicas
    if installation.is_hidden:
        return LogReading(cursor)
    if why := _why_no_log(installation):
        return LogReading(cursor, gaps=(Gap(Source.LOG, why),))
    # Between two leaders, stay with the one that was being followed.
    followed = next((pod for pod in replicas.pods if pod.uid == cursor.leader), replicas.pods[0])
    pods = (*replicas.pods, *cluster.karpenter_pods)
    return follow_log(api, KARPENTER, replicas.leader or followed, pods, cursor, now)


def _why_no_log(installation: KarpenterInstallation) -> str | None:
    replicas = installation.replicas
    if not replicas.pods:
        return (
            "No pod of Karpenter's controller was found, so there is no log. "
            "If it runs outside this cluster, give its log to `whyscale explain`."
        )
    if not any(pod.node_name for pod in replicas.pods):
        return "Karpenter's pod has no node, so there is no log until it gets one."
    if replicas.leader is None and replicas.lease is None:
        return (
            f"Karpenter's log was not read: without its lease, the leader among its {len(replicas.pods)} "
            "replicas is unknown. Make the lease readable."
        )
    return None


def read_karpenter_metrics(api: Api, installation: KarpenterInstallation) -> tuple[str | None, list[Gap]]:
    text, gaps = metrics_of(api, KARPENTER, installation.replicas.leader, str(installation.metrics_port))
    return metrics_in_use(text), gaps
