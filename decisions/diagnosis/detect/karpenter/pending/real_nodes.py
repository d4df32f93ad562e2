"""New nodes that are not what Karpenter planned: smaller, or with a taint that it did not expect."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from decisions.cluster.pods import Pod
from decisions.cluster.quantity import parse_resources
from decisions.diagnosis.causes.shared.room import Shortage
from decisions.diagnosis.causes.startup_not_declared import StartupTaintNotInPool
from decisions.diagnosis.causes.template_too_generous import EstimateTooGenerous
from decisions.diagnosis.changes.pool_patches import declaring
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.karpenter.conditions import undeclared_on
from decisions.diagnosis.detection import Detection
from decisions.karpenter.simulator.nodes import total
from decisions.karpenter.simulator.pods import requests_of

_RECENT = timedelta(minutes=10)


def too_small_for(context: KarpenterContext, pod_group: PodGroup, pool: str) -> Detection | None:
    """A node that came while the pods waited, holds only DaemonSet pods, and has less than its NodeClaim asked for."""
    cluster, requests = context.cluster, requests_of(pod_group.spec)
    for claim in cluster.node_claims.values():
        node, created = cluster.nodes.get(claim.status.node_name), claim.metadata.creation_timestamp
        if not (node and claim.pool == pool and created and pod_group.since and created >= pod_group.since):
            continue
        if not claim.status.is_true("Initialized") or any(
            not p.pod_template.is_daemon for p in cluster.pods_by_node[node.name]
        ):
            continue
        real, estimated = parse_resources(node.status.allocatable), parse_resources(claim.status.allocatable)
        taken = total(requests_of(pod.pod_template.spec) for pod in cluster.pods_by_node[node.name])
        for name, amount in requests.items():
            if real.get(name, 0) < amount + taken.get(name, 0) <= estimated.get(name, 0):
                shortage = Shortage(name, amount, real.get(name, 0))
                return EstimateTooGenerous(subject=pool, node=node.name, shortage=shortage, estimated=estimated[name])
    return None


def undeclared_taints(context: KarpenterContext, waiting: Sequence[Pod]) -> Iterator[Detection]:
    """A new node has a taint that its NodeClaim lacks, and Karpenter has launched again while older pods wait."""
    cluster, seen = context.cluster, set()
    recent = [
        (claim, created)
        for claim in cluster.node_claims.values()
        if (created := claim.metadata.creation_timestamp) and not context.shared.is_older(created, _RECENT)
    ]
    for claim, created in recent:
        node, pool = cluster.nodes.get(claim.status.node_name), context.pools.get(claim.pool)
        if node is None or pool is None or pool.name in seen:
            continue
        for taint in undeclared_on(node, claim):
            joined = node.metadata.creation_timestamp or created
            later = sum(other.pool == pool.name and at >= joined for other, at in recent if other is not claim)
            held = (pod for pod in waiting if pod.created and pod.created <= created)
            if later and any(not pod.pod_template.spec.tolerates(taint) for pod in held):
                seen.add(pool.name)
                yield StartupTaintNotInPool(
                    subject=pool.name,
                    certainty=Certainty.POSSIBLE,
                    nodes=later,
                    taint=taint.key,
                    changes=declaring(pool, taint),
                )
                break
