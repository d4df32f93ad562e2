"""Verifies a fix, by running Karpenter's scheduler with the change made."""

from collections.abc import Sequence
from copy import copy
from functools import partial

from msgspec.structs import replace

from decisions.cluster.karpenter import NODE_POOL
from decisions.cluster.pods import Pod
from decisions.cluster.podspec import Affinity, PodSpec
from decisions.diagnosis.changes.actions import Action, PatchPod, PatchPool, ResizeDisk
from decisions.diagnosis.context.karpenter_context import KarpenterContext
from decisions.diagnosis.detect.karpenter.pending.trial import PoolTrial
from decisions.diagnosis.detection import Verification
from decisions.karpenter.simulator.nodes import ExistingNode
from decisions.karpenter.simulator.runs import Runs, run_until_settled

_LEAST_COST = 60
_BOUND_PODS_PER_UNIT = 30


def rerun(
    trial: PoolTrial, context: KarpenterContext, pods: Sequence[Pod], *, is_rolled_out: bool = False
) -> Runs | None:
    """On new nodes alone. None once the budget is spent. `is_rolled_out` gives running replicas the pods' affinity."""
    state, nodes = trial.state, trial.state.nodes
    templates = {pod.pod_template for pod in pods}
    if is_rolled_out:
        nodes = [_rolled_out(node, trial, pods[0].pod_template.spec.affinity) for node in nodes]
    # Without topology rules, nodes matter only to limits.
    if not any(state.has_topology(template) for template in templates):
        nodes = [
            node for node in nodes if (pool := context.pools.get(node.labels.get(NODE_POOL, ""))) and pool.spec.limits
        ]
    cost = _LEAST_COST + len(pods) + sum(len(node.pods) + 1 for node in nodes) // _BOUND_PODS_PER_UNIT
    if not trial.pod_group.budget.spend(cost):
        return None
    start = partial(context.scheduler, new_nodes_only=True)
    return run_until_settled(start, pods, nodes)


def _rolled_out(node: ExistingNode, trial: PoolTrial, affinity: Affinity) -> ExistingNode:
    """Running replicas repel the new ones until they get the new rule too."""
    pod_group, twin = trial.pod_group, copy(node)
    twin.pods = [
        replace(one, spec=replace(one.spec, affinity=affinity))
        if one.namespace == pod_group.namespace and trial.context.cluster.workload_of(one) == pod_group.workload
        else one
        for one in node.pods
    ]
    return twin


def verify(trial: PoolTrial, actions: Sequence[Action]) -> Verification | None:
    """None when an action cannot be modelled."""
    patches = [action for action in actions if isinstance(action, PatchPod)]
    changes = [action for action in actions if isinstance(action, PatchPool | ResizeDisk)]
    pods = patched(trial.pod_group.pods, patches)
    if pods is None or len(patches) + len(changes) < len(actions):
        return None
    if trial.pod_group.not_modelled:
        return Verification()
    is_repelled = any(one.before.affinity.pod_anti_affinity != one.after.affinity.pod_anti_affinity for one in patches)
    runs = rerun(trial, trial.context.after(*changes), pods, is_rolled_out=is_repelled)
    is_served = runs is not None and sum(len(claim.pods) for claim in runs.claims) == len(pods)
    return Verification(len(runs.claims) if runs and is_served else None, old_replicas_repel=is_repelled)


def patched(pods: Sequence[Pod], patches: Sequence[PatchPod]) -> list[Pod] | None:
    templates = {}
    for template in {pod.pod_template for pod in pods}:
        spec: PodSpec | None = template.spec
        for patch in patches:
            spec = spec and patch.applied_to(spec)
        if spec is None:
            return None
        templates[template] = replace(template, spec=spec) if patches else template
    return [replace(pod, pod_template=templates[pod.pod_template]) for pod in pods]
