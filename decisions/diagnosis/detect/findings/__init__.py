"""Findings about groups and scale-ups. Each cause has a module, with its words."""

from decisions.diagnosis.analysis import Finding
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.findings.cloud_terminated_node import cloud_terminated_node
from decisions.diagnosis.detect.findings.families import families_of
from decisions.diagnosis.detect.findings.flapping import flapping
from decisions.diagnosis.detect.findings.groups_not_similar import groups_not_similar
from decisions.diagnosis.detect.findings.mixed_instance_sizes import mixed_instance_sizes
from decisions.diagnosis.detect.findings.over_provisioning import over_provisioning
from decisions.diagnosis.detect.findings.slow_scale_up import slow_scale_up
from decisions.diagnosis.detect.findings.startup_not_declared import startup_not_declared
from decisions.diagnosis.detect.findings.workload_skew import leaning_workloads
from decisions.diagnosis.detect.findings.zone_imbalance import zone_imbalance
from decisions.diagnosis.detect.inferred.findings import inferred_findings
from decisions.diagnosis.detect.pending.review import PendingReview
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.scale_ups.bursts import recent_bursts
from decisions.diagnosis.scale_ups.review import Scaling
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.zones import Zones

__all__ = ["Finding", "Unconverted", "find_all"]


def find_all(context: AnalysisContext, pending: PendingReview, scaling: Scaling, zones: Zones) -> tuple[Detection, ...]:
    """Of two findings with one cause and subject, the later one is kept."""
    if context.frame.is_partial:
        on_pods = {entry.cause for entry in pending.workloads} | {found.cause for found in pending.unnamed}
        return tuple(filter(None, inferred_findings(context.partial, pending.unlisted, on_pods)))
    bursts, families = recent_bursts(context, scaling.steps), families_of(context)
    imbalances = {family: found for family in families if (found := zone_imbalance(context, family, scaling, zones))}
    findings = (
        *(
            find(context, burst)
            for find in (over_provisioning, slow_scale_up, startup_not_declared)
            for burst in bursts
        ),
        *flapping(context, scaling),
        *cloud_terminated_node(context),
        *(mixed_instance_sizes(context, group) for group in context.simulation.groups.values()),
        *imbalances.values(),
        *(groups_not_similar(context, family, leans=family in imbalances) for family in families),
        *leaning_workloads(context, zones, list(imbalances)),
    )
    return tuple({(finding.cause, finding.subject): finding for finding in findings if finding}.values())
