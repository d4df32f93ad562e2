"""The one entry to diagnosis. It makes one pass, and nothing rewrites its result."""

from decisions.diagnosis.analysis import Analysis
from decisions.diagnosis.autoscaler_report import report_autoscaler
from decisions.diagnosis.context_builder import build_context
from decisions.diagnosis.detect.findings import find_all
from decisions.diagnosis.detect.group_findings import group_findings
from decisions.diagnosis.detect.health import autoscaler_fault
from decisions.diagnosis.detect.inferred.scale_ups import logged_scale_ups
from decisions.diagnosis.detect.pending.review import review_pending
from decisions.diagnosis.detect.scale_down.review import review_nodes
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.gaps import report_gaps
from decisions.diagnosis.groups import report_daemonsets, report_groups
from decisions.diagnosis.memory import Memory
from decisions.diagnosis.node_reports import report_node, total_blockers
from decisions.diagnosis.scale_ups.review import review_scaling
from decisions.diagnosis.summary import incidents_of
from decisions.diagnosis.wording import finding_of
from decisions.diagnosis.zones import Zones


def analyse(frame: Frame, memory: Memory, options: Options) -> tuple[Analysis, Memory]:
    """What the frame shows, and the Memory to pass with the next one."""
    context = build_context(frame, memory, options)
    wording = context.wording
    health = autoscaler_fault(context)
    pending = review_pending(context, health)
    scaling, zones = review_scaling(context), Zones(context)
    patterns = find_all(context, pending, scaling, zones)
    findings = tuple(finding_of(found, wording) for found in (*group_findings(context, health, pending), *patterns))
    verdicts = (*pending.workloads, *findings)
    scale_down = review_nodes(context, health, is_quiet=not verdicts)
    nodes = tuple(report_node(stay, wording) for stay in scale_down.stays)
    has_check = any(fix.when == "check" and fix.command for verdict in verdicts for fix in verdict.fixes)
    gaps = report_gaps(
        context, pending, has_check=has_check, quoted=[item for one in verdicts for item in one.evidence]
    )
    analysis = Analysis(
        at=wording.time(frame.at),
        autoscaler=report_autoscaler(context, health),
        workloads=pending.workloads,
        incidents=incidents_of(pending.workloads),
        groups=report_groups(context, pending),
        scale_ups=tuple(logged_scale_ups(context)) if frame.is_partial else scaling.scale_ups,
        scale_downs=scaling.scale_downs,
        findings=findings,
        nodes=nodes,
        blockers=total_blockers(nodes),
        zones=zones.report(),
        workload_zones=tuple(spread.report for spread in zones.spreads),
        daemonsets=report_daemonsets(context),
        gaps=tuple(gap.sentence for gap in gaps),
        gap_details=gaps,
        unrecognised=frame.unrecognised,
    )
    learnt = Memory(
        history=context.autoscaler.history,
        last_nodes=context.simulation.last_nodes,
        timers=pending.timers,
        scaling=scaling.history,
        raised=tuple((finding.cause, finding.subject) for finding in patterns),
        unneeded_since=scale_down.unneeded_since,
    )
    return analysis, learnt
