"""Findings about groups and scale-ups. Each cause has a detector module."""

from collections.abc import Iterator

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.zones import Zones
from decisions.diagnosis.detect.cluster_autoscaler.findings.below_minimum import below_minimum
from decisions.diagnosis.detect.cluster_autoscaler.findings.cloud_terminated_node import cloud_terminated_node
from decisions.diagnosis.detect.cluster_autoscaler.findings.families import families_of
from decisions.diagnosis.detect.cluster_autoscaler.findings.flapping import flapping, inferred_flapping
from decisions.diagnosis.detect.cluster_autoscaler.findings.groups_not_similar import (
    groups_not_similar,
    inferred_groups_not_similar,
)
from decisions.diagnosis.detect.cluster_autoscaler.findings.mixed_instance_sizes import (
    inferred_mixed_instance_sizes,
    mixed_instance_sizes,
)
from decisions.diagnosis.detect.cluster_autoscaler.findings.over_provisioning import over_provisioning
from decisions.diagnosis.detect.cluster_autoscaler.findings.slow_scale_up import slow_scale_up
from decisions.diagnosis.detect.cluster_autoscaler.findings.startup_not_declared import startup_not_declared
from decisions.diagnosis.detect.cluster_autoscaler.findings.workload_skew import skewed_workloads
from decisions.diagnosis.detect.cluster_autoscaler.findings.zone_imbalance import (
    inferred_zone_imbalance,
    zone_imbalance,
)
from decisions.diagnosis.detect.cluster_autoscaler.inferred import scale_ups as inferred
from decisions.diagnosis.detect.cluster_autoscaler.pending.review import PendingReview
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.scale_ups.bursts import recent_bursts
from decisions.diagnosis.scale_ups.review import Scaling

# These make the autoscaler order nodes again and again, which is then no finding of its own.
_EXPLAIN_REPEATS = {Cause.TEMPLATE_TOO_GENEROUS, Cause.NODES_NOT_JOINING, Cause.PROVIDER_ID_MISMATCH}


def find_all(context: AnalysisContext, pending: PendingReview, scaling: Scaling, zones: Zones) -> tuple[Detection, ...]:
    """Of two findings with one cause and subject, the later one is kept."""
    if not context.has_cluster_autoscaler:
        # Karpenter does not balance nodes over zones, so only a workload's own rule can be broken.
        return (*cloud_terminated_node(context), *skewed_workloads(context, zones, ()))
    if context.frame.is_partial:
        return tuple(filter(None, _inferred(context, pending)))
    bursts, families = recent_bursts(context, scaling.tracked), families_of(context)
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
        *(below_minimum(context, group) for group in context.simulation.groups.values()),
        *imbalances.values(),
        *(groups_not_similar(context, family, is_imbalanced=family in imbalances) for family in families),
        *skewed_workloads(context, zones, list(imbalances)),
    )
    return tuple({(finding.cause, finding.subject): finding for finding in findings if finding}.values())


def _inferred(context: AnalysisContext, pending: PendingReview) -> Iterator[Detection | None]:
    partial, pod_groups = context.partial, list(pending.unlisted)
    steps = inferred.steps_of(partial)
    causes = {one.found.cause for one in pending.judged} | {found.cause for found in pending.unnamed}
    if too_many := inferred.over_provisioning(steps, pod_groups, partial):
        yield too_many
    elif causes.isdisjoint(_EXPLAIN_REPEATS):
        repeated = inferred.startup_not_declared(steps, pod_groups, partial)
        yield repeated or inferred.slow_scale_up(steps) or inferred_flapping(partial.autoscaler)
    yield inferred_groups_not_similar(steps, partial) or inferred_zone_imbalance(partial)
    yield inferred_mixed_instance_sizes(partial)
    yield from cloud_terminated_node(context)
    yield from (below_minimum(context, group) for group in context.simulation.groups.values())
