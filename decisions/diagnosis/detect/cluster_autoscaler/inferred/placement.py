"""Groups that refuse a pod for their labels, taints or ports."""

import re

from decisions.cluster import names
from decisions.cluster.cloud import CloudGroup
from decisions.cluster.names import DISCOVERY_TAG
from decisions.cluster.nodes import Taint
from decisions.cluster.selectors import Requirements, all_match, equalities
from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.cluster_autoscaler.versions import Change
from decisions.diagnosis.causes.claim_unmet import ClaimUnmet
from decisions.diagnosis.causes.group_not_discovered import GroupNotDiscovered
from decisions.diagnosis.causes.host_port_conflict import HostPortConflict
from decisions.diagnosis.causes.no_matching_group import NoMatchingGroup
from decisions.diagnosis.causes.stale_template import StaleTemplate, is_transient
from decisions.diagnosis.causes.template_missing_label import TemplateMissingLabel
from decisions.diagnosis.causes.unknown import SelectorOrDaemonSet
from decisions.diagnosis.causes.untolerated_taint import UntoleratedTaint
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.partial_cluster import is_named
from decisions.diagnosis.detect.cluster_autoscaler.inferred.node_resources_fit import requests_of, short_resources
from decisions.diagnosis.detect.cluster_autoscaler.inferred.rejections import (
    Guess,
    Rejection,
    RejectionsByPlugin,
    Strength,
)
from decisions.diagnosis.detect.cluster_autoscaler.inferred.topology import multi_zone
from decisions.diagnosis.detect.daemonset_pod import daemonset_pod
from decisions.diagnosis.detect.unlisted_pods import may_have_unseen_owner
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of

_TAINT = re.compile(r'taint \{([^:{}\s]+): ?([^{}]*)\}|Taint\{Key:"([^"]+)", Value:"([^"]*)"')
_FOR_THE_SYSTEM = re.compile(r"node-role\.kubernetes\.io/|CriticalAddonsOnly|compute-type")
_ON_EVERY_TEMPLATE = (*names.ZONE_KEYS[:2], names.REGION, names.INSTANCE_TYPE, "kubernetes.io/os", "kubernetes.io/arch")
_BEFORE_THE_SELECTOR = ("NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", None)


def _needs(rejections: RejectionsByPlugin) -> Requirements:
    spec = rejections.pod_group.spec
    required = spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    return equalities(spec.node_selector) + (terms[0].match_expressions if terms else ())


def selector_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    needs = _needs(rejections)
    own = tuple(need for need in needs if need.key not in _ON_EVERY_TEMPLATE)
    zone = next((need.values[0] for need in needs if need.key in names.ZONE_KEYS and need.values), None)
    meant = [one for one in rejections.partial.declared_groups if own and one.labels and all_match(own, one.labels)]
    return (
        (multi_zone(refusal, rejections, zone) if zone else None)
        or (None if needs else _of_a_daemonset(refusal, rejections))
        or _missing_instance_type(refusal, rejections, needs)
        or _not_discovered(refusal, rejections, meant)
        or _missing_label(refusal, rejections, own, meant)
        or Guess(Strength.GENERAL if needs else Strength.ROUTINE, _no_match(refusal, rejections, needs))
    )


