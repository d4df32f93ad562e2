"""Runs one loop of the autoscaler over the pending pods, and gives each a verdict."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from decisions.cluster.pods import Pod, Shape
from decisions.cluster_autoscaler.simulator.candidates import PodRules, batches_of
from decisions.cluster_autoscaler.simulator.loop import absorb
from decisions.cluster_autoscaler.simulator.scale_up import failures_on, option_for
from decisions.diagnosis.analysis import Estimate, Workload
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause
from decisions.diagnosis.context import Scene
from decisions.diagnosis.detect.pending import eligibility
from decisions.diagnosis.detect.pending.budget import Effort
from decisions.diagnosis.detect.pending.limits import blocked_by
from decisions.diagnosis.detect.pending.pod_group import Cohort, Grid
from decisions.diagnosis.detect.pending.pod_messages import word_on
from decisions.diagnosis.detect.pending.report import merge_arrivals, present
from decisions.diagnosis.detect.pending.sections import judge
from decisions.diagnosis.detect.pending.state_timers import Doubts
from decisions.diagnosis.detect.pending.transient import room_of_ending_pods
from decisions.diagnosis.detect.pending.upcoming import is_settled
from decisions.diagnosis.verdict import Verdict
from decisions.scheduler.node_info import Host


@dataclass(frozen=True)
class PendingReview:
    workloads: tuple[Workload, ...]
    """What needs a person comes first."""
    estimates: dict[str, Estimate]
    fitting_pods: dict[str, int]
    blocked: dict[str, Cause | None]
    doubts: dict[str, datetime]


def review_pending(scene: Scene, health: Verdict | None, pods: Sequence[Pod] | None = None) -> PendingReview:
    """Of `pods`, or of all that are pending."""
    world = scene.world
    rules = PodRules(scene.cluster, world.flags, world.behaviour)
    blocked = {name: blocked_by(group, scene) for name, group in world.groups.items()}
    by_standing: defaultdict[Cause | None, list[Pod]] = defaultdict(list)
    for pod in pending_pods(scene) if pods is None else pods:
        by_standing[eligibility.standing(pod, rules, scene)].append(pod)
    candidates = by_standing.pop(None, [])
    doubts, effort = Doubts(scene), Effort()
    workloads: list[Workload] = []

    def add(cohorts: Sequence[Cohort]) -> None:
        rivals = [cohort for cohort in cohorts if all(blocked[group.name] for group in cohort.fitting)]
        for cohort in sorted(cohorts, key=lambda cohort: -len(cohort.pods)):
            cohort.blocked, cohort.effort = blocked, effort
            doubts.notice(cohort)
            workloads.append(present(cohort, *judge(cohort, health, rivals, doubts), blocked))

    with world.snapshot.fork():
        hosts = _absorb(scene, candidates)
        left = [pod for pod in candidates if pod.key not in hosts]
        grids = _grids(scene, left)
        estimates, fitting_pods = _estimates(scene, left, grids)
        vacancies = room_of_ending_pods(scene, left)
        waiting = _cohorts(scene, left, grids)
        for cohort in waiting:
            if all(pod.key in vacancies for pod in cohort.pods):
                cohort.vacancy = vacancies[cohort.pods[0].key]
        add(waiting)
    # These are judged without themselves in place, or their own rules would count against them.
    placed = [pod for pod in candidates if pod.key in hosts]
    arriving = _cohorts(scene, placed, _grids(scene, placed), lambda pod: _destination(hosts[pod.key], scene))
    for cohort in arriving:
        cohort.host = hosts[cohort.pods[0].key]
    add(arriving)
    for cause, aside in by_standing.items():
        grids = _grids(scene, [pod for pod in aside if not (pod.node_name or pod.shape.is_daemon)])
        for cohort in _cohorts(scene, aside, grids, lambda pod: eligibility.why_not_unschedulable(pod)[0]):
            cohort.blocked, cohort.effort = blocked, effort
            verdict = eligibility.VERDICTS[cause or Cause.UNKNOWN](cohort, rules)
            workloads.append(present(cohort, verdict, None, blocked))
    workloads = merge_arrivals(workloads)
    workloads.sort(key=lambda entry: (entry.cause in EXPECTED_WAITS, -len(entry.pods), entry.namespace, entry.name))
    return PendingReview(tuple(workloads), estimates, fitting_pods, blocked, doubts.remembered)


def pending_pods(scene: Scene) -> list[Pod]:
    pods = (pod for pod in scene.cluster.pods.values() if pod.phase == "Pending" or not (pod.node_name or pod.phase))
    return sorted((pod for pod in pods if eligibility.is_worth_reporting(pod, scene)), key=lambda pod: pod.name)


def _absorb(scene: Scene, candidates: list[Pod]) -> dict[str, Host]:
    """Gives out the room on real and upcoming nodes, and returns each placed pod's host."""
    by_shape = _grouped(candidates, lambda pod: pod.shape)
    unsettled: list[Host] | None = None
    placed: dict[str, Host] = {}
    for pods in sorted(by_shape, key=lambda pods: -(pods[0].shape.spec.priority or 0)):
        hosts = scene.open_hosts
        # Where the scheduler and the autoscaler both see no room, room that only we see is our mistake.
        if word_on(pods, scene).sees_no_room:
            hosts = unsettled = unsettled or [host for host in hosts if not is_settled(host, scene)]
        taken = absorb(scene.world.snapshot, pods[0].shape, len(pods), hosts)
        placed.update(zip((pod.key for pod in pods), taken, strict=False))
    return placed


