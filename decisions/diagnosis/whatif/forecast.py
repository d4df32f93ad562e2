"""Runs the autoscaler's loop on the edited cluster until nothing changes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from msgspec import structs

from decisions.cluster.errors import InputError
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.candidates import PodRules, batches_of
from decisions.cluster_autoscaler.simulator.loop import LoopResult, open_nodes, run_loops
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.scale_up import can_grow, fitting_batches
from decisions.cluster_autoscaler.versions import behaviour_of, parse_version
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.causes.cluster_unhealthy import ClusterUnhealthy
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.context_builder import build_context, context_with
from decisions.diagnosis.detect.eligibility import ineligibility
from decisions.diagnosis.detect.health import autoscaler_fault
from decisions.diagnosis.detect.pending.oversized_template import will_not_fit
from decisions.diagnosis.detect.pending.pending_pods import pending_pods
from decisions.diagnosis.detect.pending.review import review_pending
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.gaps import rerun_gaps
from decisions.diagnosis.memory import Memory
from decisions.diagnosis.pod_group import PodGroup
from decisions.diagnosis.verdict import Record
from decisions.diagnosis.whatif.changes import Changes
from decisions.diagnosis.whatif.current_faults import stuck_though_they_fit, with_lasting_faults
from decisions.diagnosis.whatif.group_changes import change_groups, start_daemons
from decisions.diagnosis.whatif.rollout import Rollout
from decisions.diagnosis.words import counted, listed


class Growth(Record, frozen=True, kw_only=True):
    name: str
    display_name: str = ""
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
    """Pods that would need a node, counting those that are pending now."""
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
    if not frame.cluster.nodes and not frame.cloud.groups and not changes.groups:
        raise InputError("what-if needs the cluster's nodes and pods: give it a kube context, or a `whyscale capture`")
    now = build_context(frame, memory, options)
    # What the autoscaler said about pods is no evidence about the changed cluster.
    not_about_pods = [message for message in now.autoscaler.messages if message.pod is None]
    autoscaler = replace(now.autoscaler, messages=not_about_pods, fresh=[])
    forecast = _forecast(now, autoscaler, replace(changes, version=None))
    version = parse_version(changes.version or "")
    if version is None:
        return forecast
    behaviour = behaviour_of(version)
    note = None if behaviour.version == version else f"{version} is not modelled, so this follows {behaviour.version}."
    flags = autoscaler.flags.for_version(behaviour.version)
    moved = _forecast(
        now, replace(autoscaler, version=version, behaviour=behaviour, version_note=note, flags=flags), changes
    )
    return structs.replace(moved, notes=(f"On {forecast.modelled_as}, as now: {forecast.summary}", *moved.notes))


def _forecast(now: AnalysisContext, autoscaler: ObservedAutoscaler, changes: Changes) -> Forecast:
    rollout = Rollout(now.cluster, changes)
    edited = context_with(autoscaler, replace(now.frame, cluster=rollout.cluster()), now.memory, now.options)
    edited = replace(edited, lost_zones=changes.lost_zones)
    context = with_lasting_faults(
        replace(edited, simulation=change_groups(edited.simulation, now.simulation, changes, rollout.daemons)), now
    )
    simulation = context.simulation
    health = autoscaler_fault(now) or _halted(context, changes)
    pods = [pod for pod in pending_pods(context) if not pod.node_name] + start_daemons(simulation, rollout.daemons)
    still_stuck = stuck_though_they_fit(now, health, pods, changes)
    held = {f"{workload.namespace}/{name}" for workload in still_stuck for name in workload.pods}
    outcome, left = _place(context, [pod for pod in pods if pod.key not in held], is_halted=health is not None)
    placed = len(pods) - len(held) - len(left)
    settled = replace(context, simulation=simulation.with_groups(*outcome.simulation.groups.values()))
    # Pods that already wait on purpose are not affected by the change.
    stuck = tuple(
        workload
        for workload in (*review_pending(settled, health, left).workloads, *still_stuck)
        if workload.cause not in EXPECTED_WAITS or workload.since is None
    )
    growth = tuple(
        Growth(
            name=name,
            display_name=context.wording.name(name),
            before=(group := simulation.groups[name]).size,
            added=added,
            after=group.size + added,
            max=group.max,
        )
        for name, added in sorted(outcome.added.items())
    )
    return Forecast(
        at=now.frame.at,
        modelled_as=str(simulation.behaviour.version),
        summary=_summary(placed, growth, outcome.loops, stuck),
        pods=len(pods),
        placed=placed,
        nodes=outcome.nodes,
        loops=outcome.loops,
        groups=growth,
        stuck=stuck,
        notes=tuple(
            dict.fromkeys(
                [
                    *rollout.notes,
                    *_assumptions(context, growth, pods),
                    *(gap.detail().sentence for gap in rerun_gaps(now)),
                ]
            )
        ),
    )


def _place(context: AnalysisContext, pods: list[Pod], *, is_halted: bool) -> tuple[LoopResult, list[Pod]]:
    """Places the pods in the context's snapshot, and returns the pods that are left."""
    simulation = context.simulation
    rules = PodRules(context.cluster, simulation.flags, simulation.behaviour)
    reasons = {pod.key: ineligibility(pod, rules, context) for pod in pods}
    candidates = [pod for pod in pods if reasons[pod.key] in (None, Cause.TOO_NEW)]
    samples = {pod.pod_template: pod for pod in candidates}
    batches = batches_of(candidates)
    never_fit = [batch for batch in batches if _fits_no_real_node(batch, samples[batch.pod_template], context)]
    without_groups = replace(simulation, groups={})
    outcome = run_loops(
        without_groups if is_halted else simulation,
        [batch for batch in batches if batch not in never_fit],
        context.open_nodes,
    )
    # These cause no useful scale-up, but take what room there is.
    expendable = [pod for pod in pods if reasons[pod.key] is Cause.LOW_PRIORITY]
    spare = [node_info for node_info in open_nodes(simulation) if context.sees_all_pods or not node_info.is_real]
    unplaced: dict[PodTemplate, int] = {}
    for batch in (*outcome.left, *run_loops(without_groups, [*never_fit, *batches_of(expendable)], spare).left):
        unplaced[batch.pod_template] = unplaced.get(batch.pod_template, 0) + batch.pods
    tried = {pod.key for pod in (*candidates, *expendable)}
    left = [pod for pod in pods if pod.key not in tried]
    for pod in reversed([*candidates, *expendable]):
        if unplaced.get(pod.pod_template):
            unplaced[pod.pod_template] -= 1
            left.append(pod)
    return outcome, sorted(left, key=lambda pod: pod.name)


