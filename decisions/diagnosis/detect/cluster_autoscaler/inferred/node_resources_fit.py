"""Pods that are too large for a new node, or for its template."""

import re

from msgspec.structs import replace

from decisions.cluster.cloud import Declaration
from decisions.cluster.names import GENERATED_NAME
from decisions.cluster.pods import Pod
from decisions.cluster.quantity import format_amount, parse_resources
from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.diagnosis.causes.daemonset_overhead import AssumedDaemonSets, DaemonSetOverhead
from decisions.diagnosis.causes.pod_too_large import PodTooLarge
from decisions.diagnosis.causes.shared.room import LargestNode, Shortage
from decisions.diagnosis.causes.template_missing_resource import TemplateMissingResource
from decisions.diagnosis.causes.template_too_generous import TemplateTooGenerous
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.partial_cluster import PartialCluster
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.inferred.rejections import (
    Guess,
    Rejection,
    RejectionsByPlugin,
    Strength,
)
from decisions.diagnosis.detect.unlisted_pods import OF_DEPLOYMENT
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.fragments import node_name
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of
from decisions.providers.instance_names import nominal_size
from decisions.scheduler.requests import pod_requests

_SHORT = re.compile(r"Insufficient ([\w./-]*\w)")
_IN_EVERY_TEMPLATE = ("cpu", "memory", "pods")
_GPU_GROUP = re.compile(r"gpu|\b[gp]\d", re.IGNORECASE)


def requests_of(pod_group: PodGroup, partial: PartialCluster) -> dict[str, int]:
    return pod_requests(pod_group.spec, partial.autoscaler.behaviour.scheduler)


def short_resources(reasons: list[str]) -> list[str]:
    return list(dict.fromkeys(name for reason in reasons for name in _SHORT.findall(reason)))


def largest_room(resource: str, partial: PartialCluster, *, by_name: bool = False) -> LargestNode | None:
    """`by_name` also counts the pods outside kube-system that are named like a DaemonSet's, as a Job's are too."""
    sizes = {node.name: parse_resources(node.status.allocatable).get(resource, 0) for node in partial.nodes}
    node = max(sizes, key=sizes.__getitem__, default="")
    if not sizes.get(node):
        return None
    frame = partial.frame
    resident = [pod for pod in frame.fragments.pods if pod.node_name == node]
    resident += frame.cluster.pods_by_node.get(node, ())
    daemons = {pod.name.rpartition("-")[0]: pod.pod_template for pod in resident if _is_daemon(pod, partial, by_name)}
    declared = [Pod(item.name, item.new_pod_template()) for item in frame.cluster.daemonsets] + list(
        frame.fragments.specs
    )
    daemons = daemons or {pod.name: pod.pod_template for pod in declared if pod.pod_template.is_daemon}
    asked = {
        name: pod_requests(pod_template.spec, partial.autoscaler.behaviour.scheduler).get(resource, 0)
        for name, pod_template in daemons.items()
    }
    requests = tuple((name, amount) for name, amount in asked.items() if amount)
    return LargestNode(node_name(node), resource, sizes[node], requests, source="paste")


def _is_daemon(pod: Pod, partial: PartialCluster, by_name: bool) -> bool:
    if pod.pod_template.owner:
        return pod.pod_template.is_daemon or pod.pod_template.is_mirror
    generated, known = GENERATED_NAME.fullmatch(pod.name), partial.frame.fragments.daemonsets
    if known or pod.name.endswith(f"-{pod.node_name}"):
        return pod.name.rpartition("-")[0] in known or pod.name.endswith(f"-{pod.node_name}")
    is_named_so = generated is not None and not OF_DEPLOYMENT.fullmatch(pod.name)
    return is_named_so and (by_name or pod.namespace == "kube-system")


def size_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    short = short_resources(list(refusal.reasons)) or ["pods"]
    guesses = (_short_of(resource, refusal, rejections) for resource in short)
    return max(guesses, key=lambda guess: guess.strength)


