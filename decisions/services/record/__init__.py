"""Turns an Analysis into history: intervals, written on change."""

from django.db import transaction

from decisions.diagnosis.analysis import Analysis
from decisions.diagnosis.frame import Frame, Source
from decisions.models import Cluster
from decisions.services.record import capacity, context, cost, events, groups, scheduling, sharing, verdicts
from decisions.services.record.recording import Recording


@transaction.atomic
def record(
    cluster: Cluster, analysis: Analysis, frame: Frame | None = None, seen: frozenset[Source] | None = None
) -> bool:
    """False, with nothing written, unless the analysis is newer than the cluster's history.

    The frame tells what was not read, and what became of pods that are no longer pending. Without it,
    every source counts as read. `seen` is the live source's own word on what it read without a miss.
    """
    if analysis.at is None:
        raise ValueError("An analysis without a time cannot be recorded.")
    stored = Cluster.objects.select_for_update().values("observed_at", "first_observed_at").get(pk=cluster.pk)
    if stored["observed_at"] is not None and analysis.at <= stored["observed_at"]:
        return False
    recording = Recording(cluster, analysis.at, frame, stored["observed_at"], seen)
    busy = sharing.busy_kinds(recording)
    shaped = list(zip(analysis.workloads, sharing.shapes_of(recording, analysis.workloads, busy), strict=True))
    shared = [workload for workload, shape in shaped if shape] if busy else None
    group_ids = groups.record_groups(recording, analysis.groups, shared)
    ended_waits = verdicts.record_decisions(recording, shaped, group_ids)
    scheduling.record_scheduling(recording, ended_waits)
    verdicts.record_findings(recording, analysis.findings)
    events.record_scale_ups(recording, analysis.scale_ups, group_ids)
    events.record_scale_downs(recording, analysis.scale_downs, group_ids)
    capacity.record_nodes(recording, analysis.nodes, group_ids, analysis.cost.currency)
    cost.record_cost(recording, analysis.cost)
    capacity.record_totals(recording, analysis)
    context.record_autoscalers(recording, analysis.autoscalers or (analysis.autoscaler,))
    context.record_daemonsets(recording, analysis.daemonsets)
    context.record_gaps(recording, analysis.gaps)
    context.record_coverage(recording)
    cluster.observed_at, cluster.first_observed_at = analysis.at, stored["first_observed_at"] or analysis.at
    cluster.autoscaler_kinds = analysis.autoscaler_kinds
    cluster.save(update_fields=["observed_at", "first_observed_at", "autoscaler_kinds"])
    return True
