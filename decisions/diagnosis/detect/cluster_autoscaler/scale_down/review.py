"""Takes every node through the autoscaler's scale-down checks, in its order."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from decisions.cluster_autoscaler.messages.types import Message
from decisions.cluster_autoscaler.simulator.drain import Drain
from decisions.cluster_autoscaler.simulator.eviction import EvictionRules
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.utilization import UtilizationCheck
from decisions.diagnosis.causes.min_size_reached import MinSizeReached
from decisions.diagnosis.causes.no_room_elsewhere import NoRoomElsewhere
from decisions.diagnosis.causes.scale_down_disabled import ScaleDownDisabled
from decisions.diagnosis.causes.unknown import UnknownForNode
from decisions.diagnosis.causes.utilization_high import UtilizationHigh
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.cost_figures import Freed
from decisions.diagnosis.detect.cluster_autoscaler.inferred.scale_down import named_nodes, whole_groups
from decisions.diagnosis.detect.cluster_autoscaler.scale_down import settings
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.blocking_pods import blocking_pod
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.messages import last_message, reconciled
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.savings import Removals
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.unneeded import marked_unneeded, unneeded
from decisions.diagnosis.detect.node_stay import NodeStay, Transition
from decisions.diagnosis.detection import Detection


class NodeReview(Struct, frozen=True):
    stays: list[NodeStay]
    unneeded_since: dict[str, datetime]
    freed: list[Freed]
    unchecked: int


def review_nodes(context: AnalysisContext, health: Detection | None, *, is_quiet: bool) -> NodeReview:
    """`is_quiet` when nothing else was found, so that a paste is most likely about scale-down."""
    group_of = {node.name: group for group in context.simulation.groups.values() for node in group.nodes}
    nodes = context.cluster.nodes
    messages = {name: last for name in nodes if context.autoscaler.messages and (last := last_message(name, context))}
    found, underused = _check_eligibility(group_of, context)
    unneeded_since: dict[str, datetime] = {}
    by_setting = [name for name, one in found.items() if isinstance(one, MinSizeReached | ScaleDownDisabled)]
    blockers, savings = _simulate(underused, by_setting, group_of, messages, context)
    for name, blocker in blockers.items():
        times = context.memory.unneeded_since.get(name), marked_unneeded(nodes[name], context), context.autoscaler.now
        if blocker is None and (since := min(filter(None, times), default=None)):
            unneeded_since[name] = since
        found[name] = blocker or health or unneeded(nodes[name], group_of[name], unneeded_since.get(name), context)
    node_infos = context.simulation.snapshot.node_infos if context.sees_all_pods else {}
    stays = []
    for name, node in nodes.items():
        result, group = found[name], group_of.get(name)
        if isinstance(result, Detection):
            result = reconciled(name, result, messages.get(name), context)
        stays.append(NodeStay(name, result, group.name if group else None, node, node_infos.get(name)))
    if context.frame.is_partial:
        inferred = named_nodes(context.partial) or (whole_groups(context.partial) if is_quiet else [])
        named = {stay.name for stay in inferred}
        stays = [*inferred, *(stay for stay in stays if stay.name not in named)]
    return NodeReview(stays, unneeded_since, *savings)


def _check_eligibility(
    group_of: Mapping[str, NodeGroup], context: AnalysisContext
) -> tuple[dict[str, Detection | Transition], list[str]]:
    """Why each node is no candidate for removal, and the candidates, emptiest first."""
    simulation = context.simulation
    checks = {name: UtilizationCheck(group, simulation) for name, group in simulation.groups.items()}
    found: dict[str, Detection | Transition] = {}
    underused: list[tuple[float, str]] = []
    for name, node in context.cluster.nodes.items():
        group = group_of.get(name)
        if transition := settings.transition(node, context):
            found[name] = transition
        elif group is None or group.managed is False or not context.has_cluster_autoscaler:
            found[name] = settings.unmanaged(node, context)
        elif setting := settings.by_setting(node, group, context):
            found[name] = setting
        elif not context.sees_all_pods:
            found[name] = UnknownForNode()
        elif (used := checks[group.name].read(simulation.snapshot.node_infos[name])).is_high:
            found[name] = UtilizationHigh(
                resource=used.resource,
                share=used.share,
                threshold=used.threshold,
                is_gpu=used.is_gpu,
                is_set_by_group=used.is_set_by_group,
            )
        else:
            underused.append((used.share, name))
    return found, [name for _, name in sorted(underused)]


def _simulate(
    names: list[str],
    by_setting: list[str],
    group_of: Mapping[str, NodeGroup],
    messages: Mapping[str, Message],
    context: AnalysisContext,
) -> tuple[dict[str, Detection | None], tuple[list[Freed], int]]:
    """None for each node that nothing blocks. Those that the autoscaler has picked go first, then the emptiest.

    The room that is then left goes to the held nodes, those kept `by_setting` too, as if nothing held them.
    """
    snapshot, nodes = context.simulation.snapshot, context.cluster.nodes
    names = sorted(names, key=lambda name: marked_unneeded(nodes[name], context) is None)
    order = {name: place for place, name in enumerate(reversed(names))}
    rules = EvictionRules(context.simulation, context.autoscaler.now)
    leaving: Counter[str] = Counter()
    found: dict[str, Detection | None] = {}
    with snapshot.fork():
        drain = Drain(snapshot, sorted(context.open_nodes, key=lambda node_info: order.get(node_info.name, -1)))
        for name in names:
            group, node_info, pods = group_of[name], snapshot.node_infos[name], context.cluster.pods_by_node[name]
            if blockages := rules.blockages(pods):
                found[name] = blocking_pod(blockages, messages[name].pod if name in messages else None)
            elif group.min is not None and group.size - leaving[group.name] <= group.min:
                found[name] = MinSizeReached(group=group.name, minimum=group.min, after_others=True)
            elif stuck := drain.empty(node_info):
                pod = next((pod.key for pod in pods if pod.pod_template is stuck.pod_template), None)
                found[name] = NoRoomElsewhere(pod=pod, takes_other_pods=pod is None)
            else:
                found[name] = None
                leaving[group.name] += 1
                rules.spend_budgets(pods)
        held = [name for name, one in found.items() if one and not isinstance(one, NoRoomElsewhere)]
        held += by_setting if context.sees_all_pods else ()
        return found, Removals(context, group_of, rules, drain, leaving).without_holders(held)
