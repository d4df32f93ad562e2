"""Each node that the autoscaler removed, once."""

from datetime import UTC, datetime, timedelta

from decisions.cluster.names import DELETION_CANDIDATE_TAINT, TO_BE_DELETED_TAINT
from decisions.cluster_autoscaler.messages.types import Kind, short_name
from decisions.diagnosis.analysis import ScaleDown
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.memory.scaling_history import ScalingHistory
from decisions.diagnosis.scale_ups.matching import group_names

# A drain can take this long. Later, the name is that of another node with the same address.
_ONE_REMOVAL = timedelta(minutes=20)


def find_removals(context: AnalysisContext, history: ScalingHistory) -> list[ScaleDown]:
    """Oldest first."""
    found = list(history.removals)
    times: dict[str, list[datetime | None]] = {}
    for removal in found:
        times.setdefault(removal.node, []).append(removal.at)
    names, node_infos, horizon = group_names(context), context.simulation.snapshot.node_infos, history.removals_after
    for message in context.autoscaler.of_kind(Kind.REMOVING, Kind.REMOVED):
        at, node = message.first_said, message.node
        if at is None or node is None or any(time and abs(at - time) <= _ONE_REMOVAL for time in times.get(node, ())):
            continue
        # The end of a removal that has been forgotten is no new one.
        if horizon and at <= horizon + (_ONE_REMOVAL if message.kind is Kind.REMOVED else timedelta()):
            continue
        group = names.get(short_name(message.group or "")) or (node_infos[node].group if node in node_infos else None)
        why = ", because it was empty" if message.code == "empty" else ""
        found.append(
            ScaleDown(
                id=f"{at.astimezone(UTC):%Y%m%dT%H%M%SZ}-{node}",
                at=at,
                node=node,
                group=group or history.leaving.get(node),
                summary=f"The autoscaler chose {node} for removal{why}.",
            )
        )
        times.setdefault(node, []).append(at)
    return sorted(found, key=lambda removal: removal.id)


def leaving_nodes(context: AnalysisContext) -> dict[str, str]:
    """The group of each node that the autoscaler has marked, or called unneeded."""
    unneeded = {message.node for message in context.autoscaler.fresh if message.kind is Kind.UNNEEDED}
    return {
        node.name: group.name
        for group in context.simulation.groups.values()
        for node in group.nodes
        if node.name in unneeded
        or (node.spec.taints and (node.has_taint(DELETION_CANDIDATE_TAINT) or node.has_taint(TO_BE_DELETED_TAINT)))
    }
