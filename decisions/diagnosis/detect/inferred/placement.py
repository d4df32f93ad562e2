"""Groups that refuse a pod for their labels, taints or ports."""

import re

from decisions.cluster import names
from decisions.cluster.cloud import CloudGroup
from decisions.cluster.selectors import Requirement, Requirements, all_match, describe, equalities
from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.inferred.advice import groups_check, template_tag_fix
from decisions.diagnosis.detect.inferred.node_resources_fit import requests_of, short_resources
from decisions.diagnosis.detect.inferred.rejections import NOTHING_CHANGES, Guess, Rejection, RejectionsByPlugin, Weight
from decisions.diagnosis.detect.inferred.topology import multi_zone
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.partial_cluster import is_named
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.words import evidence_of, listed

PASSING_TAINT = re.compile(
    r"remediator\.|not-?ready|startup|uninitiali[sz]ed|^node\.kubernetes\.io/|ToBeDeleted|termination|unschedulable"
    r"|drain|reboot|maintenance|cordon|upgrad|out-of-service",
    re.IGNORECASE,
)
_TAINT = re.compile(r'taint \{([^:{}\s]+): ?([^{}]*)\}|Taint\{Key:"([^"]+)", Value:"([^"]*)"')
_FOR_THE_SYSTEM = re.compile(r"node-role\.kubernetes\.io/|CriticalAddonsOnly|compute-type")
_ON_EVERY_TEMPLATE = (*names.ZONE_KEYS[:2], names.REGION, names.INSTANCE_TYPE, "kubernetes.io/os", "kubernetes.io/arch")
_BEFORE_THE_SELECTOR = ("NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", None)
_DISCOVERY_TAG = "k8s.io/cluster-autoscaler/enabled"


def _needs(rejections: RejectionsByPlugin) -> Requirements:
    spec = rejections.pod_group.spec
    required = spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    return equalities(spec.node_selector) + (terms[0].match_expressions if terms else ())


def selector_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    needs = _needs(rejections)
    own = tuple(need for need in needs if need.key not in _ON_EVERY_TEMPLATE)
    zone = next((need.values[0] for need in needs if need.key in names.ZONE_KEYS and need.values), None)
    meant = [
        partial_group
        for partial_group in rejections.partial.declared_groups
        if own and partial_group.labels and all_match(own, partial_group.labels)
    ]
    return (
        (multi_zone(refusal, rejections, f"It must run in {zone}", zone) if zone else None)
        or _not_discovered(refusal, rejections, meant)
        or _missing_label(refusal, rejections, own, meant)
        or Guess(Weight.GENERAL if needs else Weight.ROUTINE, _no_match(refusal, rejections, needs))
    )


def _wording(needs: Requirements) -> str:
    return describe(needs) if needs else "the labels that it selects"


def _no_match(refusal: Rejection, rejections: RejectionsByPlugin, needs: Requirements) -> Detection:
    return Unconverted(
        cause=Cause.NO_MATCHING_GROUP,
        certainty=Certainty.LIKELY if rejections.partial.declared_groups and needs else Certainty.POSSIBLE,
        summary=f"The autoscaler sees no group whose new nodes would have {_wording(needs)}. The selector is wrong, "
        "unless such a group exists and is either not managed or at zero without a tag for the label.",
        suspects=(Cause.TEMPLATE_MISSING_LABEL, Cause.GROUP_NOT_DISCOVERED),
        evidence=refusal.evidence,
        fixes=(
            Fix(summary="Correct the pod's node selector or affinity, or add a group that has those labels."),
            groups_check(rejections.partial) if needs else rejections.pod_group.check("See what it selects."),
        ),
        waiting=NOTHING_CHANGES,
    )


