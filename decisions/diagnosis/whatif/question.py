"""What a `Baseline` is asked: a user's changes, and the further ones that a check for risks makes."""

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from decisions.cluster.karpenter import NodeClaim
from decisions.cluster.nodes import Node
from decisions.cluster.pods import Pod
from decisions.cluster.state import ClusterObject, ClusterState
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.whatif.changes import Changes


class Question(Struct, frozen=True):
    changes: Changes = field(default_factory=Changes)
    started: Sequence[Pod] = ()
    """Pending pods, besides those of the changes."""
    gone: Collection[str] = ()
    """Nodes that leave with their pods. Each frees its place in its group or NodePool."""
    groups: Sequence[NodeGroup] = ()
    """In place of those of the same name."""
    places: Callable[[Pod], bool] = lambda _: True
    """Which of the changes' pods take part."""
    explains: Callable[[Pod], bool] = lambda _: True
    """Which of the pods that are left get a verdict."""

    def applied_to(self, context: AnalysisContext) -> AnalysisContext:
        """With `groups`, and without the nodes that are `gone`. Changes the context's snapshot."""
        context = replace(context, simulation=context.simulation.with_groups(*self.groups))
        return _without(self.gone, context) if self.gone else context


def _without(gone: Collection[str], context: AnalysisContext) -> AnalysisContext:
    simulation, cluster = context.simulation, context.cluster
    for name in gone:
        if node_info := simulation.snapshot.node_infos.get(name):
            simulation.snapshot.remove(node_info)
            if group := simulation.groups.get(node_info.group or ""):
                nodes = tuple(node for node in group.nodes if node.name != name)
                most = None if group.max is None else max(group.max, group.size)
                simulation = simulation.with_groups(
                    replace(group, nodes=nodes, target=max(group.size - 1, 0), max=most)
                )
    if context.karpenter is None:
        return replace(context, simulation=simulation)
    # Karpenter's scheduler reads the objects, and not the snapshot.
    ids = {cluster.nodes[name].spec.provider_id for name in gone}

    def stays(item: ClusterObject) -> bool:
        if isinstance(item, NodeClaim):
            return item.status.provider_id not in ids
        return (item.node_name if isinstance(item, Pod) else item.name if isinstance(item, Node) else "") not in gone

    frame = replace(context.frame, cluster=ClusterState(filter(stays, cluster.objects()), cluster.listed))
    return replace(context, simulation=simulation, frame=frame)
