"""Runs one loop of the autoscaler over the pending pods, and gives each a verdict."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from decisions.cluster.grouping import grouped
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.simulator.candidates import PodRules, batches_of
from decisions.cluster_autoscaler.simulator.loop import place_pods
from decisions.cluster_autoscaler.simulator.scale_up import GroupOptions
from decisions.diagnosis.analysis import Estimate
from decisions.diagnosis.causes.low_priority import LowPriority
from decisions.diagnosis.causes.not_unschedulable import Blocker
from decisions.diagnosis.causes.scale_up_in_progress import ScaleUpInProgress
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.budget import SimulationBudget
from decisions.diagnosis.context.pod_group import Grid, PodGroup
from decisions.diagnosis.context.pod_messages import messages_about
from decisions.diagnosis.detect.cluster_autoscaler.inferred.workloads import judge_unlisted, unlisted_groups
from decisions.diagnosis.detect.cluster_autoscaler.pending.classify import judge
from decisions.diagnosis.detect.cluster_autoscaler.pending.limits import blocked_by
from decisions.diagnosis.detect.cluster_autoscaler.pending.state_timers import StateTimers
from decisions.diagnosis.detect.cluster_autoscaler.pending.transient import room_of_ending_pods
from decisions.diagnosis.detect.cluster_autoscaler.pending.upcoming import is_settled
from decisions.diagnosis.detect.cluster_autoscaler.pending.verify import nodes_taken
from decisions.diagnosis.detect.cluster_autoscaler.simulated.real_nodes import on_real_nodes
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import Trial
from decisions.diagnosis.detect.eligibility import blocker_of, ineligibility, ineligible
from decisions.diagnosis.detect.pending_pods import identity_of, pending_pods
from decisions.diagnosis.detect.unlisted_pods import MOST_WORKLOADS
from decisions.diagnosis.detection import Detection
from decisions.scheduler.node_info import NodeInfo

_Arrival = tuple[PodGroup, ScaleUpInProgress, str | None]


class JudgedPods(NamedTuple):
    pod_group: PodGroup
    found: Detection
    nearest: str | None = None
    """The group that is nearest to taking them."""
    is_listed: bool = True
    """False for pods that are known only from messages and pasted rows."""


class PendingReview(Struct, frozen=True):
    judged: Sequence[JudgedPods]
    estimates: dict[str, Estimate]
    fitting_pods: dict[str, int]
    """By group: the pods that wait for its upcoming nodes, and those with no node in sight that fit its template."""
    blocked: dict[str, Cause | None]
    timers: dict[str, datetime]
    unlisted: Sequence[PodGroup]
    """The pods that are known only from messages and pasted rows."""
    unnamed: Sequence[Detection]
    """Causes for pods that the text does not name. Their subject may be empty."""
    lasting: Sequence[Detection]
    """Findings that outlast the pods that showed them."""


def review_pending(
    context: AnalysisContext,
    health: Detection | None,
    pods: Sequence[Pod] | None,
    on_judged: Callable[[JudgedPods], object],
) -> PendingReview:
    """Of `pods`, or of all that are pending.

    `on_judged` is called while the simulated cluster is as the detectors saw it, which a Detection's `rerun` needs.
    """
    simulation = context.simulation
    rules = PodRules(context.cluster, simulation.flags, simulation.behaviour)
    blocked = {name: blocked_by(group, context) for name, group in simulation.groups.items()}
    by_eligibility: defaultdict[Cause | None, list[Pod]] = defaultdict(list)
    for pod in pending_pods(context) if pods is None else pods:
        by_eligibility[ineligibility(pod, rules, context)].append(pod)
    candidates = by_eligibility.pop(None, [])
    timers, budget = StateTimers(context), SimulationBudget()
    judged: list[JudgedPods] = []
    arrivals: list[_Arrival] = []
    lasting: list[Detection] = []

    def publish(one: JudgedPods) -> None:
        judged.append(one)
        on_judged(one)

    def add(pod_group: PodGroup, found: Detection, nearest: str | None = None) -> None:
        if isinstance(found, ScaleUpInProgress):
            arrivals.append((pod_group, found, nearest))
        else:
            publish(JudgedPods(pod_group, found, nearest))
        lasting.extend(filter(None, [found.as_finding(f"{pod_group.namespace}/{pod_group.name}")]))

    def judge_all(pod_groups: Sequence[PodGroup]) -> None:
        competing_pods = [
            pod_group for pod_group in pod_groups if all(blocked[group.name] for group in pod_group.fitting)
        ]
        for pod_group in sorted(pod_groups, key=lambda pod_group: -len(pod_group.pods)):
            pod_group.blocked, pod_group.budget = blocked, budget
            timers.notice(pod_group)
            add(pod_group, *judge(pod_group, health, competing_pods, timers))

    with simulation.snapshot.fork():
        node_infos = _place_pods(context, candidates)
        left = [pod for pod in candidates if pod.key not in node_infos]
        grids = _grids(context, left)
        estimates, fitting_pods = _estimates(context, left)
        judge_all(_waiting(context, left, grids))
    # These are judged without themselves in place, or their own rules would count against them.
    placed = [pod for pod in candidates if pod.key in node_infos]
    arriving = _pod_groups(
        context, placed, _grids(context, placed), lambda pod: _destination(node_infos[pod.key], context)
    )
    for pod_group in arriving:
        pod_group.node_info = node_info = node_infos[pod_group.pods[0].key]
        if not node_info.is_real and node_info.group:
            fitting_pods[node_info.group] = fitting_pods.get(node_info.group, 0) + len(pod_group.pods)
    judge_all(arriving)
    for cause, aside in by_eligibility.items():
        grids = _grids(context, [pod for pod in aside if not (pod.node_name or pod.pod_template.is_daemon)])
        for pod_group in _pod_groups(context, aside, grids, _state):
            pod_group.blocked, pod_group.budget = blocked, budget
            add(pod_group, _with_higher_priority(ineligible(cause, pod_group, rules), pod_group))
    unlisted = unlisted_groups(context) if pods is None else []
    inferred = [(one, found) for one in unlisted[-MOST_WORKLOADS:] if (found := judge_unlisted(one, health))]
    named = [JudgedPods(one, found, is_listed=False) for one, found in inferred if one.name]
    for entry in (*named, *_merged(arrivals)):
        publish(entry)
    unnamed = [found for one, found in inferred if not one.name]
    return PendingReview(judged, estimates, fitting_pods, blocked, timers.remembered, unlisted, unnamed, lasting)


def _waiting(context: AnalysisContext, pods: list[Pod], grids: dict[PodTemplate, Grid]) -> list[PodGroup]:
    """The pods with no node in sight, and the room that ending pods will leave for them."""
    vacancies = room_of_ending_pods(context, pods)
    waiting = _pod_groups(context, pods, grids)
    for pod_group in waiting:
        if all(pod.key in vacancies for pod in pod_group.pods):
            pod_group.vacancy = vacancies[pod_group.pods[0].key]
    return waiting


def _merged(arrivals: list[_Arrival]) -> list[JudgedPods]:
    """Makes one entry of a workload's pods that wait for nodes on the way, whichever groups those are of."""
    merged: dict[object, _Arrival] = {}
    for pod_group, found, nearest in arrivals:
        fits = tuple(tuple(failure.plugin for failure in failures) for failures in pod_group.grid.values())
        key = pod_group.key, found.certainty, fits
        if key in merged:
            first, facts, group = merged[key]
            pods, names = first.pods + pod_group.pods, first.pod_names | pod_group.pod_names
            merged[key] = replace(first, pods=pods, pod_names=names), facts.merged(found), group
        else:
            merged[key] = pod_group, found, nearest
    return [JudgedPods(*one) for one in merged.values()]


