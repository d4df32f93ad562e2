"""Words why each node stays, and totals the nodes by cause."""

from collections.abc import Iterable
from itertools import count

from msgspec.structs import replace

from decisions.cluster.grouping import grouped
from decisions.diagnosis.analysis import Blocker, NodeReport
from decisions.diagnosis.codes import Cause, Certainty, Section
from decisions.diagnosis.detect.node_stay import NodeStay, Transition
from decisions.diagnosis.wording.fix_notes import for_platform
from decisions.diagnosis.wording.verdicts import summary_of
from decisions.diagnosis.wording_context import WordingContext
from decisions.scheduler.node_info import allocatable_of

_IN_USE = (Cause.UTILIZATION_HIGH, Cause.NO_CHEAPER_NODE)


def report_nodes(stays: Iterable[NodeStay], context: WordingContext) -> list[NodeReport]:
    numbers = count(1)

    def name_of(stay: NodeStay) -> str:
        if stay.is_every_node:
            return f"(the nodes of {stay.group})" if stay.group else "(every node)"
        # Karpenter's events may leave several nodes unnamed.
        return stay.name or (f"(unnamed {next(numbers)})" if context.autoscaler.is_karpenter else "(unnamed)")

    return [_report(name_of(stay), stay, context) for stay in stays]


def _report(name: str, stay: NodeStay, context: WordingContext) -> NodeReport:
    report, node, node_info = _worded(name, stay, context), stay.node, stay.node_info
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


def _worded(name: str, stay: NodeStay, context: WordingContext) -> NodeReport:
    found, report = stay.found, NodeReport(name=name, group=stay.group, certainty=Certainty.LIKELY)
    if found is Transition.BEING_REMOVED:
        return replace(report, summary="The node is being removed.", certainty=Certainty.CONFIRMED)
    if found is Transition.STARTING:
        return replace(report, summary="The node is starting.")
    if found.cause.section is Section.AUTOSCALER:
        # The fault has a verdict of its own, which need not be repeated for every node.
        summary = f"Nothing blocks the node's removal, but the autoscaler cannot act: {found.cause}."
        return replace(report, stays=found.cause, summary=summary)
    return replace(
        report,
        stays=found.cause,
        summary=summary_of(found, context),
        certainty=found.certainty,
        pod=stay.pod,
        fix=next((advice.summary for advice in for_platform(found.fixes(context), context)), None),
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
