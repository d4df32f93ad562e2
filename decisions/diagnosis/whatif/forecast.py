"""Runs the autoscaler's loop on the edited cluster until it comes to rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from msgspec import structs

from decisions.cluster.errors import InputError
from decisions.cluster.pods import Pod, Shape
from decisions.cluster_autoscaler.observed import Witness
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.candidates import PodRules, batches_of
from decisions.cluster_autoscaler.simulator.loop import Outcome, open_hosts, settle
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.scale_up import can_grow, fitting_batches
from decisions.cluster_autoscaler.versions import behaviour_of, parse_version
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause, Certainty
from decisions.diagnosis.context import Scene, scene_with, set_scene
from decisions.diagnosis.detect.health import autoscaler_health
from decisions.diagnosis.detect.pending.eligibility import standing
from decisions.diagnosis.detect.pending.oversized_template import will_not_fit
from decisions.diagnosis.detect.pending.pod_group import Cohort
from decisions.diagnosis.detect.pending.review import pending_pods, review_pending
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.groups import rerun_gaps
from decisions.diagnosis.memory import Memory
from decisions.diagnosis.verdict import Fix, Record, Verdict
from decisions.diagnosis.whatif.changes import Changes
from decisions.diagnosis.whatif.current_faults import stuck_though_they_fit, with_lasting_faults
from decisions.diagnosis.whatif.group_changes import regroup, start_daemons
from decisions.diagnosis.whatif.rollout import Rollout
from decisions.diagnosis.words import counted, listed


class Growth(Record, frozen=True, kw_only=True):
    name: str
    before: int
    added: int
    after: int
    max: int | None = None


class Forecast(Record, frozen=True, kw_only=True):
    """Encoded as it stands, this is the JSON of `whyscale what-if`."""

    schema: int = 1
    at: datetime | None
    """The time of the evidence."""
    modelled_as: str
    summary: str
    pods: int
    """Pods that would need a place, counting those that are pending now."""
    placed: int
    nodes: int
    loops: int
    """Loops of the autoscaler with a scale-up."""
    groups: tuple[Growth, ...] = ()
    """Those that would grow."""
    stuck: tuple[Workload, ...] = ()
    notes: tuple[str, ...] = ()
    """What the answer assumes."""


def what_if(frame: Frame, memory: Memory, options: Options, changes: Changes) -> Forecast:
    if not frame.cluster.nodes and not frame.cloud.auto_scaling_groups and not changes.groups:
        raise InputError("what-if needs the cluster's nodes and pods: give it a kube context, or a `whyscale capture`")
    now = set_scene(frame, memory, options)
    # What the autoscaler said of pods is no evidence about the changed cluster.
    impersonal = [said for said in now.witness.statements if said.pod is None]
    witness = replace(now.witness, statements=impersonal, fresh=[])
    forecast = _forecast(now, witness, replace(changes, version=None))
    version = parse_version(changes.version or "")
    if version is None:
        return forecast
    behaviour = behaviour_of(version)
    note = None if behaviour.version == version else f"{version} is not modelled, so this follows {behaviour.version}."
    flags = witness.flags.for_version(behaviour.version)
    moved = _forecast(
        now, replace(witness, version=version, behaviour=behaviour, version_note=note, flags=flags), changes
    )
    return structs.replace(moved, notes=(f"On {forecast.modelled_as}, as now: {forecast.summary}", *moved.notes))


def _forecast(now: Scene, witness: Witness, changes: Changes) -> Forecast:
    rollout = Rollout(now.cluster, changes)
    edited = scene_with(witness, replace(now.frame, cluster=rollout.cluster()), now.memory, now.options)
    scene = with_lasting_faults(replace(edited, world=regroup(edited.world, now.world, changes, rollout.daemons)), now)
    world = scene.world
    health = autoscaler_health(now.frame, now.witness)[1] or _halted(scene, changes)
    pods = [pod for pod in pending_pods(scene) if not pod.node_name] + start_daemons(world, rollout.daemons)
    lasting = stuck_though_they_fit(now, health, pods, changes)
    held = {f"{workload.namespace}/{name}" for workload in lasting for name in workload.pods}
    outcome, left = _place(scene, [pod for pod in pods if pod.key not in held], is_halted=health is not None)
    placed = len(pods) - len(held) - len(left)
    settled = replace(scene, world=world.with_groups(*outcome.world.groups.values()))
    # Pods that already wait on purpose are no concern of the change.
    stuck = tuple(
        workload
        for workload in (*review_pending(settled, health, left).workloads, *lasting)
        if workload.cause not in EXPECTED_WAITS or workload.since is None
    )
    growth = tuple(
        Growth(
            name=name, before=(group := world.groups[name]).size, added=added, after=group.size + added, max=group.max
        )
        for name, added in sorted(outcome.added.items())
    )
    return Forecast(
        at=now.frame.at,
        modelled_as=str(world.behaviour.version),
        summary=_summary(placed, growth, outcome.loops, stuck),
        pods=len(pods),
        placed=placed,
        nodes=outcome.nodes,
        loops=outcome.loops,
        groups=growth,
        stuck=stuck,
        notes=tuple(dict.fromkeys([*rollout.notes, *_assumptions(scene, growth, pods), *rerun_gaps(now)])),
    )


def _place(scene: Scene, pods: list[Pod], *, is_halted: bool) -> tuple[Outcome, list[Pod]]:
    """Changes the scene's snapshot, and returns the pods that are left."""
    world = scene.world
    rules = PodRules(scene.cluster, world.flags, world.behaviour)
    standings = {pod.key: standing(pod, rules, scene) for pod in pods}
    candidates = [pod for pod in pods if standings[pod.key] in (None, Cause.TOO_NEW)]
    samples = {pod.shape: pod for pod in candidates}
    batches = batches_of(candidates)
    doomed = [batch for batch in batches if _is_doomed(batch, samples[batch.shape], scene)]
    frozen = replace(world, groups={})
    outcome = settle(
        frozen if is_halted else world, [batch for batch in batches if batch not in doomed], scene.open_hosts
    )
    # These cause no useful scale-up, but take what room there is.
    guests = [pod for pod in pods if standings[pod.key] is Cause.LOW_PRIORITY]
    spare = [host for host in open_hosts(world) if scene.sees_all_pods or not host.is_real]
    unplaced: dict[Shape, int] = {}
    for batch in (*outcome.left, *settle(frozen, [*doomed, *batches_of(guests)], spare).left):
        unplaced[batch.shape] = unplaced.get(batch.shape, 0) + batch.pods
    tried = {pod.key for pod in (*candidates, *guests)}
    left = [pod for pod in pods if pod.key not in tried]
    for pod in reversed([*candidates, *guests]):
        if unplaced.get(pod.shape):
            unplaced[pod.shape] -= 1
            left.append(pod)
    return outcome, sorted(left, key=lambda pod: pod.name)


