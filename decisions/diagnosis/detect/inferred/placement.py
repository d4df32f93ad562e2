"""Groups that refuse a pod for their labels, taints or ports."""

import re

from decisions.cluster import names
from decisions.cluster.selectors import Requirement, Requirements, all_match, describe, equalities
from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.inferred.advice import groups_check, template_tag_fix
from decisions.diagnosis.detect.inferred.node_resources_fit import requests_of, short_resources
from decisions.diagnosis.detect.inferred.partial_cluster import is_named
from decisions.diagnosis.detect.inferred.rejections import NOTHING_CHANGES, Guess, Hearing, Refusal, Weight
from decisions.diagnosis.detect.inferred.topology import multi_zone
from decisions.diagnosis.fragments import GroupSketch
from decisions.diagnosis.verdict import Fix, Verdict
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


def _needs(hearing: Hearing) -> Requirements:
    spec = hearing.story.spec
    required = spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    return equalities(spec.node_selector) + (terms[0].match_expressions if terms else ())


def selector_refusal(refusal: Refusal, hearing: Hearing) -> Guess:
    needs = _needs(hearing)
    own = tuple(need for need in needs if need.key not in _ON_EVERY_TEMPLATE)
    zone = next((need.values[0] for need in needs if need.key in names.ZONE_KEYS and need.values), None)
    meant = [sketch for sketch in hearing.lore.sketches if own and sketch.labels and all_match(own, sketch.labels)]
    return (
        (multi_zone(refusal, hearing, f"It must run in {zone}", zone) if zone else None)
        or _not_discovered(refusal, hearing, meant)
        or _missing_label(refusal, hearing, own, meant)
        or Guess(Weight.GENERAL if needs else Weight.ROUTINE, _no_match(refusal, hearing, needs))
    )


def _wording(needs: Requirements) -> str:
    return describe(needs) if needs else "the labels that it selects"


def _no_match(refusal: Refusal, hearing: Hearing, needs: Requirements) -> Verdict:
    return Verdict(
        cause=Cause.NO_MATCHING_GROUP,
        certainty=Certainty.LIKELY if hearing.lore.sketches and needs else Certainty.POSSIBLE,
        summary=f"The autoscaler sees no group whose new nodes would have {_wording(needs)}. The selector is wrong, "
        "unless such a group exists and is either not managed or at zero without a tag for the label.",
        suspects=(Cause.TEMPLATE_MISSING_LABEL, Cause.GROUP_NOT_DISCOVERED),
        evidence=refusal.evidence,
        fixes=(
            Fix(summary="Correct the pod's node selector or affinity, or add a group that has those labels."),
            groups_check(hearing.lore) if needs else hearing.story.check("See what it selects."),
        ),
        waiting=NOTHING_CHANGES,
    )


def _not_discovered(refusal: Refusal, hearing: Hearing, meant: list[GroupSketch]) -> Guess | None:
    lore, needs = hearing.lore, _needs(hearing)
    if hearing.skips or not hearing.refusals.keys() <= {*_BEFORE_THE_SELECTOR}:
        return None
    left_out = [sketch for sketch in meant or lore.sketches if _is_left_out(sketch, hearing, is_meant=bool(meant))]
    # Up to 1.19 the scheduler tested resources before the selector.
    passed = [reason for reason in hearing.story.scheduler_reasons if reason.plugin not in _BEFORE_THE_SELECTOR]
    has_nodes = bool(passed) and not refusal.mentions("match node selector")
    has_nodes |= bool(needs) and any(node.labels and all_match(needs, node.labels) for node in lore.nodes)
    unmanaged = lore.witness.latest(Kind.NOT_AUTOSCALED)
    if not (left_out or (has_nodes and (unmanaged or not lore.sign_of_zero(refusal.groups)))):
        return None
    name = left_out[0].name if left_out else ""
    is_shown = bool(left_out or unmanaged)
    verdict = Verdict(
        cause=Cause.GROUP_NOT_DISCOVERED,
        certainty=Certainty.LIKELY if is_shown and (has_nodes or meant) else Certainty.POSSIBLE,
        subject=name,
        summary=f"{f'The nodes of {name}' if name else 'Some nodes'} have {_wording(needs)}, but no group that the "
        "autoscaler manages does, so their group is not managed."
        + ("" if is_shown else " This assumes that the labels were not put on those nodes by hand."),
        suspects=() if is_shown else (Cause.NO_MATCHING_GROUP,),
        evidence=(*refusal.evidence, *evidence_of(unmanaged, hearing.story.latest(Kind.FAILED_SCHEDULING))),
        fixes=(
            Fix(summary="Give that group the discovery tags, or switch autoscaling on for its pool.", when="now"),
            Fix(summary="See which groups are managed.", when="check", command=lore.commands().status()),
        ),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.SPECIFIC if is_shown else Weight.HINTED, verdict)


def _is_left_out(sketch: GroupSketch, hearing: Hearing, is_meant: bool) -> bool:
    lore = hearing.lore
    if sketch.autoscaled is not None or (sketch.name and lore.group_named(sketch.name)):
        return sketch.autoscaled is False
    wanted = next(iter(lore.witness.flags.discovery_tags), [_DISCOVERY_TAG])
    is_untagged = bool(sketch.tags) and not any(key.startswith(names.NODE_TEMPLATE_TAG) for key in sketch.tags)
    if is_untagged and not all(key in sketch.tags for key in wanted):
        return True
    # Names compare only if the autoscaler's are built from those in the text.
    return is_meant and bool(sketch.name) and any(lore.group_named(other.name) for other in lore.sketches if other.name)


