"""Nodes that are in no group: Karpenter's, and those that nothing manages."""

from collections.abc import Iterable

from decisions.cluster.names import KARPENTER_KEYS
from decisions.cluster.nodes import Node
from decisions.cluster.selectors import NodeSelector
from decisions.cluster_autoscaler.simulator.daemonsets import Daemons
from decisions.cluster_autoscaler.simulator.from_node import NodeCopier
from decisions.cluster_autoscaler.simulator.membership import special_kind
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.causes.unknown import NodePoolsUnread
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Trial, run_trial
from decisions.diagnosis.detection import Detection
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.filters.node_affinity import selector_of

_MOST_KINDS = 20
_PLACEMENT_RULES = (Constraint.SELECTOR, Constraint.TAINT)


def karpenter_verdict(pod_group: PodGroup) -> Detection | None:
    """Detects a pod that Karpenter would place. Karpenter sizes nodes to the pod, so only labels and taints count."""
    if pod_group.context.cluster.node_pools:
        return None
    nodes = [node for node in pod_group.context.simulation.ungrouped if node.is_karpenter]
    selector = selector_of(pod_group.pod_template.spec) or NodeSelector()
    keys = (
        entry.key
        for term in selector.node_selector_terms
        for entry in term.match_expressions
        if entry.operator in ("In", "Exists")
    )
    asks_for_it = any(key.startswith("karpenter.") for key in keys)
    pools = [start.trial.template.labels for start in _starts(pod_group, nodes) if not start.of(*_PLACEMENT_RULES)]
    if not (asks_for_it or pools):
        return None
    pool = next((labels[key] for labels in pools for key in KARPENTER_KEYS if key in labels), None)
    return NodePoolsUnread(pool=pool)


def ungrouped_starts(pod_group: PodGroup) -> list[FailedTrial]:
    """Nodes that fit as they are. They count only when the autoscaler's own groups are all accounted for."""
    simulation = pod_group.context.simulation
    if pod_group.context.autoscaler.managed_groups is None or any(
        len(group.nodes) < group.ready for group in simulation.groups.values()
    ):
        return []
    return [
        start
        for start in _starts(
            pod_group, (node for node in simulation.ungrouped if not (node.is_karpenter or special_kind(node)))
        )
        if not start.failures
    ]


def _starts(pod_group: PodGroup, nodes: Iterable[Node]) -> list[FailedTrial]:
    context = pod_group.context
    selector = selector_of(pod_group.pod_template.spec)
    kinds = {
        (node.instance_type, node.zone, node.spec.taints): node
        for node in nodes
        if selector is None or selector.matches("", node.labels)
    }
    if not kinds:
        return []
    copier = NodeCopier(
        context.autoscaler.flags, context.autoscaler.behaviour, Daemons(context.cluster, context.autoscaler.behaviour)
    )
    return [
        run_trial(
            context,
            Trial(pod_group.pod_template, NodeGroup(f"the group of {node.name}", managed=False), copier.copy(node)),
        )
        for node in list(kinds.values())[:_MOST_KINDS]
    ]
