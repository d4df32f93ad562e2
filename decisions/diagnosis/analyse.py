"""The one entry to diagnosis."""

from decisions.diagnosis.analysis import Analysis
from decisions.diagnosis.context import build_context
from decisions.diagnosis.detect import inferred
from decisions.diagnosis.detect.findings import find_all
from decisions.diagnosis.detect.group_findings import group_findings
from decisions.diagnosis.detect.health import autoscaler_gaps, autoscaler_health
from decisions.diagnosis.detect.pending.review import review_pending
from decisions.diagnosis.detect.scale_down.review import review_nodes
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.groups import report_daemonsets, report_groups, rerun_gaps
from decisions.diagnosis.memory import Memory
from decisions.diagnosis.scale_ups.review import review_scaling
from decisions.diagnosis.zones import Zones


def analyse(frame: Frame, memory: Memory, options: Options) -> tuple[Analysis, Memory]:
    """What the frame shows, and the Memory to pass with the next one."""
    context = build_context(frame, memory, options)
    autoscaler = context.autoscaler
    status, health = autoscaler_health(frame, autoscaler)
    pending = review_pending(context, health)
    scale_down = review_nodes(context, health)
    scaling, zones = review_scaling(context), Zones(context)
    findings = find_all(context, scaling, zones)
    gaps = (*(gap.text for gap in frame.gaps), *autoscaler_gaps(frame, autoscaler), *rerun_gaps(context))
    analysis = Analysis(
        at=frame.at,
        autoscaler=status,
        workloads=pending.workloads,
        groups=report_groups(context, pending),
        scale_ups=scaling.scale_ups,
        scale_downs=scaling.scale_downs,
        findings=(*group_findings(context, health, pending.workloads), *findings),
        nodes=scale_down.nodes,
        blockers=scale_down.blockers,
        zones=zones.report(),
        workload_zones=tuple(spread.report for spread in zones.spreads),
        daemonsets=report_daemonsets(context),
        gaps=tuple(dict.fromkeys(gaps)),
        unrecognised=frame.unrecognised,
    )
    learnt = Memory(
        history=autoscaler.history,
        last_nodes=context.simulation.last_nodes,
        timers=pending.timers,
        scaling=scaling.history,
        raised=tuple((finding.cause, finding.subject) for finding in findings),
        unneeded_since=scale_down.unneeded_since,
    )
    return inferred.supplement(analysis, frame, autoscaler), learnt
