"""Why a group cannot grow, from what the autoscaler and the cloud say. None of it needs nodes or pods.

`nodes` are the group's registered nodes, or None if they are unknown. An empty name stands for a group that the
evidence does not name.
"""

from collections.abc import Sequence

from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.backoff import Backoff
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.cloud import (
    cloud_failure,
    suspended_launch,
    template_failure,
)
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.evidence import NodeGroupEvidence
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.joining import nodes_not_joining, provider_id_mismatch
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.unexplained import group_backoff
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.unmet_target import phantom_node, weighted_capacity
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame

_FAULTS = (suspended_launch, cloud_failure, template_failure, provider_id_mismatch, nodes_not_joining)


def group_fault(
    name: str, nodes: Sequence[Node] | None, frame: Frame, autoscaler: ObservedAutoscaler
) -> Detection | None:
    """Why the group cannot grow now, limits aside. A fault holds through retries, until something succeeds."""
    group = NodeGroupEvidence(name, nodes, frame, autoscaler)
    if fault := next(filter(None, (find(group) for find in _FAULTS)), None):
        return fault
    backoff = group_backoff(group)
    return backoff and (weighted_capacity(group) or backoff)


def backoff_of(name: str, frame: Frame, autoscaler: ObservedAutoscaler) -> Backoff | None:
    """None when the group is not known to be in backoff now."""
    return NodeGroupEvidence(name, None, frame, autoscaler).backoff


def missing_nodes(
    name: str, nodes: Sequence[Node] | None, frame: Frame, autoscaler: ObservedAutoscaler
) -> Detection | None:
    """A target above the node count that will not be met. Ask `group_fault` first, since it may know why."""
    group = NodeGroupEvidence(name, nodes, frame, autoscaler)
    return weighted_capacity(group) or phantom_node(group)