def _with_higher_priority(found: Detection, pod_group: PodGroup) -> Detection:
    """Adds to a low-priority verdict how many nodes the pods would take."""
    if not isinstance(found, LowPriority):
        return found
    growable = [group for group in pod_group.fitting if pod_group.blocked[group.name] is None]
    trials = (Trial(pod_group.pod_template, group, group.template) for group in growable if group.template)
    trial = next((trial for trial in trials if not on_real_nodes(trial, pod_group.context)), None)
    return replace(found, nodes=nodes_taken(trial, pod_group)) if trial else found


def _place_pods(context: AnalysisContext, candidates: list[Pod]) -> dict[str, NodeInfo]:
    """Gives out the room on real and upcoming nodes, and returns each placed pod's node."""
    by_template = list(grouped(candidates, lambda pod: pod.pod_template).values())
    unsettled: list[NodeInfo] | None = None
    placed: dict[str, NodeInfo] = {}
    for pods in sorted(by_template, key=lambda pods: -(pods[0].pod_template.spec.priority or 0)):
        node_infos = context.open_nodes
        # Where the scheduler and the autoscaler both see no room, room that only we see is our mistake.
        if messages_about(pods, context).sees_no_room:
            if unsettled is None:
                unsettled = [node_info for node_info in node_infos if not is_settled(node_info, context)]
            node_infos = unsettled
        taken = place_pods(context.simulation.snapshot, pods[0].pod_template, len(pods), node_infos)
        placed.update(zip((pod.key for pod in pods), taken, strict=False))
    return placed


