"""Turns a proposal into a fix, by running the autoscaler's loop with the change made."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from decisions.cluster.podspec import PodSpec
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.cluster import World
from decisions.cluster_autoscaler.simulator.loop import Outcome, settle
from decisions.diagnosis.detect.pending.pod_group import Cohort
from decisions.diagnosis.detect.simulated.real_nodes import in_words, on_real_nodes
from decisions.diagnosis.detect.simulated.trial import Proposal, Trial
from decisions.diagnosis.patches import as_yaml, patch_command, patch_for
from decisions.diagnosis.verdict import Fix
from decisions.scheduler.filters.failure import Rule
from decisions.scheduler.pod_info import Demand
from decisions.scheduler.snapshot import Snapshot


def as_fix(proposal: Proposal, cohort: Cohort, base: PodSpec | None = None, *, verify: bool = True) -> Fix:
    """`base` is the spec that the proposal starts from, when earlier changes come before it."""
    trial = proposal.trial
    kind, name = cohort.workload
    patch = patch_for(kind, base or cohort.shape.spec, trial.spec) if trial else None
    nodes = nodes_taken(trial, cohort) if trial and verify else None
    notes = _how_to_apply(cohort, trial.spec) if trial and patch else ""
    if trial and verify and (refusal := on_real_nodes(trial, cohort.scene)) and nodes != 0:
        nodes = None
        notes += f" The real nodes of {trial.group.name} will still refuse it: {in_words(refusal.failures[0])}."
    return Fix(
        summary=proposal.summary + notes,
        verified=nodes is not None,
        nodes=nodes,
        when=proposal.when,
        command=proposal.command or (patch_command(kind, cohort.shape.namespace, name, patch) if patch else None),
        patch=as_yaml(patch) if patch else None,
    )


def _how_to_apply(cohort: Cohort, spec: PodSpec) -> str:
    """What the patch alone does not do."""
    kind, old = cohort.workload[0], cohort.shape.spec.affinity.pod_anti_affinity.required
    if kind in ("Job", "Pod"):
        return f" A {kind} cannot be changed in place, so create it anew."
    note = ""
    if kind in ("StatefulSet", "CronJob", "ReplicaSet", "ReplicationController"):
        note = f" Then delete the pending {'Job' if kind == 'CronJob' else 'pod'}, which keeps the old settings."
    is_repelled = any(
        failure.rule is Rule.EXISTING_ANTI_AFFINITY for failures in cohort.grid.values() for failure in failures
    )
    if (
        is_repelled
        and spec.affinity.pod_anti_affinity.required != old
        and _replicas(cohort.scene.world.snapshot, cohort)
    ):
        note += " Running replicas keep it out until they are replaced: if the rollout stalls, delete them one by one."
    return note


def nodes_taken(trial: Trial, cohort: Cohort) -> int | None:
    """How many new nodes give all the pods a place after the change. None when some get none."""
    if cohort.not_modelled:
        return None
    world = cohort.scene.world.with_groups(*trial.groups)
    # The changed groups are nearly always enough, and far cheaper to run than all of them.
    alone = replace(world, groups={group.name: group for group in trial.groups})
    for attempt in (alone, world) if len(world.groups) > len(alone.groups) else (alone,):
        if not cohort.effort.spend(len(cohort.batches) * len(attempt.groups)):
            break
        outcome = run_with(attempt, cohort, trial.spec)
        if not outcome.left:
            return outcome.nodes
    return None


def run_with(world: World, cohort: Cohort, spec: PodSpec | None = None, others: Sequence[Batch] = ()) -> Outcome:
    batches, old = cohort.batches, cohort.shape.spec
    if spec is not None and spec is not old:
        batches = [
            batch._replace(
                shape=structs.replace(batch.shape, spec=structs.replace(spec, volumes=batch.shape.spec.volumes))
            )
            for batch in batches
        ]
    with world.snapshot.fork():
        if spec is not None and spec.affinity.pod_anti_affinity.required != old.affinity.pod_anti_affinity.required:
            _roll_out(world.snapshot, cohort, spec)
        # The upcoming nodes of a failing group will not come.
        failing = {name for name, group in cohort.scene.world.groups.items() if group.paused}
        hosts = [host for host in cohort.scene.open_hosts if host.is_real or host.group not in failing]
        return settle(world, [*batches, *others], hosts)


def _roll_out(snapshot: Snapshot, cohort: Cohort, spec: PodSpec) -> None:
    """Running replicas repel the new ones until they get the new rule too."""
    for demand in _replicas(snapshot, cohort):
        shape = demand.shape
        renewed = snapshot.demand(structs.replace(shape, spec=structs.replace(shape.spec, affinity=spec.affinity)))
        for host, count in list(snapshot.tallies.hosts_of[demand].items()):
            snapshot.place(demand, host, -count)
            snapshot.place(renewed, host, count)


def _replicas(snapshot: Snapshot, cohort: Cohort) -> list[Demand]:
    """The workload's placed pods, of whichever revision."""
    return [
        demand
        for demand, hosts in snapshot.tallies.hosts_of.items()
        if hosts
        and demand.shape.owner is not None
        and demand.shape.namespace == cohort.shape.namespace
        and snapshot.cluster.workload_of(demand.shape) == cohort.workload
    ]
