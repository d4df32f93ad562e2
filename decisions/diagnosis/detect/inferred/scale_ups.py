"""Scale-ups judged from the autoscaler's words alone."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from msgspec.structs import replace

from decisions.cluster import names
from decisions.cluster_autoscaler.messages.types import Increase, Kind, Message
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.analysis import ScaleUp
from decisions.diagnosis.causes.stale_template import is_startup
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.inferred.advice import rerun_check
from decisions.diagnosis.detect.inferred.node_resources_fit import largest_room, requests_of
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.instance_types import nominal_size
from decisions.diagnosis.partial_cluster import PartialCluster
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Fix, Waiting
from decisions.diagnosis.words import counted, evidence_of, listed

_WASTE = re.compile(r"(-?\d{1,4}(?:\.\d{1,4})?)% (?:CPU|Memory)")
_ASKING = (Kind.PLAN, Kind.TRIGGERED, Kind.SETTING_SIZE, Kind.SIZE_SET)
_FAILURES = (Kind.SCALE_UP_FAILED, Kind.TIMED_OUT, Kind.BACKOFF)
_USABLE_SHARE = 0.8
_STEPS_OF_A_CRAWL = 4


@dataclass
class LoggedScaleUp:
    """One scale-up, with what the log said on the way to it."""

    said: Message
    plan: tuple[Increase, ...]
    pods: set[str] = field(default_factory=set)
    unnamed_pods: int = 0
    waste: Message | None = None
    after: set[Kind] = field(default_factory=set)
    """What was said between the step before and this one."""

    @property
    def added(self) -> int:
        return sum(increase.added for increase in self.plan)


def steps_of(partial: PartialCluster) -> list[LoggedScaleUp]:
    autoscaler = partial.autoscaler
    logged = any(said.kind in _ASKING for said in autoscaler.fresh)
    steps: list[LoggedScaleUp] = []
    pods, unnamed, wastes, between = set[str](), 0, dict[str | None, Message](), set[Kind]()
    for said in autoscaler.fresh if logged else autoscaler.messages:
        between.add(said.kind)
        if said.kind is Kind.LOOP:
            pods, unnamed, wastes = set(), 0, {}
        elif said.kind in (Kind.UNSCHEDULABLE, Kind.TRIGGERED) and said.pod:
            pods.add(said.pod)
        elif said.kind is Kind.MORE_UNSCHEDULABLE:
            unnamed = said.count or 0
        elif said.kind is Kind.WASTE:
            wastes[said.group] = said
        if said.kind in _ASKING and said.plan:
            # One scale-up is told in several lines and events.
            if not (
                steps and set(said.plan) <= set(steps[-1].plan) and between.isdisjoint({*_FAILURES, Kind.REMOVING})
            ):
                waste = next(filter(None, (wastes.get(increase.group) for increase in said.plan)), None)
                steps.append(LoggedScaleUp(said, said.plan, pods, unnamed, waste, between))
            pods, unnamed, wastes, between = set(), 0, {}, set()
    return steps


def logged_scale_ups(context: AnalysisContext) -> Iterator[ScaleUp]:
    time = context.wording.time
    for number, step in enumerate(steps_of(context.partial), start=1):
        plan = {increase.group: increase.added for increase in step.plan}
        yield ScaleUp(
            id=f"said-{number}",
            at=time(step.said.at),
            plan=plan,
            requested=step.added,
            before={increase.group: increase.before for increase in step.plan if increase.before is not None},
            summary=f"The autoscaler asked for {counted(step.added, 'node')} in {listed(list(plan))}.",
            evidence=tuple(replace(item, at=time(item.at)) for item in evidence_of(step.said)),
        )


def over_provisioning(
    steps: list[LoggedScaleUp], pod_groups: list[PodGroup], partial: PartialCluster
) -> Detection | None:
    step = max(steps, key=lambda step: step.added, default=None)
    if step is None or any(_needs_own_node(pod_group, partial) for pod_group in pod_groups):
        return None
    spreads = any(
        pod_group.spec.topology_spread_constraints for pod_group in pod_groups
    ) or "spread" in _all_that_was_told(pod_groups, partial)
    has_defect = spreads and (
        partial.autoscaler.version is None or Change.ESTIMATOR_CHECKS_NEW_NODE not in partial.autoscaler.behaviour
    )
    estimate = _needed(step, pod_groups, has_defect, partial)
    if estimate is None or step.added < max(1.5 * estimate[0], estimate[0] + 3):
        return None
    total = sum(other.added for other in steps)
    in_all = f" and {total} in all" if total > step.added else ""
    upgrade = (
        "Upgrade to 1.24.1 or later, which tests each pod on the node added for it. Those versions can instead crawl, "
        "a few nodes in each loop; one group for each zone with --balance-similar-node-groups eases that."
    )
    return Unconverted(
        cause=Cause.OVER_PROVISIONING,
        certainty=Certainty.LIKELY if has_defect and step.waste else Certainty.POSSIBLE,
        subject=step.plan[0].group,
        summary=f"The autoscaler asked for {counted(step.added, 'node')} at once{in_all}, but {estimate[1]}. "
        + (
            "Up to 1.24.0 it adds an empty node for each pod that a zone spread keeps out of the group's zone."
            if has_defect
            else "This assumes that nothing else keeps the pods apart."
        ),
        evidence=evidence_of(step.waste, step.said),
        fixes=(*[Fix(summary=upgrade)] * has_defect, rerun_check("A re-run gives the number that is needed.")),
        waiting=Waiting(
            helps=True, summary="Empty nodes are removed after the scale-down delay, and paid for until then."
        ),
    )


def _all_that_was_told(pod_groups: list[PodGroup], partial: PartialCluster) -> str:
    """The reasons given for any pod, placed since or not, and the resources that pods ask for."""
    events = {event.message for event in partial.frame.cluster.events if event.reason == "FailedScheduling"}
    logged = {reason.text for said in partial.autoscaler.of_kind(Kind.REFUSED) for reason in said.reasons}
    return " ".join(
        sorted({*events, *logged, *(name for pod_group in pod_groups for name in requests_of(pod_group, partial))})
    )


def _needs_own_node(pod_group: PodGroup, partial: PartialCluster) -> bool:
    apart = any(term.topology_key == names.HOSTNAME for term in pod_group.spec.affinity.pod_anti_affinity.required)
    scarce = ("anti-affinity", "gpu", "free ports")
    told = " ".join([*requests_of(pod_group, partial), *(reason.text for reason in pod_group.scheduler_reasons)])
    return apart or any(word in told for word in scarce)


def _needed(
    step: LoggedScaleUp, pod_groups: list[PodGroup], has_defect: bool, partial: PartialCluster
) -> tuple[int, str] | None:
    """A generous figure for the nodes needed, and its grounds."""
    if step.waste and (wastes := [float(share) for share in _WASTE.findall(step.waste.text)]):
        used = max(1 - min(wastes) / 100, 0)
        needed = math.ceil(step.added * used / (_USABLE_SHARE if has_defect else _USABLE_SHARE / 2))
        return max(needed, 1), f"by its own estimate the pods would use only {used:.0%} of them"
    replicas = [item.spec.replicas or 0 for item in partial.frame.cluster.controllers.values() if not item.process]
    pods = max([len(step.pods) + step.unnamed_pods, *replicas])
    if not (step.unnamed_pods or any(replicas)):
        return (
            (step.added // 2, "that is probably far more than the pods need")
            if has_defect and step.added >= 10
            else None
        )
    if each := min((count for pod_group in pod_groups for count in _pods_per_node(pod_group, partial)), default=0):
        return math.ceil(pods / each), f"{counted(pods, 'pod')} of this size fit on about {math.ceil(pods / each)}"
    is_one_each = has_defect and step.added * 3 >= pods * 2
    return (step.added // 2 if is_one_each else pods), f"only {counted(pods, 'pod')} needed room"


def _pods_per_node(pod_group: PodGroup, partial: PartialCluster) -> Iterator[int]:
    for resource, asked in requests_of(pod_group, partial).items():
        room = largest_room(resource, partial)
        nominal = min((nominal_size(name).get(resource, 0) for name in partial.instance_types([])), default=0)
        if asked and (size := room.allocatable if room else nominal):
            yield max(min(int(size * _USABLE_SHARE // asked), 20), 1)


def slow_scale_up(steps: list[LoggedScaleUp]) -> Detection | None:
    runs = [steps[:1]]
    for before, step in pairwise(steps):
        same_burst = not before.pods.isdisjoint(step.pods) or min(before.unnamed_pods, step.unnamed_pods) > 0
        if same_burst and step.after.isdisjoint({*_FAILURES, Kind.REMOVING}) and step.added <= len(step.plan) + 1:
            runs[-1].append(step)
        else:
            runs.append([step])
    run = max(runs, key=len)
    if len(run) < _STEPS_OF_A_CRAWL - bool(run and run[0].unnamed_pods):
        return None
    return Unconverted(
        cause=Cause.SLOW_SCALE_UP,
        certainty=Certainty.LIKELY,
        subject=run[0].plan[0].group,
        summary=f"The same pods were served in {len(run)} scale-ups of {sum(step.added for step in run)} nodes in all. "
        "The autoscaler estimates for one group at a time, so a hard spread or anti-affinity lets it add only a little "
        "in each loop.",
        evidence=evidence_of(run[0].said, run[-1].said),
        fixes=(
            Fix(summary="Raise the groups' sizes by hand.", when="now"),
            Fix(summary="Use --balance-similar-node-groups, a larger maxSkew, or ScheduleAnyway."),
        ),
        waiting=Waiting(helps=True, summary="Each loop adds a little more."),
    )


def startup_not_declared(
    steps: list[LoggedScaleUp], pod_groups: list[PodGroup], partial: PartialCluster
) -> Detection | None:
    told = _all_that_was_told(pod_groups, partial)
    taints = re.findall(r"taint \{([^:{}\s]+)", told)
    starting = [key for key in taints if is_startup(key)]
    for first, second in pairwise(steps):
        # The second order is for no more than the first was meant for, and comes when the first has arrived.
        is_repeat = (
            (bool(second.pods) or second.said.kind is Kind.TRIGGERED)
            and second.pods <= first.pods
            and len(second.pods) + second.unnamed_pods <= first.added * 2
        )
        is_gpu = "gpu" in f"{told} {first.plan[0].group}".lower()
        has_arrived = Kind.SCALE_UP_FINISHED in second.after or second.said.source == "event"
        if is_repeat and has_arrived and second.after.isdisjoint({*_FAILURES, Kind.REMOVING}) and (is_gpu or starting):
            label = f"Give GPU nodes their cloud's GPU label ({names.GPU_KEYS[0]} on AWS), so that it waits."
            early = f"while it still had the taint {starting[0]}" if starting else "before its GPU driver did"
            return Unconverted(
                cause=Cause.STARTUP_NOT_DECLARED,
                certainty=Certainty.POSSIBLE,
                subject=first.plan[0].group,
                summary="A second node was ordered for the same pod, most likely because the first turned Ready "
                f"{early}. This assumes that no other pod took it.",
                evidence=evidence_of(first.said, second.said),
                fixes=(
                    Fix(
                        summary=f"Name {starting[0]} in --startup-taint (--ignore-taint up to 1.28)."
                        if starting
                        else label
                    ),
                ),
                waiting=Waiting(helps=True, summary="The spare node is removed after the scale-down delay."),
            )
    return None


def flapping(partial: PartialCluster) -> Detection | None:
    kinds = (*_ASKING, Kind.REMOVING, Kind.REMOVED)
    autoscaler = partial.autoscaler
    moves = [said for said in autoscaler.fresh if said.kind in kinds] or autoscaler.of_kind(*kinds)
    turns = [next(run) for _, run in groupby(moves, key=lambda said: said.kind in _ASKING)]
    ups, downs = ([said for said in moves if (said.kind in _ASKING) is up] for up in (True, False))
    # Events that repeat are counted, not listed.
    rounds = max(
        len(turns) // 2, min(max((said.repeats for said in ups), default=0), len({said.node for said in downs}))
    )
    if rounds < 2 + (len(turns) < 4) or autoscaler.latest(*_FAILURES):
        return None
    group = ups[-1].group or next((increase.group for increase in ups[-1].plan), "cluster")
    return Unconverted(
        cause=Cause.FLAPPING,
        certainty=Certainty.LIKELY if rounds > 2 else Certainty.POSSIBLE,
        subject=group,
        summary=f"Nodes were added and removed again {rounds} times. That is waste, unless the load comes and goes.",
        evidence=evidence_of(*turns[-4:]),
        fixes=(
            Fix(summary="Lengthen --scale-down-unneeded-time, or raise the group's minimum."),
            rerun_check("A re-run tells whether the evicted pods really fit elsewhere."),
        ),
        waiting=Waiting(helps=False, summary="The cycle repeats."),
    )
