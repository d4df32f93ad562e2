"""Words why each node stays, and totals the nodes by cause."""

from dataclasses import dataclass
from enum import Enum

from msgspec.structs import replace

from decisions.cluster.grouping import grouped
from decisions.cluster.nodes import Node
from decisions.diagnosis.analysis import Blocker, NodeReport
from decisions.diagnosis.causes.shared.node import NodeDetection
from decisions.diagnosis.causes.unknown import UnknownForNode
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.wording.verdicts import summary_of
from decisions.diagnosis.wording_context import WordingContext
from decisions.scheduler.node_info import NodeInfo, allocatable_of

_IN_USE = (Cause.UTILIZATION_HIGH, Cause.NO_CHEAPER_NODE)


class Transition(Enum):
    """A state of a node that has no cause."""

    BEING_REMOVED = "The node is being removed."
    STARTING = "The node is starting."


@dataclass(frozen=True, slots=True)
class NodeStay:
    name: str
    found: Detection | Transition
    group: str | None = None
    node: Node | None = None
    node_info: NodeInfo | None = None
    """None unless all of the node's pods are known."""


def report_node(stay: NodeStay, context: WordingContext) -> NodeReport:
    report, node, node_info = _worded(stay, context), stay.node, stay.node_info
    if node is None:
        return report
    allocatable = allocatable_of(node)
    return replace(
        report,
        zone=node.zone,
        instance_type=node.instance_type,
        created=context.time(node.metadata.creation_timestamp),
        ready=node.is_ready if node.status.conditions else None,
        cpu=allocatable.get("cpu"),
        memory=allocatable.get("memory"),
        idle_cpu=max(node_info.cpu, 0) if node_info else None,
        idle_memory=max(node_info.memory, 0) if node_info else None,
    )


def _worded(stay: NodeStay, context: WordingContext) -> NodeReport:
    found, report = stay.found, NodeReport(name=stay.name, group=stay.group, certainty=Certainty.LIKELY)
    if isinstance(found, Transition):
        certainty = Certainty.CONFIRMED if found is Transition.BEING_REMOVED else Certainty.LIKELY
        return replace(report, summary=found.value, certainty=certainty)
    if found.cause.section is Section.AUTOSCALER:
        # The fault has a verdict of its own, which need not be repeated for every node.
        summary = f"Nothing blocks the node's removal, but the autoscaler cannot act: {found.cause}."
        return replace(report, stays=found.cause, summary=summary)
    return replace(
        report,
        stays=found.cause,
        summary=summary_of(found, context),
        certainty=found.certainty,
        pod=found.pod if isinstance(found, NodeDetection | UnknownForNode) else None,
        fix=next((advice.summary for advice in found.fixes(context)), None),
    )


def total_blockers(nodes: tuple[NodeReport, ...]) -> tuple[Blocker, ...]:
    """The biggest saving first. Room on nodes that are in use is no saving, so it comes last."""
    blockers = (
        Blocker(
            cause=cause,
            nodes=len(reports),
            idle_cpu=_total([node.idle_cpu for node in reports]),
            idle_memory=_total([node.idle_memory for node in reports]),
        )
        for cause, reports in grouped(nodes, lambda node: node.stays).items()
        if cause
    )
    return tuple(sorted(blockers, key=lambda entry: (entry.cause in _IN_USE, -(entry.idle_cpu or 0), entry.cause)))


def _total(amounts: list[int | None]) -> int | None:
    return None if None in amounts else sum(filter(None, amounts))
