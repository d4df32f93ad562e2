"""The workloads that an HPA or a ScaledObject scales."""

from collections.abc import Iterable
from typing import NamedTuple

from decisions.cluster.pods import PodTemplate
from decisions.cluster.scalers import ReplicaScaler
from decisions.diagnosis.whatif.changes import Changes
from decisions.diagnosis.whatif.workloads import WorkloadKey, Workloads, newest


class Scaled(NamedTuple):
    key: WorkloadKey
    scaler: ReplicaScaler
    running: int
    most: int
    template: PodTemplate

    @property
    def more(self) -> int:
        return max(self.most - self.running, 0)


def scaled_of(scaler: ReplicaScaler, workloads: Workloads) -> Scaled | None:
    """None when its workload was not read, or cannot scale."""
    key = scaler.target
    pods, controller = workloads.pods.get(key, []), workloads.controllers.get(key)
    model = newest(pods)
    template = model.pod_template if model else controller.new_pod_template() if controller else None
    if template is None or key[1] in ("DaemonSet", "Pod") or template.spec.node_name or not template.spec.containers:
        return None
    # An HPA leaves a workload at zero alone.
    is_parked = controller is not None and controller.spec.replicas == 0 and scaler.kind != "ScaledObject"
    return Scaled(key, scaler, len(pods), 0 if is_parked else scaler.most or 0, template)


def at_maximum(scaled: Iterable[Scaled]) -> Changes:
    return Changes(replicas={one.key: one.most for one in scaled if one.more})
