"""Far more nodes were requested than the pods needed."""

from collections.abc import Sequence

from decisions.diagnosis.causes.over_provisioning import OverProvisioning, is_far_too_many, known_defect
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.memory.scaling_history import TrackedScaleUp
from decisions.diagnosis.scale_ups.bursts import effective_scale_ups, rerun_evidence, rule_of, subject_of


def over_provisioning(context: AnalysisContext, burst: Sequence[TrackedScaleUp]) -> Detection | None:
    scale_ups = effective_scale_ups(burst)
    requested, needed = burst[-1].report.burst_requested, burst[-1].report.burst_needed
    # Steps that each asked for no more than they needed add up to too many only if pods are missing from our count.
    excessive = [one for one in scale_ups if one.report.needed is not None and one.report.requested > one.report.needed]
    if not excessive or requested is None or not is_far_too_many(requested, needed):
        return None
    rule, first = rule_of(scale_ups), scale_ups[0]
    behaviour = context.simulation.behaviour if context.autoscaler.version else None
    defect = known_defect(rule.key, behaviour) if rule else None
    is_repeated = any(one.lag for one in scale_ups)
    is_reproduced = 1.5 * (excessive[0].report.rerun or 0) > excessive[0].report.requested
    certainty = Certainty.LIKELY if is_reproduced else Certainty.POSSIBLE
    if defect or is_repeated:
        certainty = Certainty.CONFIRMED if is_reproduced else Certainty.LIKELY
    return OverProvisioning(
        certainty=certainty,
        subject=subject_of(burst),
        at=first.at,
        sizes=tuple(one.report.requested for one in scale_ups),
        requested=requested,
        needed=needed,
        pods=max(one.report.pods or 0 for one in scale_ups) - first.unplaced,
        workloads=first.report.workloads,
        unplaced=first.unplaced,
        rule=rule,
        defect=defect,
        is_repeated=is_repeated,
        evidence=rerun_evidence(scale_ups, needed),
    )