def _is_doomed(batch: Batch, pod: Pod, scene: Scene) -> bool:
    """Whether each group that would grow for the pod has real nodes that cannot hold it."""
    world = scene.world
    if not any(group.real for group in world.groups.values()):
        return False
    groups = [
        group
        for group in world.groups.values()
        if group.template and can_grow(group, world) and fitting_batches(group.template, [batch], world.snapshot)
    ]
    return bool(groups) and all(will_not_fit(Cohort(scene, [pod]), group) for group in groups)


def _halted(scene: Scene, changes: Changes) -> Verdict | None:
    states, flags = list(scene.world.readiness.values()), scene.world.flags
    unready, most = states.count(Readiness.UNREADY), flags.number("max-total-unready-percentage")
    if (
        not changes.lost_zones
        or unready <= flags.integer("ok-total-unready-count")
        or 100 * unready <= most * len(states)
    ):
        return None
    return Verdict(
        cause=Cause.CLUSTER_UNHEALTHY,
        certainty=Certainty.LIKELY,
        subject="cluster",
        summary=f"{unready} of {len(states)} nodes would be unready. That is over {most:g}%, so all "
        "scaling would halt.",
        fixes=(Fix(summary="Spread the nodes over more zones, or raise --max-total-unready-percentage."),),
    )


def _summary(placed: int, growth: Sequence[Growth], loops: int, stuck: Sequence[Workload]) -> str:
    waiting = sum(len(workload.pods) for workload in stuck)
    if not (placed or waiting):
        return "No pod would need a place."
    nodes = sum(group.added for group in growth)
    how = f"with {counted(nodes, 'new node')} in {counted(loops, 'loop')}" if nodes else "with no new node"
    found = f"{counted(placed, 'pod')} would get a place, {how}. " if placed or nodes else ""
    return found + (f"{counted(waiting, 'pod')} would stay stuck." if waiting else "Nothing would stay stuck.")


def _assumptions(scene: Scene, growth: Sequence[Growth], pods: list[Pod]) -> Iterator[str]:
    groups = [scene.world.groups[group.name] for group in growth]
    if scene.witness.version_note:
        yield scene.witness.version_note
    if unbounded := [group.name for group in groups if group.max is None]:
        yield f"No maximum is known for {listed(unbounded)}, so none was applied."
    if optimistic := [group.name for group in groups if group.template and group.template.origin == "cloud"]:
        yield (
            f"{listed(optimistic)} would start from a template with nothing reserved, so real nodes hold a little less."
        )
    if (
        groups
        and len(scene.world.groups) > 1
        and scene.world.flags.items("expander")[-1:] in (("random",), ("price",), ("grpc",))
    ):
        yield f"The {scene.world.flags.items('expander')[-1]} expander may choose other groups that fit."
    samples = {pod.shape: pod for pod in pods}.values()
    if unmodelled := sorted({name for pod in samples for name in Cohort(scene, [pod]).not_modelled}):
        yield f"Not modelled: {listed(unmodelled)}."
