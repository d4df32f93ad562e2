"""Verifies a fix, by running the autoscaler's loop with the change made."""

from collections.abc import Sequence

from msgspec.structs import replace

from decisions.cluster.podspec import PodSpec
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.loop import LoopResult, run_loops
from decisions.diagnosis.changes.actions import Action, LowerRequests, PatchPod, RaiseMaximum, RaiseTarget
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.simulated.real_nodes import on_real_nodes
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import Trial
from decisions.diagnosis.detection import Verification
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.pod_info import PodInfo
from decisions.scheduler.snapshot import Snapshot


def verify(start: Trial, pod_group: PodGroup, actions: Sequence[Action]) -> Verification | None:
    """None when an action cannot be modelled, or does not follow from the one before."""
    trial = start
    for action in actions:
        if isinstance(action, RaiseTarget | LowerRequests):
            return None
        if isinstance(action, PatchPod):
            if (spec := action.applied_to(trial.spec)) is None:
                return None
            trial = trial.after(PatchPod(trial.spec, spec))
        else:
            trial = trial.after(action)
        if isinstance(action, RaiseMaximum):
            groups = pod_group.context.simulation.groups
            raised = (
                replace(groups[name], max=most) for name, most in action.maxima.items() if name != trial.group.name
            )
            trial = replace(trial, siblings=(*trial.siblings, *raised))
    rules = {failure.rule for failures in pod_group.grid.values() for failure in failures}
    is_repelled = (
        Constraint.EXISTING_ANTI_AFFINITY in rules
        and trial.spec.affinity.pod_anti_affinity.required != start.spec.affinity.pod_anti_affinity.required
        and bool(_replicas(pod_group.context.simulation.snapshot, pod_group))
    )
    real = on_real_nodes(trial, pod_group.context)
    return Verification(nodes_taken(trial, pod_group), real.failures[0] if real else None, is_repelled)


def nodes_taken(trial: Trial, pod_group: PodGroup) -> int | None:
    """How many new nodes give all the pods a place after the change. None when some get none."""
    if pod_group.not_modelled:
        return None
    simulation = pod_group.context.simulation.with_groups(*trial.groups)
    # The changed groups are nearly always enough, and far cheaper to run than all of them.
    alone = replace(simulation, groups={group.name: group for group in trial.groups})
    for attempt in (alone, simulation) if len(simulation.groups) > len(alone.groups) else (alone,):
        if not pod_group.budget.spend(len(pod_group.batches) * len(attempt.groups)):
            break
        outcome = run_with(attempt, pod_group, trial.spec)
        if not outcome.left:
            return outcome.nodes
    return None


def run_with(
    simulation: SimulatedCluster, pod_group: PodGroup, spec: PodSpec | None = None, others: Sequence[Batch] = ()
) -> LoopResult:
    batches, old = pod_group.batches, pod_group.pod_template.spec
    if spec is not None and spec is not old:
        batches = [
            batch._replace(
                pod_template=replace(batch.pod_template, spec=replace(spec, volumes=batch.pod_template.spec.volumes))
            )
            for batch in batches
        ]
    with simulation.snapshot.fork():
        if spec is not None and spec.affinity.pod_anti_affinity.required != old.affinity.pod_anti_affinity.required:
            _roll_out(simulation.snapshot, pod_group, spec)
        # The upcoming nodes of a failing group will not come.
        failing = {name for name, group in pod_group.context.simulation.groups.items() if group.paused}
        node_infos = [
            node_info
            for node_info in pod_group.context.open_nodes
            if node_info.is_real or node_info.group not in failing
        ]
        return run_loops(simulation, [*batches, *others], node_infos)


def _roll_out(snapshot: Snapshot, pod_group: PodGroup, spec: PodSpec) -> None:
    """Running replicas repel the new ones until they get the new rule too."""
    for pod_info in _replicas(snapshot, pod_group):
        pod_template = pod_info.pod_template
        renewed = snapshot.pod_info(replace(pod_template, spec=replace(pod_template.spec, affinity=spec.affinity)))
        for node_info, count in list(snapshot.topology.nodes_of[pod_info].items()):
            snapshot.place(pod_info, node_info, -count)
            snapshot.place(renewed, node_info, count)


def _replicas(snapshot: Snapshot, pod_group: PodGroup) -> list[PodInfo]:
    """The workload's placed pods, of whichever revision."""
    return [
        pod_info
        for pod_info, node_infos in snapshot.topology.nodes_of.items()
        if node_infos
        and pod_info.pod_template.owner is not None
        and pod_info.pod_template.namespace == pod_group.pod_template.namespace
        and snapshot.cluster.workload_of(pod_info.pod_template) == pod_group.workload
    ]
