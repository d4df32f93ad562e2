"""Faults of the autoscaler or of a group that hold up no pod yet."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from decisions.diagnosis.analysis import Finding, Workload
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext, known_nodes
from decisions.diagnosis.detect.group_faults import missing_nodes
from decisions.diagnosis.detect.health import version_skew
from decisions.diagnosis.verdict import Verdict


def unmet_targets(context: AnalysisContext) -> dict[str, Verdict]:
    """The groups whose upcoming nodes will not come, although no fault is known."""
    return {
        group.name: verdict
        for group in context.simulation.groups.values()
        if group.upcoming
        and group.name not in context.faults
        and (verdict := missing_nodes(group.name, known_nodes(group, context.frame), context.frame, context.autoscaler))
    }


def group_findings(
    context: AnalysisContext, health: Verdict | None, workloads: Sequence[Workload]
) -> Iterator[Finding]:
    frame, autoscaler = context.frame, context.autoscaler
    sure = (verdict for verdict in unmet_targets(context).values() if verdict.certainty is not Certainty.POSSIBLE)
    shown = {(workload.cause, workload.subject) for workload in workloads}
    for verdict in (health, *context.faults.values(), *sure, version_skew(frame, autoscaler)):
        if verdict and (verdict.cause, verdict.subject) not in shown:
            yield Finding(**asdict(verdict))
    # The wasted nodes outlast the pod that caused them, and concern the group's owner.
    wasteful = {entry.subject: entry for entry in workloads if entry.cause is Cause.TEMPLATE_TOO_GENEROUS}
    for group, entry in wasteful.items():
        yield Finding(
            cause=entry.cause,
            certainty=entry.certainty,
            subject=group,
            summary=f"The template of {group} at zero promises more than its nodes have, so nodes come for "
            f"{entry.namespace}/{entry.name} and stay unused.",
            evidence=entry.evidence,
            fixes=entry.fixes[-1:],
        )
