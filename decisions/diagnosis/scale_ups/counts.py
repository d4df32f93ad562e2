"""The re-run and the need of one scale-up, worked out in the rewound cluster."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.cluster import World
from decisions.cluster_autoscaler.simulator.loop import absorb, open_hosts
from decisions.cluster_autoscaler.simulator.needed import Placement, needed, same_size
from decisions.cluster_autoscaler.simulator.scale_up import Decision, decide, failures_on
from decisions.cluster_autoscaler.simulator.template import Template
from decisions.diagnosis.context import Scene
from decisions.diagnosis.detect.pending.pod_group import Cohort
from decisions.diagnosis.detect.simulated.labels import in_zone
from decisions.diagnosis.scale_ups.choice import Told, with_choice
from decisions.diagnosis.scale_ups.history import Step
from decisions.diagnosis.scale_ups.matching import PodName
from decisions.diagnosis.scale_ups.rewind import Past, Rewinder, arrival
from decisions.diagnosis.scale_ups.rules import awkward_rule
from decisions.scheduler.fit import fit_of
from decisions.scheduler.node_info import Host

_INVENT_PODS = ("enable-proactive-scaleup", "capacity-buffer-pod-injection-enabled", "enable-provisioning-requests")
_MOST_MISSING = 0.25
_MOST_WORKLOADS = 20
_TRAIL_ENDED = timedelta(seconds=5)


class Pods(NamedTuple):
    named: list[Pod]
    """Those with the scale-up's event."""
    waiting: list[Pod]
    """All that had no node, the named ones included."""


def recover(rewinder: Rewinder, step: Step, names: Collection[PodName]) -> Pods | None:
    """None when too many have been deleted. A few that have are stood in for by their replicas."""
    named = rewinder.named(names, step.at)
    missing = set(names) - {(pod.namespace, pod.name) for pod in named}
    replicas = {(pod.namespace, pod.name.rpartition("-")[0]): pod for pod in named}
    for namespace, name in sorted(missing):
        replica = replicas.get((namespace, name.rpartition("-")[0]))
        if replica is None or len(missing) > _MOST_MISSING * len(names):
            return None
        named.append(Pod(name, replica.shape, created=replica.created))
    return Pods(named, rewinder.waiting(step.at, named))


def count(scene: Scene, rewinder: Rewinder, step: Step, steps: Sequence[Step], pods: Pods, told: Told) -> Step:
    """The step with what could be counted, and the options that the re-run finds."""
    with rewinder.at(step, steps, pods.named) as past:
        served = _served(past.world, step, pods)
        samples = {pod.shape: pod for pod in served}.values()
        if not served or any(Cohort(scene, [pod]).not_modelled for pod in samples):
            return step
        hosts = _open_hosts(past, served)
        decision = _rerun(scene, past.world, step, pods, hosts, told.winner)
        rerun = sum(decision.plan.values()) if decision else None
        # Without events, or where it also counts pods of its own invention, only a re-run that comes close shows
        # that these are the pods.
        is_vouched = pods.named and not any(map(scene.world.flags.enabled, _INVENT_PODS))
        if not is_vouched and not (rerun and 1 / 1.5 <= step.report.requested / rerun <= 1.5):
            return step
        placement = _needed(past.world, step, served, pods.waiting, hosts)
        report = replace(
            step.report,
            rerun=rerun,
            needed=placement.nodes if placement else None,
            pods=len(served),
            workloads=workloads_of(scene, pods.named or served),
        )
        is_off = placement is not None and abs(placement.nodes - report.requested) > 1
        has_fix = any(other.rule and other.rule.relaxed for other in steps if other.report.burst == report.burst)
        return replace(
            step,
            report=with_choice(report, decision, past.world, told) if decision else report,
            unplaced=placement.unplaced if placement else 0,
            rule=awkward_rule(scene, past.world, served, hosts, with_fix=not has_fix) if is_off else None,
        )


def count_together(rewinder: Rewinder, burst: Sequence[Step], steps: Sequence[Step], each: list[Pods]) -> int | None:
    """The nodes needed for all the pods of a burst, had they all been there when it began."""
    pods = Pods(*(list({pod.key: pod for pods in each for pod in pods[part]}.values()) for part in (0, 1)))
    with rewinder.at(burst[0], steps, pods.named) as past:
        served = _served(past.world, burst[0], pods)
        placement = _needed(past.world, burst[0], served, pods.waiting, _open_hosts(past, served)) if served else None
    return placement.nodes if placement else None


