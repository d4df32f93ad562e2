"""Pods that are too large for a new node, or for the autoscaler's picture of one."""

import re
from dataclasses import dataclass

from decisions.cluster.pods import Pod
from decisions.cluster.quantity import describe_amount, format_amount, parse_resources
from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.inferred.advice import groups_check, rerun_check, template_tag_fix
from decisions.diagnosis.detect.inferred.pod_groups import GENERATED_NAME, OF_DEPLOYMENT
from decisions.diagnosis.detect.inferred.rejections import NOTHING_CHANGES, Guess, Rejection, RejectionsByPlugin, Weight
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.instance_types import nominal_size
from decisions.diagnosis.partial_cluster import PartialCluster
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import counted, evidence_of, listed
from decisions.scheduler.requests import pod_requests

_SHORT = re.compile(r"Insufficient ([\w./-]*\w)")
_IN_EVERY_TEMPLATE = ("cpu", "memory", "pods")
_GPU_GROUP = re.compile(r"gpu|\b[gp]\d", re.IGNORECASE)


@dataclass(frozen=True)
class LargestNode:
    """One resource of the largest node that the text shows."""

    node: str
    allocatable: int
    daemons: int
    daemon_names: list[str]

    def evidence(self, resource: str) -> Evidence:
        taken = f"; {listed(self.daemon_names, 6)} request {format_amount(resource, self.daemons)}" * bool(self.daemons)
        text = f"{self.node or 'The node'} has {describe_amount(resource, self.allocatable)} allocatable{taken}"
        return Evidence(source="paste", text=text)


def requests_of(pod_group: PodGroup, partial: PartialCluster) -> dict[str, int]:
    return pod_requests(pod_group.spec, partial.autoscaler.behaviour.scheduler)


def short_resources(reasons: list[str]) -> list[str]:
    return list(dict.fromkeys(name for reason in reasons for name in _SHORT.findall(reason)))


def largest_room(resource: str, partial: PartialCluster) -> LargestNode | None:
    sizes = {node.name: parse_resources(node.status.allocatable).get(resource, 0) for node in partial.nodes}
    node = max(sizes, key=sizes.__getitem__, default="")
    if not sizes.get(node):
        return None
    frame = partial.frame
    resident = [pod for pod in frame.fragments.pods if pod.node_name == (node or "the node")]
    resident += frame.cluster.pods_by_node.get(node or "the node", ())
    daemons = {pod.name.rpartition("-")[0]: pod.pod_template for pod in resident if _is_daemon(pod, partial)}
    declared = [Pod(item.name, item.new_pod_template()) for item in frame.cluster.daemonsets] + list(
        frame.fragments.specs
    )
    daemons = daemons or {pod.name: pod.pod_template for pod in declared if pod.pod_template.is_daemon}
    asked = {
        name: pod_requests(pod_template.spec, partial.autoscaler.behaviour.scheduler).get(resource, 0)
        for name, pod_template in daemons.items()
    }
    return LargestNode(node, sizes[node], sum(asked.values()), [name for name, amount in asked.items() if amount])


def _is_daemon(pod: Pod, partial: PartialCluster) -> bool:
    if pod.pod_template.owner:
        return pod.pod_template.is_daemon or pod.pod_template.is_mirror
    generated, known = GENERATED_NAME.fullmatch(pod.name), partial.frame.fragments.daemonsets
    if known or pod.name.endswith(f"-{pod.node_name}"):
        return pod.name.rpartition("-")[0] in known or pod.name.endswith(f"-{pod.node_name}")
    return generated is not None and not OF_DEPLOYMENT.fullmatch(pod.name)


def size_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    short = short_resources(list(refusal.reasons)) or ["pods"]
    guesses = (_short_of(resource, refusal, rejections) for resource in short)
    return max(guesses, key=lambda guess: guess.weight)


