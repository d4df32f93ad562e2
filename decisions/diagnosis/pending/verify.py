"""Turns a proposal into a fix, by running the autoscaler's loop with the change made."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from decisions.cluster.podspec import PodSpec
from decisions.diagnosis.patches import as_yaml, patch_command, patch_for
from decisions.diagnosis.pending.cohort import Cohort
from decisions.diagnosis.remedies.step import Proposal, Trial
from decisions.diagnosis.verdict import Fix
from decisions.estimator.binpacking import Batch
from decisions.estimator.settle import Outcome, settle
from decisions.estimator.snapshot import Snapshot
from decisions.estimator.world import World


def as_fix(proposal: Proposal, cohort: Cohort, base: PodSpec | None = None, *, verify: bool = True) -> Fix:
    """`base` is the spec that the proposal starts from, when earlier changes come before it."""
    trial = proposal.trial
    kind, name = cohort.workload
    patch = patch_for(kind, base or cohort.shape.spec, trial.spec) if trial else None
    nodes = nodes_taken(trial, cohort) if trial and verify else None
    return Fix(
        summary=proposal.summary,
        verified=nodes is not None,
        nodes=nodes,
        when=proposal.when,
        command=proposal.command or (patch_command(kind, cohort.shape.namespace, name, patch) if patch else None),
        patch=as_yaml(patch) if patch else None,
    )


def nodes_taken(trial: Trial, cohort: Cohort) -> int | None:
    """How many new nodes give all the pods a place after the change. None when some get none."""
    if cohort.not_modelled:
        return None
    world = cohort.scene.world.with_groups(*trial.groups)
    # The changed groups are nearly always enough, and far cheaper to run than all of them.
    alone = replace(world, groups={group.name: group for group in trial.groups})
    for attempt in (alone, world) if len(world.groups) > len(alone.groups) else (alone,):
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
        return settle(world, [*batches, *others], cohort.scene.open_hosts)


def _roll_out(snapshot: Snapshot, cohort: Cohort, spec: PodSpec) -> None:
    """Running replicas repel the new ones until they get the new rule too."""
    for demand, hosts in list(snapshot.tallies.hosts_of.items()):
        shape = demand.shape
        if (
            hosts
            and shape.owner is not None
            and (shape.namespace, shape.owner) == (cohort.shape.namespace, cohort.shape.owner)
        ):
            renewed = snapshot.demand(structs.replace(shape, spec=structs.replace(shape.spec, affinity=spec.affinity)))
            for host, count in list(hosts.items()):
                snapshot.place(demand, host, -count)
                snapshot.place(renewed, host, count)