def _short_of(resource: str, refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    pod_group, partial = rejections.pod_group, rejections.partial
    asked, room = requests_of(pod_group, partial).get(resource), largest_room(resource, partial)
    exceeds = bool(asked and room and asked > room.allocatable)
    from_zero = [said for said in pod_group.of_kind(Kind.TRIGGERED) if any(step.before == 0 for step in said.plan)]
    if from_zero and not rejections.skips and (resource in _IN_EVERY_TEMPLATE or exceeds):
        return Guess(
            Strength.SPECIFIC,
            too_generous(resource, pod_group, partial, (*evidence_of(from_zero[-1]), *refusal.evidence)),
        )
    if (
        resource not in _IN_EVERY_TEMPLATE
        and not exceeds
        and (missing := _missing(resource, refusal, rejections, room))
    ):
        return missing
    assumed = largest_room(resource, partial, by_name=True)
    if asked and room and assumed and assumed.free < asked <= room.free:
        names = tuple(name for name, amount in assumed.daemonsets if (name, amount) not in room.daemonsets)
        overhead = replace(_overhead(resource, asked, assumed, refusal), suspects=(Cause.POD_TOO_LARGE,))
        return Guess(Strength.SPECIFIC, overhead.qualified(AssumedDaemonSets(names), Certainty.POSSIBLE))
    if asked and room and not exceeds and (asked > room.free or asked * 3 > room.allocatable * 2):
        return Guess(Strength.SPECIFIC, _overhead(resource, asked, room, refusal))
    nominal = max((nominal_size(name).get(resource, 0) for name in partial.instance_types([])), default=0)
    is_shown = exceeds or bool(asked and nominal and asked >= nominal)
    is_alone = not rejections.skips and rejections.refusals.keys() <= {"NodeResourcesFit", "NodeAffinity"}
    size = room.allocatable if room and exceeds else nominal
    # DaemonSets take no GPU or other device.
    suspect = Cause.TEMPLATE_MISSING_RESOURCE if "/" in resource else Cause.DAEMONSET_OVERHEAD
    found = PodTooLarge(
        on=refusal.on,
        certainty=Certainty.LIKELY if is_shown or is_alone else Certainty.POSSIBLE,
        suspects=() if is_shown else (suspect,),
        evidence=(*refusal.evidence, *([room] if room else ())),
        shortages=(Shortage(resource, asked, size if is_shown else None),),
    )
    return Guess(Strength.SPECIFIC if is_shown and not _runs_elsewhere(rejections) else Strength.HINTED, found)


def _runs_elsewhere(rejections: RejectionsByPlugin) -> bool:
    """A group at its maximum may hold larger nodes than any that the text shows."""
    return Skip.MAX_SIZE in rejections.skips and len(rejections.partial.instance_types([])) > 1


def _overhead(resource: str, asked: int, room: LargestNode, refusal: Rejection) -> Detection:
    is_shown = asked > room.free
    return DaemonSetOverhead(
        on=refusal.on,
        certainty=Certainty.LIKELY if is_shown else Certainty.POSSIBLE,
        suspects=() if is_shown else (Cause.POD_TOO_LARGE,),
        evidence=(*refusal.evidence, room),
        shortages=(Shortage(resource, asked, room.allocatable, room.free if is_shown else None),),
        largest_requests={resource: room.free} if is_shown and room.free > 0 else {},
        daemonsets=room.daemonsets,
        sample=room,
    )


def _missing(
    resource: str, refusal: Rejection, rejections: RejectionsByPlugin, room: LargestNode | None
) -> Guess | None:
    partial = rejections.partial
    groups = [said.group for said in refusal.said if said.group and resource in said.text]
    # Most groups rightly have no GPU.
    fitting = [
        group
        for group in groups
        if "gpu" not in resource or _GPU_GROUP.search(" ".join([group, *partial.instance_types([group])]))
    ]
    candidates = fitting or groups
    if candidates and all(partial.size(group) for group in candidates):
        return None
    zero = partial.sign_of_zero(candidates)
    if zero is None and "gpu" in resource and not fitting:
        return None
    group = next(iter(partial.empty_groups(candidates) or fitting), "")
    is_shown = bool(partial.empty_groups(candidates)) and ("gpu" not in resource or bool(fitting))
    found = TemplateMissingResource(
        certainty=Certainty.LIKELY if is_shown else Certainty.POSSIBLE,
        subject=group,
        suspects=(Cause.POD_TOO_LARGE,),
        evidence=(*refusal.evidence, *filter(None, [zero])),
        shortage=Shortage(
            resource, requests_of(rejections.pod_group, partial).get(resource), room.allocatable if room else None
        ),
    )
    return Guess(Strength.SPECIFIC if zero and (fitting or "gpu" not in resource) else Strength.HINTED, found)


def too_generous(
    resource: str, pod_group: PodGroup, partial: PartialCluster, evidence: tuple[Evidence, ...]
) -> Detection:
    asked, room = requests_of(pod_group, partial).get(resource), largest_room(resource, partial)
    free = room.free if asked and room and asked > room.free else None
    return TemplateTooGenerous(
        certainty=Certainty.POSSIBLE if free is None else Certainty.LIKELY,
        evidence=(*evidence, *([room] if room else ())),
        shortage=Shortage(resource, asked, free=free),
        real=Declaration(resources={resource: format_amount(resource, room.allocatable) if room else "AMOUNT"}),
    )
