"""The scheduler's snapshot as one version of the autoscaler uses it."""

from decisions.cluster.state import ClusterState
from decisions.cluster_autoscaler.versions import Behaviour
from decisions.scheduler.snapshot import Snapshot


class AutoscalerSnapshot(Snapshot):
    def __init__(self, cluster: ClusterState, behaviour: Behaviour) -> None:
        super().__init__(cluster, behaviour.scheduler)
        self.behaviour = behaviour
