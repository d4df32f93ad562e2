"""The one entry to diagnosis."""

from decisions.diagnosis.analysis import Analysis
from decisions.diagnosis.context import set_scene
from decisions.diagnosis.detect import inferred
from decisions.diagnosis.detect.findings import find_all
from decisions.diagnosis.detect.group_findings import standing_findings
from decisions.diagnosis.detect.health import autoscaler_health, witness_gaps
from decisions.diagnosis.detect.pending.review import review_pending
from decisions.diagnosis.detect.scale_down.review import review_nodes
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.groups import report_daemonsets, report_groups, rerun_gaps
from decisions.diagnosis.memory import Memory
from decisions.diagnosis.scale_ups.review import review_scaling
from decisions.diagnosis.zones import Zones


def analyse(frame: Frame, memory: Memory, options: Options) -> tuple[Analysis, Memory]:
    """What the frame shows, and the Memory to pass with the next one."""
    scene = set_scene(frame, memory, options)
    witness = scene.witness
    autoscaler, health = autoscaler_health(frame, witness)
    pending = review_pending(scene, health)
    staying = review_nodes(scene, health)
    scaling, zones = review_scaling(scene), Zones(scene)
    findings = find_all(scene, scaling, zones)
    gaps = (*(gap.text for gap in frame.gaps), *witness_gaps(frame, witness), *rerun_gaps(scene))
    analysis = Analysis(
        at=frame.at,
        autoscaler=autoscaler,
        workloads=pending.workloads,
        groups=report_groups(scene, pending),
        scale_ups=scaling.scale_ups,
        scale_downs=scaling.scale_downs,
        findings=(*standing_findings(scene, health, pending.workloads), *findings),
        nodes=staying.nodes,
        blockers=staying.blockers,
        zones=zones.report(),
        workload_zones=tuple(spread.report for spread in zones.spreads),
        daemonsets=report_daemonsets(scene),
        gaps=tuple(dict.fromkeys(gaps)),
        unrecognised=frame.unrecognised,
    )
    learnt = Memory(
        testimony=witness.testimony,
        last_nodes=scene.world.last_nodes,
        doubts=pending.doubts,
        scaling=scaling.history,
        raised=tuple((finding.cause, finding.subject) for finding in findings),
        unneeded_since=staying.unneeded_since,
    )
    return inferred.supplement(analysis, frame, witness), learnt