def _short_of(resource: str, refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    pod_group, partial = rejections.pod_group, rejections.partial
    asked, room = requests_of(pod_group, partial).get(resource), largest_room(resource, partial)
    exceeds = bool(asked and room and asked > room.allocatable)
    from_zero = [said for said in pod_group.of_kind(Kind.TRIGGERED) if any(step.before == 0 for step in said.plan)]
    if from_zero and not rejections.skips and (resource in _IN_EVERY_TEMPLATE or exceeds):
        return Guess(
            Weight.SPECIFIC,
            too_generous(resource, pod_group, partial, (*evidence_of(from_zero[-1]), *refusal.evidence)),
        )
    if (
        resource not in _IN_EVERY_TEMPLATE
        and not exceeds
        and (missing := _missing(resource, refusal, rejections, room))
    ):
        return missing
    if asked and room and not exceeds and (asked > room.allocatable - room.daemons or asked * 3 > room.allocatable * 2):
        return Guess(Weight.SPECIFIC, _overhead(resource, asked, room, refusal))
    types = partial.instance_types([])
    nominal = max((nominal_size(name).get(resource, 0) for name in types), default=0)
    is_shown = exceeds or bool(asked and nominal and asked >= nominal)
    is_alone = not rejections.skips and rejections.refusals.keys() <= {"NodeResourcesFit", "NodeAffinity"}
    if "/" in resource and not is_shown:
        return Guess(Weight.HINTED, _no_device(resource, asked, refusal, partial, is_alone))
    need = describe_amount(resource, asked) if asked else "a pod slot" if resource == "pods" else resource
    if room and exceeds:
        limit = f"the largest node shown has {format_amount(resource, room.allocatable)} for pods"
    elif is_shown:
        limit = f"{listed(types)} has about {format_amount(resource, nominal)} in all, and the system takes some"
    else:
        limit = f"in {refusal.label} a new node has too little, on its own or after its DaemonSet pods"
    verdict = Unconverted(
        cause=Cause.POD_TOO_LARGE,
        certainty=Certainty.LIKELY if is_shown or is_alone else Certainty.POSSIBLE,
        summary=(
            f"It asks for {need}, and {limit}."
            if asked or resource == "pods"
            else f"It asks for more {resource} than a new node has free, in {refusal.label}."
        )
        + ("" if is_shown or is_alone else " This assumes that it is not meant for another group."),
        suspects=() if is_shown else (Cause.DAEMONSET_OVERHEAD,),
        evidence=(*refusal.evidence, *([room.evidence(resource)] if room else ())),
        fixes=(
            Fix(summary=f"Lower its {resource} request, or add a group of larger nodes."),
            rerun_check("A re-run gives the largest request that fits."),
        ),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.SPECIFIC if is_shown and not _runs_elsewhere(rejections) else Weight.HINTED, verdict)


def _no_device(
    resource: str, asked: int | None, refusal: Rejection, partial: PartialCluster, is_alone: bool
) -> Detection:
    """A larger node of the same kind has no more of a GPU or another device, and DaemonSets take none."""
    return Unconverted(
        cause=Cause.POD_TOO_LARGE,
        certainty=Certainty.LIKELY if is_alone else Certainty.POSSIBLE,
        summary=f"It asks for {describe_amount(resource, asked) if asked else resource}, and in {refusal.label} a new "
        "node has none or too few. Either no group has such nodes, or the one that does is at zero and its template "
        "lacks the resource." + ("" if is_alone else " This assumes that it is not meant for another group."),
        suspects=(Cause.TEMPLATE_MISSING_RESOURCE,),
        evidence=refusal.evidence,
        fixes=(
            Fix(
                summary=f"If a group with {resource} is at zero, start one node in it, and declare the resource in its "
                "template.",
                when="now",
            ),
            Fix(summary=f"If there is none, add a group whose nodes have enough {resource}."),
            groups_check(partial),
        ),
        waiting=NOTHING_CHANGES,
    )


def _runs_elsewhere(rejections: RejectionsByPlugin) -> bool:
    """A group at its maximum may hold larger nodes than any that the text shows."""
    return Skip.MAX_SIZE in rejections.skips and len(rejections.partial.instance_types([])) > 1


def _overhead(resource: str, asked: int, room: LargestNode, refusal: Rejection) -> Detection:
    free = room.allocatable - room.daemons
    is_shown, whole = asked > free, format_amount(resource, room.allocatable)
    left = f"leave {format_amount(resource, max(free, 0))}" if is_shown else "must leave less than that"
    most = f"at most {describe_amount(resource, max(free, 0))}" if is_shown else f"less {resource}"
    daemons = f"its {counted(len(room.daemon_names), 'DaemonSet pod')}" if is_shown else "its DaemonSet pods"
    return Unconverted(
        cause=Cause.DAEMONSET_OVERHEAD,
        certainty=Certainty.LIKELY if is_shown else Certainty.POSSIBLE,
        summary=f"It asks for {describe_amount(resource, asked)}. A node has {whole}, "
        f"but {daemons} {left}. This takes a new node to be like {room.node or 'the one shown'}.",
        suspects=() if is_shown else (Cause.POD_TOO_LARGE,),
        evidence=(*refusal.evidence, room.evidence(resource)),
        fixes=(
            Fix(summary=f"Request {most}, trim the DaemonSets' requests, or add a group of larger nodes."),
            rerun_check("A re-run verifies the figure."),
        ),
        waiting=NOTHING_CHANGES,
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
    amount = format_amount(resource, room.allocatable) if room else "AMOUNT"
    verdict = Unconverted(
        cause=Cause.TEMPLATE_MISSING_RESOURCE,
        certainty=Certainty.LIKELY if is_shown else Certainty.POSSIBLE,
        subject=group,
        summary=f"While {group or 'a group'} is at zero, the autoscaler takes its nodes to have no {resource} unless a "
        f"tag says so. This assumes that {'' if is_shown else 'it is at zero and that '}its real nodes have enough.",
        suspects=(Cause.POD_TOO_LARGE,),
        evidence=(*refusal.evidence, *filter(None, [zero])),
        fixes=(template_tag_fix(partial, group, "resources", resource, amount), groups_check(partial)),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.SPECIFIC if zero and (fitting or "gpu" not in resource) else Weight.HINTED, verdict)


def too_generous(
    resource: str, pod_group: PodGroup, partial: PartialCluster, evidence: tuple[Evidence, ...]
) -> Detection:
    asked, room = requests_of(pod_group, partial).get(resource), largest_room(resource, partial)
    is_shown = bool(asked and room and asked > room.allocatable - room.daemons)
    free = format_amount(resource, max(room.allocatable - room.daemons, 0)) if room and is_shown else None
    figures = (
        f" It asks for {describe_amount(resource, asked)}, and a real node has {free} free." if asked and free else ""
    )
    return Unconverted(
        cause=Cause.TEMPLATE_TOO_GENEROUS,
        certainty=Certainty.LIKELY if is_shown else Certainty.POSSIBLE,
        summary=f"The autoscaler adds a node for it, counting the machine's whole {resource}, but the real node has "
        f"too little.{figures or ' This assumes that no other pod took the new node.'}",
        evidence=(*evidence, *([room.evidence(resource)] if room else ())),
        fixes=(
            Fix(
                summary=f"Request {f'at most {free}' if free else 'less'} {resource}, or use larger nodes.", when="now"
            ),
            template_tag_fix(
                partial, "", "resources", resource, format_amount(resource, room.allocatable) if room else "AMOUNT"
            ),
            rerun_check("A re-run compares the template with a real node."),
        ),
        waiting=Waiting(helps=False, summary="Nodes come and go unused."),
    )
