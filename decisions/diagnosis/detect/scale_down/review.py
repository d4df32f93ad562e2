"""Takes every node through the autoscaler's scale-down checks, in its order."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from decisions.cluster.nodes import Node
from decisions.cluster_autoscaler.messages.types import Message
from decisions.cluster_autoscaler.simulator.drain import Drain
from decisions.cluster_autoscaler.simulator.eviction import EvictionRules
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.utilization import UtilizationCheck
from decisions.diagnosis.analysis import Blocker, NodeReport
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.inferred.scale_down import node_reports, whole_group_reports
from decisions.diagnosis.detect.scale_down import settings
from decisions.diagnosis.detect.scale_down.blocking_pods import held_by
from decisions.diagnosis.detect.scale_down.messages import last_message, reconciled
from decisions.diagnosis.detect.scale_down.stay import Stay
from decisions.diagnosis.detect.scale_down.unneeded import marked_unneeded, waiting_to_go
from decisions.diagnosis.detection import Detection
from decisions.scheduler.node_info import NodeInfo, allocatable_of

_UNSEEN = Stay(
    Cause.UNKNOWN, "Its pods were not read.", "Add `kubectl get pods -A -o json`.", certainty=Certainty.POSSIBLE
)


@dataclass(frozen=True)
class NodeReview:
    nodes: tuple[NodeReport, ...]
    blockers: tuple[Blocker, ...]
    unneeded_since: dict[str, datetime]


def review_nodes(context: AnalysisContext, health: Detection | None, *, is_quiet: bool) -> NodeReview:
    """`is_quiet` when nothing else was found, so that a paste is most likely about scale-down."""
    simulation = context.simulation
    group_of = {node.name: group for group in simulation.groups.values() for node in group.nodes}
    checks = {name: UtilizationCheck(group, simulation) for name, group in simulation.groups.items()}
    said = {
        name: word
        for name in context.cluster.nodes
        if context.autoscaler.messages and (word := last_message(name, context))
    }
    stays: dict[str, Stay] = {}
    underused: list[tuple[float, str]] = []
    for name, node in context.cluster.nodes.items():
        group = group_of.get(name)
        if stay := settings.in_transit(node, context):
            stays[name] = stay
        elif group is None or group.managed is False:
            stays[name] = settings.outside(node, context)
        elif stay := settings.by_setting(node, group, context) or (None if context.sees_all_pods else _UNSEEN):
            stays[name] = stay
        elif (utilization := checks[group.name].read(simulation.snapshot.node_infos[name])).is_high:
            stays[name] = settings.in_use(utilization)
        else:
            underused.append((utilization.share, name))
    unneeded_since: dict[str, datetime] = {}
    for name, stay in _simulate([name for _, name in sorted(underused)], group_of, said, context).items():
        node = context.cluster.nodes[name]
        times = context.memory.unneeded_since.get(name), marked_unneeded(node, context), context.autoscaler.now
        if stay is None and (since := min(filter(None, times), default=None)):
            unneeded_since[name] = since
        stays[name] = stay or waiting_to_go(node, group_of[name], unneeded_since.get(name), health, context)
    reports = tuple(
        _report(node, group_of.get(name), reconciled(name, stays[name], said.get(name), context), context)
        for name, node in context.cluster.nodes.items()
    )
    if context.frame.is_partial:
        partial = context.partial
        told = node_reports(partial) or (whole_group_reports(partial) if is_quiet else [])
        named = {report.name for report in told}
        reports = (*told, *(report for report in reports if report.name not in named))
    return NodeReview(reports, total_blockers(reports), unneeded_since)


def _simulate(
    names: list[str], group_of: Mapping[str, NodeGroup], said: Mapping[str, Message], context: AnalysisContext
) -> dict[str, Stay | None]:
    """None for each node that nothing holds. Those that the autoscaler has picked go first, then the emptiest."""
    snapshot, nodes = context.simulation.snapshot, context.cluster.nodes
    names = sorted(names, key=lambda name: marked_unneeded(nodes[name], context) is None)
    order = {name: place for place, name in enumerate(reversed(names))}
    rules = EvictionRules(context.simulation, context.autoscaler.now)
    leaving: Counter[str] = Counter()
    found: dict[str, Stay | None] = {}
    with snapshot.fork():
        drain = Drain(snapshot, sorted(context.open_nodes, key=lambda node_info: order.get(node_info.name, -1)))
        for name in names:
            group, node_info, pods = group_of[name], snapshot.node_infos[name], context.cluster.pods_by_node[name]
            if blockages := rules.blockages(pods):
                found[name] = held_by(blockages, said[name].pod if name in said else None)
            elif group.min is not None and group.size - leaving[group.name] <= group.min:
                found[name] = settings.at_minimum(group, after_others=True)
            elif stuck := drain.empty(node_info):
                pod = next((pod.key for pod in pods if pod.pod_template is stuck.pod_template), None)
                found[name] = _no_room(pod)
            else:
                found[name] = None
                leaving[group.name] += 1
                rules.spend_budgets(pods)
    return found


def _no_room(pod: str | None) -> Stay:
    if pod is None:
        return Stay(Cause.NO_ROOM_ELSEWHERE, "It takes the pods of emptier nodes, which fit nowhere else.")
    fix = "Lower its requests or loosen its placement rules, or use smaller nodes."
    return Stay(Cause.NO_ROOM_ELSEWHERE, f"{pod} fits on no other node that stays.", fix, pod)


def _report(node: Node, group: NodeGroup | None, stay: Stay, context: AnalysisContext) -> NodeReport:
    allocatable = allocatable_of(node)
    node_info: NodeInfo | None = (
        context.simulation.snapshot.node_infos.get(node.name) if context.sees_all_pods else None
    )
    return NodeReport(
        name=node.name,
        group=group.name if group else None,
        stays=stay.cause,
        summary=stay.summary,
        certainty=stay.certainty,
        pod=stay.pod,
        fix=stay.fix,
        zone=node.zone,
        instance_type=node.instance_type,
        created=context.wording.time(node.metadata.creation_timestamp),
        ready=node.is_ready if node.status.conditions else None,
        cpu=allocatable.get("cpu"),
        memory=allocatable.get("memory"),
        idle_cpu=max(node_info.cpu, 0) if node_info else None,
        idle_memory=max(node_info.memory, 0) if node_info else None,
    )


def total_blockers(nodes: tuple[NodeReport, ...]) -> tuple[Blocker, ...]:
    """The biggest saving first. Room on nodes that are in use is no saving, so it comes last."""
    by_cause: dict[Cause, list[NodeReport]] = {}
    for node in nodes:
        if node.stays:
            by_cause.setdefault(node.stays, []).append(node)
    blockers = (
        Blocker(
            cause=cause,
            nodes=len(held),
            idle_cpu=_total([node.idle_cpu for node in held]),
            idle_memory=_total([node.idle_memory for node in held]),
        )
        for cause, held in by_cause.items()
    )
    return tuple(
        sorted(blockers, key=lambda entry: (entry.cause is Cause.UTILIZATION_HIGH, -(entry.idle_cpu or 0), entry.cause))
    )


def _total(amounts: list[int | None]) -> int | None:
    return None if None in amounts else sum(filter(None, amounts))
