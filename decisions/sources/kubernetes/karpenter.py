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
from decisions.sources.kubernetes.autoscaler import Settings, literal, metrics_of, pod_to_follow, why_no_log
from decisions.sources.kubernetes.log import KARPENTER, LogReading, follow_log
from decisions.sources.snapshot import LogCursor


def read_karpenter_lease(api: Api, installation: KarpenterInstallation) -> Settings:
    given = installation.given or {}
    namespace = literal(given.get("LEADER_ELECTION_NAMESPACE", "")) or installation.replicas.namespace or "kube-system"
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
    if why := why_no_log(KARPENTER, replicas):
        return LogReading(cursor, gaps=(KARPENTER.gap(why),))
    pods = (*replicas.pods, *cluster.karpenter_pods)
    return follow_log(api, KARPENTER, pod_to_follow(replicas, cursor), pods, cursor, now)


def read_karpenter_metrics(api: Api, installation: KarpenterInstallation) -> tuple[str | None, list[Gap]]:
    text, gaps = metrics_of(api, KARPENTER, installation.replicas.leader, str(installation.metrics_port))
    return metrics_in_use(text), gaps