def _missing_label(refusal: Refusal, hearing: Hearing, own: Requirements, meant: list[GroupSketch]) -> Guess | None:
    lore = hearing.lore
    group = next(filter(None, (lore.group_named(sketch.name) for sketch in meant if sketch.name)), None)
    by_value = (
        name for name in lore.empty_groups(refusal.groups) if any(is_named(name, v) for n in own for v in n.values)
    )
    group = group or next(by_value, None)
    at_maximum = hearing.skips.get(Skip.MAX_SIZE, Refusal()).groups
    zero = lore.sign_of_zero([group] if group else refusal.groups)
    if zero is None or group in at_maximum or (_needs(hearing) and not own):
        return None
    is_meant = bool(group or meant)
    if not is_meant and own and (zero.text.endswith("has no node") or _is_contradicted(own, hearing)):
        return None
    need = own[0] if own else Requirement("KEY", "In", ("VALUE",))
    name = group or next((sketch.name for sketch in meant), "")
    is_empty = bool(lore.empty_groups([group] if group else []))
    # A group that is merely named like the label's value may not have the label.
    is_shown = is_empty and bool(meant)
    verdict = Verdict(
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
            template_tag_fix(lore, group or "", "label", need.key, next(iter(need.values), "true")),
            groups_check(lore),
        ),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.SPECIFIC if is_meant else Weight.HINTED, verdict)


def _is_contradicted(own: Requirements, hearing: Hearing) -> bool:
    """The text gives the same key other values, so the selector is likelier at fault than a tag."""
    prefix = f"{names.NODE_TEMPLATE_TAG}label/"
    told = [
        {**sketch.labels, **{key.removeprefix(prefix): value for key, value in sketch.tags.items()}}
        for sketch in hearing.lore.sketches
    ]
    having = [labels for labels in told if own[0].key in labels]
    return bool(having) and not any(all_match(own, labels) for labels in having)


def taint_refusal(refusal: Refusal, hearing: Hearing) -> Guess:
    story = hearing.story
    texts = (*refusal.reasons, *(said.detail or "" for said in refusal.said))
    found = {
        key or other: (value or told).strip() for text in texts for key, value, other, told in _TAINT.findall(text)
    }
    taints = {key: value for key, value in found.items() if "DeletionCandidate" not in key}
    if passing := [key for key in taints if PASSING_TAINT.search(key)]:
        return stale_template(refusal, hearing, f"the taint {passing[0]}")
    words = _words_of_pod(hearing)
    related = [key for key, value in taints.items() if not words.isdisjoint({key, value} - {"true"})]
    others = [key for key in taints if not _FOR_THE_SYSTEM.search(key)]
    key = next(iter(related or others or taints), "")
    shown = f"the taint {key}{'=' + taints[key] if taints[key] else ''}" if key else "a taint"
    is_alone = hearing.refusals.keys() == {"TaintToleration"} and not hearing.skips
    verdict = Verdict(
        cause=Cause.UNTOLERATED_TAINT,
        certainty=Certainty.LIKELY if related or is_alone else Certainty.POSSIBLE,
        summary=f"New nodes of {refusal.label} would carry {shown}, which it does not tolerate."
        + ("" if related or is_alone else " This assumes that it is meant to run there."),
        evidence=refusal.evidence,
        fixes=(
            Fix(
                summary=f"If it belongs on those nodes, add a toleration for {shown}; otherwise add a group without it."
            ),
            story.check("See its selector and tolerations."),
        ),
        waiting=NOTHING_CHANGES,
    )
    is_routine = bool(_needs(hearing)) or (bool(taints) and not others)
    return Guess(Weight.SPECIFIC if related else Weight.ROUTINE if is_routine else Weight.GENERAL, verdict)


def _words_of_pod(hearing: Hearing) -> set[str]:
    """A taint that names what the pod selects, tolerates or asks for is on the group that the pod is meant for."""
    story = hearing.story
    short = short_resources(list(hearing.refusals.get("NodeResourcesFit", Refusal()).reasons))
    words = {*short, *requests_of(story, hearing.lore)} - {"cpu", "memory"}
    words.update([name.rpartition("/")[2] for name in words])
    words.update(word for need in _needs(hearing) for word in (need.key, *need.values))
    words.update(word for toleration in story.spec.tolerations for word in (toleration.key, toleration.value))
    return words - {""}


def cordon_refusal(refusal: Refusal, hearing: Hearing) -> Guess:
    return stale_template(refusal, hearing, "its cordon")


def stale_template(refusal: Refusal, hearing: Hearing, what: str) -> Guess:
    zero = hearing.lore.sign_of_zero(refusal.groups)
    verdict = Verdict(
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


def port_refusal(refusal: Refusal, hearing: Hearing) -> Guess:
    spec = hearing.story.spec
    ports = [str(port.host_port) for item in spec.containers for port in item.ports if port.host_port]
    verdict = Verdict(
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
