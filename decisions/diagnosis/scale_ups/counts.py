"""The re-run and the need of one scale-up, worked out in the rewound cluster."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.loop import open_nodes, place_pods
from decisions.cluster_autoscaler.simulator.needed import Placement, needed, same_size
from decisions.cluster_autoscaler.simulator.scale_up import ScaleUpPlan, decide, failures_on
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.memory.scaling_history import TrackedScaleUp
from decisions.diagnosis.scale_ups.choice import PlanMessages, with_choice
from decisions.diagnosis.scale_ups.matching import PodName
from decisions.diagnosis.scale_ups.rewind import Rewinder, RewoundCluster
from decisions.diagnosis.scale_ups.rules import placement_rule
from decisions.scheduler.fit import fit_of
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.room_index import RoomIndex

_POD_INJECTION_FLAGS = (
    "enable-proactive-scaleup",
    "capacity-buffer-pod-injection-enabled",
    "enable-provisioning-requests",
)
_MOST_MISSING = 0.25
_MOST_WORKLOADS = 20
_EVENTS_ENDED = timedelta(seconds=5)


class ScaleUpPods(NamedTuple):
    named: list[Pod]
    """Those with the scale-up's event."""
    waiting: list[Pod]
    """All that had no node, the named ones included."""


def recover_pods(rewinder: Rewinder, scale_up: TrackedScaleUp, names: Collection[PodName]) -> ScaleUpPods | None:
    """The scale-up's pods. None when too many have been deleted. If only a few have, their replicas replace them."""
    named = rewinder.named(names, scale_up.at)
    missing = set(names) - {(pod.namespace, pod.name) for pod in named}
    replicas = {(pod.namespace, pod.name.rpartition("-")[0]): pod for pod in named}
    for namespace, name in sorted(missing):
        replica = replicas.get((namespace, name.rpartition("-")[0]))
        if replica is None or len(missing) > _MOST_MISSING * len(names):
            return None
        named.append(Pod(name, replica.pod_template, created=replica.created))
    return ScaleUpPods(named, rewinder.waiting(scale_up.at, named))


def count(
    context: AnalysisContext,
    rewinder: Rewinder,
    scale_up: TrackedScaleUp,
    scale_ups: Sequence[TrackedScaleUp],
    pods: ScaleUpPods,
    logged: PlanMessages,
) -> TrackedScaleUp:
    """The scale-up with what could be counted, and the options that the re-run finds."""
    with rewinder.at(scale_up, scale_ups, pods.named) as past:
        served = _served(past.simulation, scale_up, pods)
        samples = {pod.pod_template: pod for pod in served}.values()
        if not served or not all(map(rewinder.is_modelled, samples)):
            return scale_up
        node_infos = _open_nodes(past, served)
        rerun_among = partial(_rerun, context, past.simulation, scale_up, pods, node_infos, logged.winner)
        # Without events, or when the autoscaler injects fake pods, only a re-run that comes close shows
        # that these are the pods. A logged winner's plan needs no other group's estimate.
        are_pods_known = pods.named and not any(map(context.simulation.flags.enabled, _POD_INJECTION_FLAGS))
        if not are_pods_known and logged.winner and not _comes_close(rerun_among([logged.winner]), scale_up):
            return scale_up
        decision = rerun_among(None)
        if not are_pods_known and not _comes_close(decision, scale_up):
            return scale_up
        placement = _needed(past.simulation, scale_up, served, pods.waiting, node_infos)
        report = replace(
            scale_up.report,
            rerun=sum(decision.plan.values()) if decision else None,
            needed=placement.nodes if placement else None,
            pods=len(served),
            workloads=workloads_of(context, pods.named or served),
        )
        is_off = placement is not None and abs(placement.nodes - report.requested) > 1
        has_fix = any(other.rule and other.rule.relaxed for other in scale_ups if other.report.burst == report.burst)
        return replace(
            scale_up,
            report=with_choice(report, decision, past.simulation, logged) if decision else report,
            unplaced=placement.unplaced if placement else 0,
            rule=placement_rule(context, past.simulation, served, node_infos, with_fix=not has_fix) if is_off else None,
        )


def _comes_close(decision: ScaleUpPlan | None, scale_up: TrackedScaleUp) -> bool:
    nodes = sum(decision.plan.values()) if decision else 0
    return nodes > 0 and 1 / 1.5 <= scale_up.report.requested / nodes <= 1.5


def count_together(
    rewinder: Rewinder, burst: Sequence[TrackedScaleUp], scale_ups: Sequence[TrackedScaleUp], each: list[ScaleUpPods]
) -> int | None:
    """The nodes needed for all the pods of a burst, had they all been there when it began."""
    named = {pod.key: pod for pods in each for pod in pods.named}
    waiting = {pod.key: pod for pods in each for pod in pods.waiting}
    pods = ScaleUpPods(list(named.values()), list(waiting.values()))
    with rewinder.at(burst[0], scale_ups, pods.named) as past:
        served = _served(past.simulation, burst[0], pods)
        placement = (
            _needed(past.simulation, burst[0], served, pods.waiting, _open_nodes(past, served)) if served else None
        )
    return placement.nodes if placement else None


def workload_name(context: AnalysisContext, pod: Pod) -> str:
    return f"{pod.namespace}/{context.cluster.workload_of(pod.pod_template, pod.name)[1]}"


def workloads_of(context: AnalysisContext, pods: Sequence[Pod]) -> tuple[str, ...]:
    """The workloads of these pods, the largest first."""
    counts = Counter(workload_name(context, pod) for pod in pods)
    return tuple(sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_WORKLOADS])


