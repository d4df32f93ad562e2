"""Scale-ups and their findings, inferred from the autoscaler's messages."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct, field

from decisions.cluster import names
from decisions.cluster_autoscaler.messages.types import Increase, Kind, Message
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.causes.over_provisioning import OverProvisioning, is_far_too_many, known_defect
from decisions.diagnosis.causes.slow_scale_up import FEWEST_SCALE_UPS, SHORTEST_DELAY, SlowScaleUp
from decisions.diagnosis.causes.stale_template import is_startup
from decisions.diagnosis.causes.startup_not_declared import StartupNotDeclared
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.partial_cluster import PartialCluster
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.inferred.node_resources_fit import largest_room, requests_of
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of
from decisions.providers.instance_names import nominal_size

_WASTE = re.compile(r"(-?\d{1,4}(?:\.\d{1,4})?)% (?:CPU|Memory)")
REQUESTS = (Kind.PLAN, Kind.TRIGGERED, Kind.SETTING_SIZE, Kind.SIZE_SET)
FAILURES = (Kind.SCALE_UP_FAILED, Kind.TIMED_OUT, Kind.BACKOFF)
_SETBACKS = (*FAILURES, Kind.REMOVING)
_USABLE_SHARE = 0.8


class LoggedScaleUp(Struct):
    """One scale-up, with the log lines that led to it."""

    message: Message
    plan: tuple[Increase, ...]
    pods: set[str] = field(default_factory=set)
    unnamed_pods: int = 0
    waste: Message | None = None
    after: set[Kind] = field(default_factory=set)
    """The kinds of message between the previous scale-up and this one."""
    place: int = 0
    """Of `message`, among the messages in order."""

    @property
    def added(self) -> int:
        return sum(increase.added for increase in self.plan)


def messages_in_order(autoscaler: ObservedAutoscaler) -> list[Message]:
    is_logged = any(message.kind in REQUESTS for message in autoscaler.fresh)
    return autoscaler.fresh if is_logged else autoscaler.messages


def steps_of(partial: PartialCluster) -> list[LoggedScaleUp]:
    steps: list[LoggedScaleUp] = []
    pods, unnamed, wastes, between = set[str](), 0, dict[str | None, Message](), set[Kind]()
    for place, message in enumerate(messages_in_order(partial.autoscaler)):
        between.add(message.kind)
        if message.kind is Kind.LOOP:
            pods, unnamed, wastes = set(), 0, {}
        elif message.kind in (Kind.UNSCHEDULABLE, Kind.TRIGGERED) and message.pod:
            pods.add(message.pod)
        elif message.kind is Kind.MORE_UNSCHEDULABLE:
            unnamed = message.count or 0
        elif message.kind is Kind.WASTE:
            wastes[message.group] = message
        if message.kind in REQUESTS and message.plan:
            # One scale-up appears in several lines and events.
            if not (steps and set(message.plan) <= set(steps[-1].plan) and between.isdisjoint(_SETBACKS)):
                waste = next(filter(None, (wastes.get(increase.group) for increase in message.plan)), None)
                steps.append(LoggedScaleUp(message, message.plan, pods, unnamed, waste, between, place))
            pods, unnamed, wastes, between = set(), 0, {}, set()
    return steps


class _Need(NamedTuple):
    """A generous figure for the nodes needed, and what it is based on."""

    nodes: int
    used_share: float | None = None
    pods: int | None = None


def over_provisioning(
    steps: list[LoggedScaleUp], pod_groups: list[PodGroup], partial: PartialCluster
) -> Detection | None:
    step = max(steps, key=lambda step: step.added, default=None)
    if step is None or any(_needs_own_node(pod_group, partial) for pod_group in pod_groups):
        return None
    autoscaler, defect = partial.autoscaler, None
    if any(one.spec.topology_spread_constraints for one in pod_groups) or "spread" in _all_reasons(pod_groups, partial):
        defect = known_defect(names.ZONE, autoscaler.behaviour if autoscaler.version else None)
    need = _need(step, pod_groups, defect is not None, partial)
    if need is None or not is_far_too_many(step.added, need.nodes):
        return None
    return OverProvisioning(
        certainty=Certainty.LIKELY if defect and step.waste else Certainty.POSSIBLE,
        subject=step.plan[0].group,
        sizes=tuple(other.added for other in steps),
        requested=step.added,
        pods=need.pods,
        used_share=need.used_share,
        defect=defect,
        evidence=evidence_of(step.waste, step.message),
    )


def _all_reasons(pod_groups: list[PodGroup], partial: PartialCluster) -> str:
    """The reasons given for any pod, placed since or not, and the resources that pods request."""
    events = {event.message for event in partial.frame.cluster.events if event.reason == "FailedScheduling"}
    logged = {reason.text for message in partial.autoscaler.of_kind(Kind.REFUSED) for reason in message.reasons}
    requested = {name for pod_group in pod_groups for name in requests_of(pod_group, partial)}
    return " ".join(sorted(events | logged | requested))


def _needs_own_node(pod_group: PodGroup, partial: PartialCluster) -> bool:
    apart = any(term.topology_key == names.HOSTNAME for term in pod_group.spec.affinity.pod_anti_affinity.required)
    reasons = " ".join([*requests_of(pod_group, partial), *(reason.text for reason in pod_group.scheduler_reasons)])
    return apart or any(sign in reasons for sign in ("anti-affinity", "gpu", "free ports"))


def _need(step: LoggedScaleUp, pod_groups: list[PodGroup], has_defect: bool, partial: PartialCluster) -> _Need | None:
    if step.waste and (wastes := [float(share) for share in _WASTE.findall(step.waste.text)]):
        used = max(1 - min(wastes) / 100, 0)
        needed = math.ceil(step.added * used / (_USABLE_SHARE if has_defect else _USABLE_SHARE / 2))
        return _Need(max(needed, 1), used_share=used)
    replicas = [item.spec.replicas or 0 for item in partial.frame.cluster.controllers.values() if not item.process]
    pods = max([len(step.pods) + step.unnamed_pods, *replicas])
    if not (step.unnamed_pods or any(replicas)):
        return _Need(step.added // 2) if has_defect and step.added >= 10 else None
    if each := min((count for pod_group in pod_groups for count in _pods_per_node(pod_group, partial)), default=0):
        return _Need(math.ceil(pods / each), pods=pods)
    is_one_each = has_defect and step.added * 3 >= pods * 2
    return _Need(step.added // 2 if is_one_each else pods, pods=pods)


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
        if same_burst and step.after.isdisjoint(_SETBACKS) and step.added <= len(step.plan) + 1:
            runs[-1].append(step)
        else:
            runs.append([step])
    run = max(runs, key=len)
    # One scale-up fewer is enough when the log counts more pending pods than it names.
    fewest = FEWEST_SCALE_UPS - 1 if run and run[0].unnamed_pods else FEWEST_SCALE_UPS
    if len(run) < fewest:
        return None
    first, last = run[0].message.at, run[-1].message.at
    # A log that ends with pods still unnamed shows only the start of the delay.
    if first and last and last - first < SHORTEST_DELAY and not run[-1].unnamed_pods:
        return None
    return SlowScaleUp(
        subject=run[0].plan[0].group,
        sizes=tuple(step.added for step in run),
        evidence=evidence_of(run[0].message, run[-1].message),
    )


def startup_not_declared(
    steps: list[LoggedScaleUp], pod_groups: list[PodGroup], partial: PartialCluster
) -> Detection | None:
    reasons = _all_reasons(pod_groups, partial)
    taint = next(filter(is_startup, re.findall(r"taint \{([^:{}\s]+)", reasons)), None)
    gpu = re.search(r"[\w.-]+/gpu\b", reasons)
    for first, second in pairwise(steps):
        # The second order is for no more than the first was meant for, and comes when the first has arrived.
        is_repeat = (
            (bool(second.pods) or second.message.kind is Kind.TRIGGERED)
            and second.pods <= first.pods
            and len(second.pods) + second.unnamed_pods <= first.added * 2
        )
        has_arrived = Kind.SCALE_UP_FINISHED in second.after or second.message.source == "event"
        took_no_pod = second.pods == first.pods and not second.unnamed_pods and Kind.SCALE_UP_FINISHED in second.after
        if is_repeat and has_arrived and second.after.isdisjoint(_SETBACKS) and (taint or gpu or took_no_pod):
            return StartupNotDeclared(
                certainty=Certainty.POSSIBLE,
                subject=first.plan[0].group,
                suspects=() if taint or gpu else (Cause.TEMPLATE_TOO_GENEROUS,),
                nodes=second.added,
                taint=taint,
                resource=gpu[0] if gpu else None,
                evidence=evidence_of(first.message, second.message),
            )
    return None