def _not_discovered(refusal: Rejection, rejections: RejectionsByPlugin, meant: list[CloudGroup]) -> Guess | None:
    partial, needs = rejections.partial, _needs(rejections)
    if rejections.skips or not rejections.refusals.keys() <= {*_BEFORE_THE_SELECTOR}:
        return None
    left_out = [
        partial_group
        for partial_group in meant or partial.declared_groups
        if _is_left_out(partial_group, rejections, is_meant=bool(meant))
    ]
    # Up to 1.19 the scheduler tested resources before the selector.
    passed = [reason for reason in rejections.pod_group.scheduler_reasons if reason.plugin not in _BEFORE_THE_SELECTOR]
    has_nodes = bool(passed) and not refusal.mentions("match node selector")
    has_nodes |= bool(needs) and any(node.labels and all_match(needs, node.labels) for node in partial.nodes)
    unmanaged = partial.autoscaler.latest(Kind.NOT_AUTOSCALED)
    if not (left_out or (has_nodes and (unmanaged or not partial.sign_of_zero(refusal.groups)))):
        return None
    name = left_out[0].name if left_out else ""
    is_shown = bool(left_out or unmanaged)
    verdict = Unconverted(
        cause=Cause.GROUP_NOT_DISCOVERED,
        certainty=Certainty.LIKELY if is_shown and (has_nodes or meant) else Certainty.POSSIBLE,
        subject=name,
        summary=f"{f'The nodes of {name}' if name else 'Some nodes'} have {_wording(needs)}, but no group that the "
        "autoscaler manages does, so their group is not managed."
        + ("" if is_shown else " This assumes that the labels were not put on those nodes by hand."),
        suspects=() if is_shown else (Cause.NO_MATCHING_GROUP,),
        evidence=(*refusal.evidence, *evidence_of(unmanaged, rejections.pod_group.latest(Kind.FAILED_SCHEDULING))),
        fixes=(
            Fix(summary="Give that group the discovery tags, or switch autoscaling on for its pool.", when="now"),
            Fix(summary="See which groups are managed.", when="check", command=partial.commands().status()),
        ),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.SPECIFIC if is_shown else Weight.HINTED, verdict)


def _is_left_out(partial_group: CloudGroup, rejections: RejectionsByPlugin, is_meant: bool) -> bool:
    partial = rejections.partial
    if partial_group.autoscaled is not None or (partial_group.name and partial.group_named(partial_group.name)):
        return partial_group.autoscaled is False
    wanted = next(iter(partial.autoscaler.flags.discovery_tags), [_DISCOVERY_TAG])
    is_untagged = bool(partial_group.tags) and not any(
        key.startswith(names.NODE_TEMPLATE_TAG) for key in partial_group.tags
    )
    if is_untagged and not all(key in partial_group.tags for key in wanted):
        return True
    # Names compare only if the autoscaler's are built from those in the text.
    return (
        is_meant
        and bool(partial_group.name)
        and any(partial.group_named(other.name) for other in partial.declared_groups if other.name)
    )


def _missing_label(
    refusal: Rejection, rejections: RejectionsByPlugin, own: Requirements, meant: list[CloudGroup]
) -> Guess | None:
    partial = rejections.partial
    group = next(
        filter(None, (partial.group_named(partial_group.name) for partial_group in meant if partial_group.name)), None
    )
    by_value = (
        name for name in partial.empty_groups(refusal.groups) if any(is_named(name, v) for n in own for v in n.values)
    )
    group = group or next(by_value, None)
    at_maximum = rejections.skips.get(Skip.MAX_SIZE, Rejection()).groups
    zero = partial.sign_of_zero([group] if group else refusal.groups)
    if zero is None or group in at_maximum or (_needs(rejections) and not own):
        return None
    is_meant = bool(group or meant)
    if not is_meant and own and (zero.text.endswith("has no node") or _is_contradicted(own, rejections)):
        return None
    need = own[0] if own else Requirement("KEY", "In", ("VALUE",))
    name = group or next((partial_group.name for partial_group in meant), "")
    is_empty = bool(partial.empty_groups([group] if group else []))
    # A group that is merely named like the label's value may not have the label.
    is_shown = is_empty and bool(meant)
    verdict = Unconverted(
        cause=Cause.TEMPLATE_MISSING_LABEL,
        certainty=Certainty.LIKELY if is_shown else Certainty.POSSIBLE,
        subject=name,
        summary=f"While {name or 'a group'} is at zero the autoscaler knows its labels only from tags, and finds no "
        f"{_wording(own)} there."
        + (
            ""
            if is_shown
            else f" This assumes that {'' if is_empty else 'the group is at zero and that '}its nodes match."
        ),
        suspects=() if is_shown else (Cause.NO_MATCHING_GROUP,),
        evidence=(*(evidence_of(*[said for said in refusal.said if said.group == group]) or refusal.evidence), zero),
        fixes=(
            template_tag_fix(partial, group or "", "label", need.key, next(iter(need.values), "true")),
            groups_check(partial),
        ),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.SPECIFIC if is_meant else Weight.HINTED, verdict)


def _is_contradicted(own: Requirements, rejections: RejectionsByPlugin) -> bool:
    """The text gives the same key other values, so the selector is likelier at fault than a tag."""
    prefix = f"{names.NODE_TEMPLATE_TAG}label/"
    told = [
        {**partial_group.labels, **{key.removeprefix(prefix): value for key, value in partial_group.tags.items()}}
        for partial_group in rejections.partial.declared_groups
    ]
    having = [labels for labels in told if own[0].key in labels]
    return bool(having) and not any(all_match(own, labels) for labels in having)


