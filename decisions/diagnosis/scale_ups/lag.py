"""Nodes that were Ready before pods could use them, so that their pods caused a second scale-up."""

from collections.abc import Sequence
from datetime import timedelta

from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.diagnosis.causes.stale_template import is_startup
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.memory.scaling_history import StartupLag, TrackedScaleUp
from decisions.diagnosis.scale_ups.rewind import arrival, bound_at
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.fit import fit_of
from decisions.scheduler.node_info import allocatable_of

_LONGEST_LAG = timedelta(minutes=10)
# The loop that made the plan listed the nodes a moment before.
_SEEN_READY = timedelta(seconds=1)


def lag_before(
    context: AnalysisContext, scale_up: TrackedScaleUp, earlier: Sequence[TrackedScaleUp], again: Sequence[Pod]
) -> StartupLag | None:
    """`earlier` is the burst so far, and `again` the pods that had caused one of its scale-ups already."""
    asked = {name: other.at for other in reversed(earlier) if not other.has_failed for name in other.report.plan}
    for name, since in asked.items() if again else ():
        group = context.simulation.groups.get(name)
        start = max(since, scale_up.at - _LONGEST_LAG)
        nodes = [
            node
            for node in (group.nodes if group else ())
            if context.simulation.readiness[node.name] is Readiness.READY
            and start < (arrival(node) or start) < scale_up.at - _SEEN_READY
        ]
        if not (group and nodes):
            continue
        if lag := _still_blocking(context, group, nodes, again[0]) or _blocking_earlier(scale_up, group, nodes, again):
            return lag
    return None


def _still_blocking(context: AnalysisContext, group: NodeGroup, nodes: Sequence[Node], pod: Pod) -> StartupLag | None:
    """A missing resource, a startup taint, or a taint that older nodes lack, which still keeps the pod off."""
    snapshot = context.simulation.snapshot
    for node in nodes:
        node_info = snapshot.node_infos.get(node.name)
        for failure in fit_of(pod.pod_template, snapshot).failures(node_info) if node_info else ():
            if failure.rule is Constraint.RESOURCE and "/" in failure.key and not allocatable_of(node).get(failure.key):
                return StartupLag(group=group.name, resource=failure.key)
            for taint in node.spec.taints if failure.rule is Constraint.TAINT else ():
                is_own = taint.key.startswith(("node.kubernetes.io/", "ToBeDeleted"))
                if (
                    taint == failure.subject
                    and not is_own
                    and (is_startup(taint.key) or _others_lack(taint.key, group, node))
                ):
                    return StartupLag(group=group.name, taint=taint.key)
    return None


def _others_lack(key: str, group: NodeGroup, node: Node) -> bool:
    created_at = node.metadata.creation_timestamp
    return any(
        created_at and (other.metadata.creation_timestamp or created_at) < created_at and not other.has_taint(key)
        for other in group.nodes
    )


def _blocking_earlier(
    scale_up: TrackedScaleUp, group: NodeGroup, nodes: Sequence[Node], pods: Sequence[Pod]
) -> StartupLag | None:
    """The pods went to those very nodes in the end, and the second order was not needed."""
    names = {node.name for node in nodes}
    settled = [pod for pod in pods if pod.node_name in names and (bound_at(pod) or scale_up.at) > scale_up.at]
    if scale_up.report.needed != 0 or not settled:
        return None
    asked = (name for container in settled[0].pod_template.spec.containers for name in container.resources.requests)
    return StartupLag(group=group.name, resource=next((name for name in asked if "/" in name), None))