def _grids(context: AnalysisContext, pods: Iterable[Pod]) -> dict[PodTemplate, Grid]:
    snapshot = context.simulation.snapshot
    situations = snapshot.situations(pod.pod_template for pod in pods)
    by_group = {
        name: snapshot.failures_on(group.template, situations)
        for name, group in context.simulation.groups.items()
        if group.template and situations
    }
    return {
        pod_template: {name: failures[pod_template] for name, failures in by_group.items()}
        for pod_template in situations
    }


def _estimates(context: AnalysisContext, pods: list[Pod]) -> tuple[dict[str, Estimate], dict[str, int]]:
    options = GroupOptions(context.simulation, batches_of(pods))
    estimates, fitting_pods = {}, {}
    for name, group in context.simulation.groups.items():
        if group.template:
            option = options.option_for(group, group.template)
            estimates[name] = Estimate(nodes=option.estimate.nodes, pods=option.estimate.pods)
            fitting_pods[name] = sum(batch.pods for batch in option.fitting)
    return estimates, fitting_pods


def _pod_groups(
    context: AnalysisContext,
    pods: list[Pod],
    grids: dict[PodTemplate, Grid],
    also: Callable[[Pod], Hashable] = lambda _: None,
) -> list[PodGroup]:
    cluster, pod_info = context.cluster, context.simulation.snapshot.pod_info

    @cache
    def kind_of(pod_template: PodTemplate) -> Hashable:
        return identity_of(pod_template), tuple(pod_info(pod_template).requests.items())

    @cache
    def failing(pod_template: PodTemplate) -> Hashable:
        return tuple(
            [(name, f.broken_rule) for name, failures in grids.get(pod_template, {}).items() for f in failures]
        )

    numbers: dict[Hashable, int] = {}
    positions: dict[str, Hashable] = {}
    for alike in grouped(
        pods, lambda pod: (kind_of(pod.pod_template), cluster.workload_of(pod.pod_template, pod.name), also(pod))
    ).values():
        # The names of claims and the node of a DaemonSet's pod differ from pod to pod; how they fail is what counts.
        pod_templates = {pod.pod_template for pod in alike}
        ways = {one: numbers.setdefault(failing(one), len(numbers)) for one in pod_templates if len(pod_templates) > 1}
        positions.update((pod.key, (alike[0].key, ways.get(pod.pod_template))) for pod in alike)
    groups = grouped(pods, lambda pod: positions[pod.key]).values()
    return [PodGroup.of(context, members, grids.get(members[0].pod_template, {})) for members in groups]


def _state(pod: Pod) -> Hashable:
    """Pods on different nodes share a verdict."""
    return Blocker.NOT_STARTED if pod.node_name else blocker_of(pod)


def _destination(node_info: NodeInfo, context: AnalysisContext) -> Hashable:
    if node_info.is_real:
        return "settled" if is_settled(node_info, context) else "new"
    return node_info.group