def _grids(scene: Scene, pods: Iterable[Pod]) -> dict[Shape, Grid]:
    shapes = list(dict.fromkeys(pod.shape for pod in pods))
    snapshot = scene.world.snapshot
    for shape in shapes:
        snapshot.demand(shape)
    by_group = {
        name: failures_on(group.template, shapes, snapshot)
        for name, group in scene.world.groups.items()
        if group.template and shapes
    }
    return {shape: {name: failures[shape] for name, failures in by_group.items()} for shape in shapes}


def _estimates(scene: Scene, pods: list[Pod], grids: dict[Shape, Grid]) -> tuple[dict[str, Estimate], dict[str, int]]:
    batches = batches_of(pods)
    estimates, fitting_pods = {}, {}
    for name, group in scene.world.groups.items():
        if group.template:
            fitting = tuple(batch for batch in batches if not grids[batch.shape][name])
            found = option_for(group, group.template, fitting, scene.world).estimate
            estimates[name] = Estimate(nodes=found.nodes, pods=found.pods)
            fitting_pods[name] = sum(batch.pods for batch in fitting)
    return estimates, fitting_pods


def _cohorts(
    scene: Scene, pods: list[Pod], grids: dict[Shape, Grid], also: Callable[[Pod], Hashable] = lambda _: None
) -> list[Cohort]:
    positions: dict[Shape, int] = {}
    numbers: dict[Hashable, int] = {}
    for shape in {pod.shape for pod in pods}:
        # The names of claims and the node of a DaemonSet's pod differ from pod to pod; how they fail is what counts.
        failing = tuple((name, f.broken_rule) for name, failures in grids.get(shape, {}).items() for f in failures)
        requests = tuple(scene.world.snapshot.demand(shape).requests.items())
        positions[shape] = numbers.setdefault(
            (shape.namespace, shape.owner, tuple(shape.labels.items()), requests, failing), len(numbers)
        )
    groups = _grouped(pods, lambda pod: (positions[pod.shape], pod.name if _is_bare(pod) else None, also(pod)))
    return [Cohort(scene, members, grids.get(members[0].shape, {})) for members in groups]


def _is_bare(pod: Pod) -> bool:
    return pod.shape.owner is None or pod.shape.owner.kind == "Node"


def _destination(host: Host, scene: Scene) -> Hashable:
    if host.is_real:
        return "settled" if is_settled(host, scene) else "new"
    return host.group


def _grouped(pods: Iterable[Pod], key: Callable[[Pod], Hashable]) -> list[list[Pod]]:
    groups: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        groups.setdefault(key(pod), []).append(pod)
    return list(groups.values())
