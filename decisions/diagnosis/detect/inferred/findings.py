"""The findings that a paste supports."""

from collections.abc import Iterator, Sequence

from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.inferred import balance, scale_ups
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.partial_cluster import PartialCluster

# These make the autoscaler order nodes again and again, which is then no finding of its own.
_EXPLAIN_REPEATS = {Cause.TEMPLATE_TOO_GENEROUS, Cause.NODES_NOT_JOINING, Cause.PROVIDER_ID_MISMATCH}


def inferred_findings(
    partial: PartialCluster, pod_groups: Sequence[PodGroup], on_pods: set[Cause]
) -> Iterator[Detection | None]:
    steps, groups = scale_ups.steps_of(partial), list(pod_groups)
    too_many = scale_ups.over_provisioning(steps, groups, partial)
    yield too_many
    if not too_many and on_pods.isdisjoint(_EXPLAIN_REPEATS):
        repeated = scale_ups.startup_not_declared(steps, groups, partial)
        yield repeated or scale_ups.slow_scale_up(steps) or scale_ups.flapping(partial)
    yield balance.groups_not_similar(steps, partial) or balance.zone_imbalance(partial)
    yield balance.mixed_instance_sizes(partial)
    yield balance.cloud_terminated_node(partial)