def _fits_no_real_node(batch: Batch, pod: Pod, context: AnalysisContext) -> bool:
    """Whether each group that would grow for the pod has real nodes that cannot hold it."""
    simulation = context.simulation
    if not any(group.real for group in simulation.groups.values()):
        return False
    groups = [
        group
        for group in simulation.groups.values()
        if group.template
        and can_grow(group, simulation)
        and fitting_batches(group.template, [batch], simulation.snapshot)
    ]
    return bool(groups) and all(will_not_fit(PodGroup.of(context, [pod]), group) for group in groups)


def _halted(context: AnalysisContext, changes: Changes) -> Detection | None:
    states, flags = list(context.simulation.readiness.values()), context.simulation.flags
    unready, most = states.count(Readiness.UNREADY), flags.number("max-total-unready-percentage")
    if (
        not changes.lost_zones
        or unready <= flags.integer("ok-total-unready-count")
        or 100 * unready <= most * len(states)
    ):
        return None
    return ClusterUnhealthy(unready=unready, registered=len(states), after_zone_loss=True)


def _summary(placed: int, growth: Sequence[Growth], loops: int, stuck: Sequence[Workload]) -> str:
    waiting = sum(len(workload.pods) for workload in stuck)
    if not (placed or waiting):
        return "No pod would need a node."
    nodes = sum(group.added for group in growth)
    how = f"with {counted(nodes, 'new node')} in {counted(loops, 'loop')}" if nodes else "with no new node"
    found = f"{counted(placed, 'pod')} would be scheduled, {how}. " if placed or nodes else ""
    return found + (f"{counted(waiting, 'pod')} would stay stuck." if waiting else "Nothing would stay stuck.")


def _assumptions(context: AnalysisContext, growth: Sequence[Growth], pods: list[Pod]) -> Iterator[str]:
    groups = [context.simulation.groups[group.name] for group in growth]
    if context.autoscaler.version_note:
        yield context.autoscaler.version_note
    if unbounded := [group.name for group in groups if group.max is None]:
        yield f"No maximum is known for {listed(unbounded)}, so none was applied."
    if from_zero := [group.name for group in groups if group.template and group.template.origin == "cloud"]:
        yield (f"{listed(from_zero)} would start from a template with nothing reserved, so real nodes have less room.")
    if (
        groups
        and len(context.simulation.groups) > 1
        and context.simulation.flags.items("expander")[-1:] in (("random",), ("price",), ("grpc",))
    ):
        yield f"The {context.simulation.flags.items('expander')[-1]} expander may choose other groups that fit."
    samples = {pod.pod_template: pod for pod in pods}.values()
    if unmodelled := sorted({name for pod in samples for name in PodGroup.of(context, [pod]).not_modelled}):
        yield f"Not modelled: {listed(unmodelled)}."