def _served(simulation: SimulatedCluster, scale_up: TrackedScaleUp, pods: ScaleUpPods) -> list[Pod]:
    """The waiting pods that the plan's groups could take. An event shows only those that the estimator placed."""
    pod_templates = {pod.pod_template for pod in pods.named}
    others = dict.fromkeys(pod.pod_template for pod in pods.waiting if pod.pod_template not in pod_templates)
    for name in scale_up.report.plan if others else ():
        if (group := simulation.groups.get(name)) and group.template:
            pod_templates.update(
                pod_template
                for pod_template, why in failures_on(group.template, others, simulation.snapshot).items()
                if not why
            )
    return [pod for pod in pods.waiting if pod.pod_template in pod_templates]


def _open_nodes(past: RewoundCluster, served: Sequence[Pod]) -> list[NodeInfo]:
    """An old node with room for a pod that was unschedulable has gained that room since, and is left out."""
    created_at = min(filter(None, (pod.created for pod in served)), default=None)
    real = [node_info for node_info in open_nodes(past.simulation) if node_info.is_real]
    fresh = {
        node_info for node_info in real if created_at and (past.arrivals[node_info.name] or created_at) > created_at
    }
    fits = [
        fit_of(pod_template, past.simulation.snapshot)
        for pod_template in dict.fromkeys(pod.pod_template for pod in served)
    ]
    fits.sort(key=lambda fit: (fit.pod_info.cpu, fit.pod_info.memory))
    blocked: set[NodeInfo] = set()
    least_memory = None
    for fit in fits:
        # A node with room for a pod has room for any that is no larger.
        if fit.has_passing_rules and (least_memory is None or fit.pod_info.memory < least_memory):
            least_memory = fit.pod_info.memory
            blocked.update(fit.roomy(real))
    hosts = RoomIndex([node_info for node_info in real if node_info in blocked])
    for fit in fits:
        if not blocked:
            break
        for node_info in fit.passing(hosts.roomy(fit)):
            hosts.drop(node_info)
            blocked.remove(node_info)
    usable = fresh | blocked
    return [*(node_info for node_info in real if node_info in usable), *past.upcoming]


def _rerun(
    context: AnalysisContext,
    simulation: SimulatedCluster,
    scale_up: TrackedScaleUp,
    pods: ScaleUpPods,
    node_infos: list[NodeInfo],
    winner: str | None,
    among: Collection[str] | None,
) -> ScaleUpPlan | None:
    named = Counter(pod.pod_template for pod in pods.named)
    with simulation.snapshot.fork():
        left, hosts = [], RoomIndex(node_infos)
        for batch in batches_of(pods.waiting):
            placed = place_pods(simulation.snapshot, batch.pod_template, batch.pods - named[batch.pod_template], hosts)
            if batch.pods > len(placed):
                left.append(batch._replace(pods=batch.pods - len(placed)))
        decision = _decide(simulation, left, scale_up, winner, among)
        # Pods that the scheduler had not yet turned down when the loop began have no event, and did not count.
        saw_fewer = decision is not None and 0 < len(pods.named) < decision.chosen.estimate.pods
        is_whole = context.autoscaler.now is None or context.autoscaler.now - scale_up.heard_until > _EVENTS_ENDED
        if decision and saw_fewer and is_whole and sum(decision.plan.values()) > scale_up.report.requested:
            decision = _decide(simulation, batches_of(pods.named), scale_up, winner, among)
    return decision


def _decide(
    simulation: SimulatedCluster,
    batches: list[Batch],
    scale_up: TrackedScaleUp,
    winner: str | None,
    among: Collection[str] | None,
) -> ScaleUpPlan | None:
    """Re-runs the decision with the real winner. Without the log, that is the group whose estimate is closest."""
    plan = scale_up.report.plan
    decision = decide(simulation, batches, winner or next(iter(plan)), among)
    if decision is None or winner:
        return decision if decision and decision.chosen.group.name == winner else None
    tied = {option.group.name for option in decision.choice.tied}
    closest = min(
        (option for option in decision.options if option.group.name in plan),
        key=lambda option: (abs(option.estimate.nodes - scale_up.report.requested), option.group.name not in tied),
        default=None,
    )
    if closest is None:
        # Balancing can give the whole of one group's estimate to its smaller siblings.
        return decision if not plan.keys().isdisjoint(decision.plan) else None
    return decision if closest is decision.chosen else decide(simulation, batches, closest.group.name)


def _needed(
    simulation: SimulatedCluster,
    scale_up: TrackedScaleUp,
    served: list[Pod],
    waiting: list[Pod],
    node_infos: list[NodeInfo],
) -> Placement | None:
    pod_templates = {pod.pod_template for pod in served}
    with simulation.snapshot.fork():
        hosts = RoomIndex(node_infos)
        for batch in batches_of(pod for pod in waiting if pod.pod_template not in pod_templates) if node_infos else ():
            place_pods(simulation.snapshot, batch.pod_template, batch.pods, hosts)
        placement = needed(simulation.snapshot, _templates(simulation, scale_up), batches_of(served), node_infos)
    # With no new node of use to them, the pods have no need that can be counted.
    return None if placement.unplaced and not placement.nodes else placement


def _templates(simulation: SimulatedCluster, scale_up: TrackedScaleUp) -> list[NodeTemplate]:
    """Real nodes of the plan's groups and then of the same size, in each zone that a group reaches."""
    groups = sorted(simulation.groups.values(), key=lambda group: group.name not in scale_up.report.plan)
    known = [(group, group.real or group.template) for group in groups if group.managed is not False]
    planned = [template for group, template in known if template and group.name in scale_up.report.plan]
    return [
        moved
        for group, template in known
        if template and any(same_size(template, other) for other in planned)
        for moved in ([template.in_zone(zone) for zone in group.zones] if len(group.zones) > 1 else [template])
    ]
