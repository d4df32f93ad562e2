"""The cause for each kind of pod that the autoscaler will not evict."""

from collections.abc import Sequence

from decisions.cluster_autoscaler.messages.types import Block
from decisions.cluster_autoscaler.simulator.eviction import Blockage
from decisions.diagnosis.causes.pod_disruption_budget import PodDisruptionBudget
from decisions.diagnosis.causes.pod_kube_system import PodKubeSystem
from decisions.diagnosis.causes.pod_local_storage import PodLocalStorage
from decisions.diagnosis.causes.pod_not_replicated import PodNotReplicated
from decisions.diagnosis.causes.pod_not_safe_to_evict import PodNotSafeToEvict
from decisions.diagnosis.causes.shared.node import BlockingPod
from decisions.diagnosis.detection import Detection

BLOCKING_PODS: dict[str | None, type[BlockingPod]] = {
    Block.NOT_REPLICATED: PodNotReplicated,
    Block.CONTROLLER_MISSING: PodNotReplicated,
    Block.MIN_REPLICAS: PodNotReplicated,
    Block.KUBE_SYSTEM: PodKubeSystem,
    Block.NOT_SAFE_TO_EVICT: PodNotSafeToEvict,
    Block.LOCAL_STORAGE: PodLocalStorage,
    Block.DISRUPTION_BUDGET: PodDisruptionBudget,
}


def blocking_pod(blockages: Sequence[Blockage], named: str | None) -> Detection:
    """The autoscaler stops at any one blocking pod, so the one that it `named` comes first."""
    order = list(BLOCKING_PODS)
    first, *others = sorted(
        blockages, key=lambda entry: (entry.pod.name != named, order.index(entry.block), entry.pod.name)
    )
    return BLOCKING_PODS[first.block](
        pod=first.pod.key, block=first.block, detail=first.detail, other_pods=tuple(entry.pod.key for entry in others)
    )