def _of_a_daemonset(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess | None:
    """A DaemonSet's pod has an affinity for one node, so older versions refuse it on every group."""
    pod_group, partial = rejections.pod_group, rejections.partial
    autoscaler, scheduled = partial.autoscaler, pod_group.latest(Kind.FAILED_SCHEDULING)
    if not (pod_group.pod_names and may_have_unseen_owner(pod_group)):
        return None
    if autoscaler.version and Change.IGNORES_DAEMONSET_PODS in autoscaler.behaviour:
        return None
    if scheduled and scheduled.count:
        elsewhere = sum(reason.count or 0 for reason in scheduled.reasons if reason.plugin == "NodeAffinity")
        siblings = {
            pod.name
            for pod in partial.frame.fragments.pods
            if pod.name.rpartition("-")[0] == next(iter(pod_group.pod_names)).rpartition("-")[0]
        }
        is_one_on_each_node = elsewhere + 1 == scheduled.count == len(siblings) > 1
        return Guess(Strength.SPECIFIC, daemonset_pod(pod_group)) if is_one_on_each_node else None
    if autoscaler.version is None or partial.sign_of_zero(refusal.groups):
        return None
    suspects = (Cause.DAEMONSET_POD, Cause.NO_MATCHING_GROUP, Cause.TEMPLATE_MISSING_LABEL)
    return Guess(Strength.ROUTINE, SelectorOrDaemonSet(suspects=suspects, evidence=refusal.evidence))


def _missing_instance_type(refusal: Rejection, rejections: RejectionsByPlugin, needs: Requirements) -> Guess | None:
    """The pod selects only an instance type, and a group of that type is at zero."""
    partial = rejections.partial
    if rejections.skips or len(needs) != 1 or needs[0].key != names.INSTANCE_TYPE:
        return None
    for one in partial.declared_groups:
        labels = {names.INSTANCE_TYPE: next(iter(one.instance_types), "")}
        if one.target == 0 and one.autoscaled is not False and one.instance_types and all_match(needs, labels):
            found = TemplateMissingLabel(
                certainty=Certainty.POSSIBLE,
                subject=partial.group_named(one.name) or one.name,
                suspects=(Cause.GROUP_NOT_DISCOVERED,),
                evidence=(*refusal.evidence, *filter(None, [partial.sign_of_zero([one.name])])),
                labels=labels,
            )
            return Guess(Strength.SPECIFIC, found)
    return None


def _no_match(refusal: Rejection, rejections: RejectionsByPlugin, needs: Requirements) -> Detection:
    return NoMatchingGroup(
        on=refusal.on,
        certainty=Certainty.LIKELY if rejections.partial.declared_groups and needs else Certainty.POSSIBLE,
        suspects=(Cause.TEMPLATE_MISSING_LABEL, Cause.GROUP_NOT_DISCOVERED),
        evidence=refusal.evidence,
        missing=needs,
    )


def _not_discovered(refusal: Rejection, rejections: RejectionsByPlugin, meant: list[CloudGroup]) -> Guess | None:
    partial, needs = rejections.partial, _needs(rejections)
    if rejections.skips or not rejections.refusals.keys() <= {*_BEFORE_THE_SELECTOR}:
        return None
    left_out = [one for one in meant or partial.declared_groups if _is_left_out(one, rejections, is_meant=bool(meant))]
    # Up to 1.19 the scheduler tested resources before the selector.
    passed = [reason for reason in rejections.pod_group.scheduler_reasons if reason.plugin not in _BEFORE_THE_SELECTOR]
    has_nodes = bool(passed) and not refusal.mentions("match node selector")
    has_nodes |= bool(needs) and any(node.labels and all_match(needs, node.labels) for node in partial.nodes)
    unmanaged = partial.autoscaler.latest(Kind.NOT_AUTOSCALED)
    if not (left_out or (has_nodes and (unmanaged or not partial.sign_of_zero(refusal.groups)))):
        return None
    name = left_out[0].name if left_out else ""
    is_shown = bool(left_out or unmanaged)
    verdict = GroupNotDiscovered(
        certainty=Certainty.LIKELY if is_shown and (has_nodes or meant) else Certainty.POSSIBLE,
        subject=name,
        suspects=() if is_shown else (Cause.NO_MATCHING_GROUP,),
        evidence=(*refusal.evidence, *evidence_of(unmanaged, rejections.pod_group.latest(Kind.FAILED_SCHEDULING))),
        needs=needs,
    )
    return Guess(Strength.SPECIFIC if is_shown else Strength.HINTED, verdict)


def _is_left_out(one: CloudGroup, rejections: RejectionsByPlugin, is_meant: bool) -> bool:
    partial = rejections.partial
    if one.autoscaled is not None or (one.name and partial.group_named(one.name)):
        return one.autoscaled is False
    wanted = next(iter(partial.autoscaler.flags.discovery_tags), [DISCOVERY_TAG])
    is_untagged = bool(one.tags) and not any(key.startswith(names.NODE_TEMPLATE_TAG) for key in one.tags)
    if is_untagged and not all(key in one.tags for key in wanted):
        return True
    # Names compare only if the autoscaler's are built from those in the text.
    return (
        is_meant
        and bool(one.name)
        and any(partial.group_named(other.name) for other in partial.declared_groups if other.name)
    )


def _missing_label(
    refusal: Rejection, rejections: RejectionsByPlugin, own: Requirements, meant: list[CloudGroup]
) -> Guess | None:
    partial = rejections.partial
    group = next(filter(None, (partial.group_named(one.name) for one in meant if one.name)), None)
    by_value = (
        name for name in partial.empty_groups(refusal.groups) if any(is_named(name, v) for n in own for v in n.values)
    )
    group = group or next(by_value, None)
    at_maximum = rejections.skips.get(Skip.MAX_SIZE, Rejection()).groups
    zero = partial.sign_of_zero([group] if group else refusal.groups)
    if zero is None or group in at_maximum or (_needs(rejections) and not own):
        return None
    is_meant = bool(group or meant)
    if not is_meant and own and (partial.empty_groups(refusal.groups) or _is_contradicted(own, rejections)):
        return None
    # A group that is merely named like the label's value may not have the label.
    is_shown = bool(meant and group and partial.empty_groups([group]))
    found = TemplateMissingLabel(
        certainty=Certainty.LIKELY if is_shown else Certainty.POSSIBLE,
        subject=group or next((one.name for one in meant), ""),
        suspects=() if is_shown else (Cause.NO_MATCHING_GROUP,),
        evidence=(*(evidence_of(*[said for said in refusal.said if said.group == group]) or refusal.evidence), zero),
        labels={need.key: next(iter(need.values), "true") for need in own[:1]},
    )
    return Guess(Strength.SPECIFIC if is_meant else Strength.HINTED, found)


def _is_contradicted(own: Requirements, rejections: RejectionsByPlugin) -> bool:
    """The text gives the same key other values, so the selector is likelier at fault than a tag."""
    prefix = f"{names.NODE_TEMPLATE_TAG}label/"
    told = [
        {**one.labels, **{key.removeprefix(prefix): value for key, value in one.tags.items()}}
        for one in rejections.partial.declared_groups
    ]
    having = [labels for labels in told if own[0].key in labels]
    return bool(having) and not any(all_match(own, labels) for labels in having)


def taints_in(reasons: list[str]) -> dict[str, str]:
    """The key and value of each taint that the reasons name."""
    found = {
        key or other: (value or text).strip() for one in reasons for key, value, other, text in _TAINT.findall(one)
    }
    return {key: value for key, value in found.items() if "DeletionCandidate" not in key}


def taint_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    taints = taints_in([*refusal.reasons, *(said.detail or "" for said in refusal.said)])
    if transient := [key for key in taints if is_transient(key)]:
        return stale_template(refusal, rejections, (Taint(transient[0], effect=""),))
    words = _words_of_pod(rejections)
    related = [key for key, value in taints.items() if not words.isdisjoint({key, value} - {"true"})]
    others = [key for key in taints if not _FOR_THE_SYSTEM.search(key)]
    key = next(iter(related or others or taints), "")
    is_alone = rejections.refusals.keys() == {"TaintToleration"} and not rejections.skips
    untolerated = UntoleratedTaint(
        on=refusal.on,
        certainty=Certainty.LIKELY if related or is_alone else Certainty.POSSIBLE,
        evidence=refusal.evidence,
        taints=(Taint(key, taints[key], ""),) if key else (),
    )
    if related:
        return Guess(Strength.SPECIFIC, untolerated)
    return Guess(Strength.ROUTINE if _needs(rejections) or (taints and not others) else Strength.GENERAL, untolerated)


def _words_of_pod(rejections: RejectionsByPlugin) -> set[str]:
    """A taint that names what the pod selects, tolerates or asks for is on the group that the pod is meant for."""
    pod_group = rejections.pod_group
    short = short_resources(list(rejections.refusals.get("NodeResourcesFit", Rejection()).reasons))
    words = {*short, *requests_of(pod_group, rejections.partial)} - {"cpu", "memory"}
    words.update([name.rpartition("/")[2] for name in words])
    words.update(word for need in _needs(rejections) for word in (need.key, *need.values))
    words.update(word for toleration in pod_group.spec.tolerations for word in (toleration.key, toleration.value))
    return words - {""}


def stale_template(refusal: Rejection, rejections: RejectionsByPlugin, taints: tuple[Taint, ...] = ()) -> Guess:
    """Without taints, the template is cordoned."""
    zero = rejections.partial.sign_of_zero(refusal.groups)
    suspects = (Cause.UNTOLERATED_TAINT,)
    found = StaleTemplate(on=refusal.on, subject=refusal.subject, suspects=suspects, taints=taints)
    return Guess(Strength.SPECIFIC, found.with_evidence(*refusal.evidence, *filter(None, [zero])))


def claim_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    """Every group without the devices gives this answer, so a group that was skipped explains more."""
    return Guess(Strength.HINTED, ClaimUnmet(on=refusal.on, evidence=refusal.evidence))


def port_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    ports = (port.host_port for item in rejections.pod_group.spec.containers for port in item.ports if port.host_port)
    return Guess(Strength.SPECIFIC, HostPortConflict(on=refusal.on, evidence=refusal.evidence, ports=tuple(ports)))