def taint_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    pod_group = rejections.pod_group
    texts = (*refusal.reasons, *(said.detail or "" for said in refusal.said))
    found = {
        key or other: (value or told).strip() for text in texts for key, value, other, told in _TAINT.findall(text)
    }
    taints = {key: value for key, value in found.items() if "DeletionCandidate" not in key}
    if passing := [key for key in taints if PASSING_TAINT.search(key)]:
        return stale_template(refusal, rejections, f"the taint {passing[0]}")
    words = _words_of_pod(rejections)
    related = [key for key, value in taints.items() if not words.isdisjoint({key, value} - {"true"})]
    others = [key for key in taints if not _FOR_THE_SYSTEM.search(key)]
    key = next(iter(related or others or taints), "")
    shown = f"the taint {key}{'=' + taints[key] if taints[key] else ''}" if key else "a taint"
    is_alone = rejections.refusals.keys() == {"TaintToleration"} and not rejections.skips
    verdict = Unconverted(
        cause=Cause.UNTOLERATED_TAINT,
        certainty=Certainty.LIKELY if related or is_alone else Certainty.POSSIBLE,
        summary=f"New nodes of {refusal.label} would carry {shown}, which it does not tolerate."
        + ("" if related or is_alone else " This assumes that it is meant to run there."),
        evidence=refusal.evidence,
        fixes=(
            Fix(
                summary=f"If it belongs on those nodes, add a toleration for {shown}; otherwise add a group without it."
            ),
            pod_group.check("See its selector and tolerations."),
        ),
        waiting=NOTHING_CHANGES,
    )
    is_routine = bool(_needs(rejections)) or (bool(taints) and not others)
    return Guess(Weight.SPECIFIC if related else Weight.ROUTINE if is_routine else Weight.GENERAL, verdict)


def _words_of_pod(rejections: RejectionsByPlugin) -> set[str]:
    """A taint that names what the pod selects, tolerates or asks for is on the group that the pod is meant for."""
    pod_group = rejections.pod_group
    short = short_resources(list(rejections.refusals.get("NodeResourcesFit", Rejection()).reasons))
    words = {*short, *requests_of(pod_group, rejections.partial)} - {"cpu", "memory"}
    words.update([name.rpartition("/")[2] for name in words])
    words.update(word for need in _needs(rejections) for word in (need.key, *need.values))
    words.update(word for toleration in pod_group.spec.tolerations for word in (toleration.key, toleration.value))
    return words - {""}


def cordon_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    return stale_template(refusal, rejections, "its cordon")


def stale_template(refusal: Rejection, rejections: RejectionsByPlugin, what: str) -> Guess:
    zero = rejections.partial.sign_of_zero(refusal.groups)
    verdict = Unconverted(
        cause=Cause.STALE_TEMPLATE,
        certainty=Certainty.LIKELY,
        subject=refusal.subject,
        summary=f"The autoscaler's picture of a new node of {refusal.label} was copied from a node in a passing state, "
        f"and kept {what}. A real new node would not keep it.",
        suspects=(Cause.UNTOLERATED_TAINT,),
        evidence=(*refusal.evidence, *filter(None, [zero])),
        fixes=(
            Fix(summary="Add one node to the group by hand, so that the autoscaler copies a healthy one.", when="now"),
            Fix(summary="Name such taints in --startup-taint or --status-taint (--ignore-taint up to 1.28)."),
            Fix(
                summary=f"See whether a node of {listed(refusal.groups) or 'the group'} still has it.",
                when="check",
                command="kubectl get nodes -o custom-columns=NAME:.metadata.name,TAINTS:.spec.taints",
            ),
        ),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.SPECIFIC, verdict)


def port_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    spec = rejections.pod_group.spec
    ports = [str(port.host_port) for item in spec.containers for port in item.ports if port.host_port]
    verdict = Unconverted(
        cause=Cause.HOST_PORT_CONFLICT,
        certainty=Certainty.LIKELY,
        summary=f"A DaemonSet pod on each new node of {refusal.label} holds its host port {listed(ports)}".strip()
        + ".",
        evidence=refusal.evidence,
        fixes=(
            Fix(summary="Use another host port or none, or keep that DaemonSet off these nodes."),
            Fix(
                summary="Find the DaemonSet with that hostPort.",
                when="check",
                command="kubectl get daemonsets -A -o yaml",
            ),
        ),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.SPECIFIC, verdict)
