"""The words for a pod that keeps its node."""

from collections.abc import Sequence

from decisions.cluster_autoscaler.messages.types import Block
from decisions.cluster_autoscaler.simulator.eviction import Blockage
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.scale_down.stay import Stay
from decisions.diagnosis.words import listed

_SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
CAUSES = {
    Block.NOT_REPLICATED: Cause.POD_NOT_REPLICATED,
    Block.CONTROLLER_MISSING: Cause.POD_NOT_REPLICATED,
    Block.MIN_REPLICAS: Cause.POD_NOT_REPLICATED,
    Block.KUBE_SYSTEM: Cause.POD_KUBE_SYSTEM,
    Block.NOT_SAFE_TO_EVICT: Cause.POD_NOT_SAFE_TO_EVICT,
    Block.LOCAL_STORAGE: Cause.POD_LOCAL_STORAGE,
    Block.DISRUPTION_BUDGET: Cause.POD_DISRUPTION_BUDGET,
}


def held_by(blockages: Sequence[Blockage], named: str | None) -> Stay:
    """The autoscaler stops at any one blocking pod, so the one that it `named` comes first."""
    first, *others = sorted(
        blockages, key=lambda entry: (entry.pod.name != named, list(CAUSES).index(entry.block), entry.pod.name)
    )
    reason, fix = _words(first)
    more = f" So would {listed([entry.pod.key for entry in others], 3)}." if others else ""
    return Stay(CAUSES[first.block], f"{first.pod.key} keeps it: {reason}.{more}", fix, first.pod.key)


def _words(blockage: Blockage) -> tuple[str, str]:
    detail = blockage.detail
    match blockage.block:
        case Block.NOT_REPLICATED if detail:
            return (
                f"its controller is a {detail}, which the autoscaler does not trust to recreate it",
                f'Annotate it {_SAFE}: "true", or set --skip-nodes-with-custom-controller-pods=false.',
            )
        case Block.NOT_REPLICATED:
            return "no controller would recreate it", f'Run it under a controller, or annotate it {_SAFE}: "true".'
        case Block.CONTROLLER_MISSING:
            return f"its {detail} no longer exists", "Delete the pod, or restore its controller."
        case Block.MIN_REPLICAS:
            return f"its {detail} has fewer replicas than --min-replica-count", "Add replicas, or lower that flag."
        case Block.KUBE_SYSTEM:
            return (
                "it is in kube-system and has no disruption budget",
                "Give it a PodDisruptionBudget with maxUnavailable: 1, or pin it to a group for system pods.",
            )
        case Block.NOT_SAFE_TO_EVICT:
            return (
                f'it is annotated safe-to-evict: "{detail}"',
                "Remove the annotation if it may restart elsewhere, or gather such pods on a group of their own.",
            )
        case Block.LOCAL_STORAGE:
            return (
                f"it has the local volume {detail}",
                f'If that data may be lost, annotate it {_SAFE}: "true", or {_SAFE}-local-volumes: "{detail}".',
            )
    return (
        f"the budget {detail} allows no further disruption",
        f"Add a replica, mend the unready ones, or loosen the budget {detail}.",
    )