def workloads_of(scene: Scene, pods: Sequence[Pod]) -> tuple[str, ...]:
    """Those with the most pods first."""
    counts = Counter(f"{pod.namespace}/{scene.cluster.workload_of(pod.shape, pod.name)[1]}" for pod in pods)
    return tuple(sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_WORKLOADS])


def _served(world: World, step: Step, pods: Pods) -> list[Pod]:
    """The waiting pods that the plan's groups could take. An event shows only those that the estimator placed."""
    shapes = {pod.shape for pod in pods.named}
    others = dict.fromkeys(pod.shape for pod in pods.waiting if pod.shape not in shapes)
    for name in step.report.plan if others else ():
        if (group := world.groups.get(name)) and group.template:
            shapes.update(
                shape for shape, why in failures_on(group.template, others, world.snapshot).items() if not why
            )
    return [pod for pod in pods.waiting if pod.shape in shapes]


def _open_hosts(past: Past, served: Sequence[Pod]) -> list[Host]:
    """An old node with room for a pod that was unschedulable has gained that room since, and is left out."""
    born = min(filter(None, (pod.created for pod in served)), default=None)
    real = [host for host in open_hosts(past.world) if host.is_real]
    fresh = {host for host in real if born and (arrival(host.node) or born) > born}
    fits = [fit_of(shape, past.world.snapshot) for shape in dict.fromkeys(pod.shape for pod in served)]
    barred = {host for fit in fits if fit.has_passing_rules for host in fit.roomy(real)}
    usable = fresh | {host for host in barred if not any(fit.passes(host) for fit in fits)}
    return [*(host for host in real if host in usable), *past.upcoming]


def _rerun(
    scene: Scene, world: World, step: Step, pods: Pods, hosts: list[Host], winner: str | None
) -> Decision | None:
    named = Counter(pod.shape for pod in pods.named)
    with world.snapshot.fork():
        left = []
        for batch in batches_of(pods.waiting):
            placed = absorb(world.snapshot, batch.shape, batch.pods - named[batch.shape], hosts)
            if batch.pods > len(placed):
                left.append(batch._replace(pods=batch.pods - len(placed)))
        decision = _decide(world, left, step, winner)
        # Pods that the scheduler had not yet turned down when the loop began have no event, and did not count.
        saw_fewer = decision is not None and 0 < len(pods.named) < decision.chosen.estimate.pods
        is_whole = scene.witness.now is None or scene.witness.now - step.heard_until > _TRAIL_ENDED
        if decision and saw_fewer and is_whole and sum(decision.plan.values()) > step.report.requested:
            decision = _decide(world, batches_of(pods.named), step, winner)
    return decision


def _decide(world: World, batches: list[Batch], step: Step, winner: str | None) -> Decision | None:
    """With the real winner. When only events tell of the plan, that is the group whose estimate best explains it."""
    plan = step.report.plan
    decision = decide(world, batches, winner or next(iter(plan)))
    if decision is None or winner:
        return decision if decision and decision.chosen.group.name == winner else None
    tied = {option.group.name for option in decision.choice.tied}
    likeliest = min(
        (option for option in decision.options if option.group.name in plan),
        key=lambda option: (abs(option.estimate.nodes - step.report.requested), option.group.name not in tied),
        default=None,
    )
    if likeliest is None:
        # Balancing can give the whole of one group's estimate to its smaller siblings.
        return decision if not plan.keys().isdisjoint(decision.plan) else None
    return decision if likeliest is decision.chosen else decide(world, batches, likeliest.group.name)


def _needed(world: World, step: Step, served: list[Pod], waiting: list[Pod], hosts: list[Host]) -> Placement | None:
    shapes = {pod.shape for pod in served}
    with world.snapshot.fork():
        for batch in batches_of(pod for pod in waiting if pod.shape not in shapes) if hosts else ():
            absorb(world.snapshot, batch.shape, batch.pods, hosts)
        placement = needed(world.snapshot, _templates(world, step), batches_of(served), hosts)
    # With no new node of use to them, the pods have no need that can be counted.
    return None if placement.unplaced and not placement.nodes else placement


def _templates(world: World, step: Step) -> list[Template]:
    """Real nodes of the plan's groups and then of the same size, in each zone that a group reaches."""
    groups = sorted(world.groups.values(), key=lambda group: group.name not in step.report.plan)
    known = [(group, group.real or group.template) for group in groups if group.managed is not False]
    planned = [template for group, template in known if template and group.name in step.report.plan]
    return [
        moved
        for group, template in known
        if template and any(same_size(template, other) for other in planned)
        for moved in ([in_zone(template, zone) for zone in group.zones] if len(group.zones) > 1 else [template])
    ]
