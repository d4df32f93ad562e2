"""Groups that refuse a pod for where they are: its volumes, its spread and its affinity to other pods."""

import re
import shlex

from decisions.cluster import names
from decisions.cluster.podspec import PodAffinityTerm
from decisions.cluster.selectors import Requirement, describe
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.inferred.advice import groups_check, rerun_check, template_tag_fix
from decisions.diagnosis.detect.inferred.rejections import NOTHING_CHANGES, Guess, Rejection, RejectionsByPlugin, Weight
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import evidence_of

_UNBOUND = re.compile(r"unbound|not found|being deleted|non-existent|to bind|waiting for ephemeral|enough free storage")
_OF_ONE_NODE = re.compile(r"host|node(?:[-_.]?(?:name|id))?$|instance[-_]?id|machine|uuid", re.IGNORECASE)
_OF_MANY_NODES = re.compile(r"zone|region|rack|pool|group|type|role", re.IGNORECASE)


def multi_zone(refusal: Rejection, rejections: RejectionsByPlugin, need: str, zone: str | None = None) -> Guess | None:
    spanning = rejections.partial.spanning_group(refusal.groups, zone)
    if spanning is None:
        return None
    group, shown = spanning
    simulated = next(reversed(rejections.partial.autoscaler.about_group(group, Kind.MULTI_ZONE)), None)
    if simulated and zone and simulated.detail == zone:
        return None
    is_shown = not rejections.partial.is_remark(shown)
    verdict = Unconverted(
        cause=Cause.MULTI_ZONE_GROUP,
        certainty=Certainty.LIKELY if is_shown else Certainty.POSSIBLE,
        subject=group,
        summary=f"{need}. {group or 'The group'} spans several zones, but the autoscaler tests a new node in "
        f"{'just one' if simulated is None else f'just one, such as {simulated.detail}'}, and so refuses."
        + ("" if is_shown else " This assumes that the group spans zones, as the text says."),
        evidence=(*refusal.evidence, shown),
        fixes=(
            Fix(summary="Raise the group's size by hand until a node starts in the zone that it needs.", when="now"),
            Fix(summary="Use one group for each zone, with --balance-similar-node-groups."),
            groups_check(rejections.partial),
        ),
        waiting=Waiting(
            helps=False, summary="It changes only if the autoscaler happens to copy a node in another zone."
        ),
    )
    return Guess(Weight.SPECIFIC if is_shown else Weight.HINTED, verdict)


def unbound_volume(pod_group: PodGroup, reasons: list[str], evidence: tuple[Evidence, ...]) -> Detection | None:
    reason = next(filter(_UNBOUND.search, reasons), None)
    if reason is None:
        return None
    command = shlex.join(("kubectl", "-n", pod_group.namespace or "NAMESPACE", "describe", "pvc"))
    return Unconverted(
        cause=Cause.VOLUME_UNBOUND,
        certainty=Certainty.LIKELY,
        summary=f"It has no volume to use, and a new node would not give it one: {reason}.",
        evidence=evidence,
        fixes=(
            Fix(summary="Create the claim if it is missing, or repair its storage class and provisioner.", when="now"),
            Fix(summary="The claim's events say why it is not bound.", when="check", command=command),
        ),
        waiting=Waiting(summary="It helps only if the volume is still being provisioned."),
    )


def volume_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    partial, need = rejections.partial, _volume_need(rejections)
    zone = need.values[0] if need else None
    conflicts = refusal.mentions("affinity") or refusal.mentions("zone")
    if not conflicts and (unbound := unbound_volume(rejections.pod_group, list(refusal.reasons), refusal.evidence)):
        return Guess(Weight.HINTED if refusal.mentions("to bind") else Weight.EVERY_NODE, unbound)
    where = zone or "one zone"
    if found := _missing_zone_label(refusal, rejections, need) or multi_zone(
        refusal, rejections, f"Its volume is in {where}", zone
    ):
        return found
    zones = {own for partial_group in partial.declared_groups for own in partial_group.zones}
    is_shown = bool(zone and zones) and zone not in zones
    verdict = Unconverted(
        cause=Cause.VOLUME_ZONE,
        certainty=Certainty.LIKELY if is_shown else Certainty.POSSIBLE,
        summary=f"Its volume is tied to {where}, and the autoscaler sees no group that would start a node there."
        + ("" if is_shown else " This assumes that no group spans several zones."),
        suspects=() if is_shown else (Cause.MULTI_ZONE_GROUP, Cause.TEMPLATE_MISSING_LABEL),
        evidence=refusal.evidence,
        fixes=(
            Fix(summary=f"Add a group in {zone or 'that zone'}, or restore the volume in a zone that has one."),
            groups_check(partial),
        ),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.SPECIFIC if is_shown else Weight.HINTED, verdict)


def _volume_need(rejections: RejectionsByPlugin) -> Requirement | None:
    """The zone of the pod's volume, taking a lone volume in the text to be its own."""
    volumes = list(rejections.partial.frame.cluster.volumes.values())
    claims = {
        item.persistent_volume_claim.claim_name
        for item in rejections.pod_group.spec.volumes
        if item.persistent_volume_claim
    }
    own = [volume for volume in volumes if volume.spec.claim_ref and volume.spec.claim_ref.name in claims]
    for volume in own or volumes[: len(volumes) == 1]:
        required = volume.spec.node_affinity.required
        needs = [need for term in (required.node_selector_terms if required else ()) for need in term.match_expressions]
        needs += [Requirement(key, "In", (value,)) for key, value in volume.labels.items()]
        return next((need for need in needs if "zone" in need.key and need.values), None)
    return None


def _missing_zone_label(refusal: Rejection, rejections: RejectionsByPlugin, need: Requirement | None) -> Guess | None:
    """A group in the volume's own zone that still refuses it can only lack the label."""
    if need is None:
        return None
    partial, zone = rejections.partial, need.values[0]
    declared = [
        partial.group_named(partial_group.name) or partial_group.name
        for partial_group in partial.declared_groups
        if partial_group.zones == [zone]
    ]
    named = [group for group in refusal.groups if zone in group or f"-{zone[-2:]}-" in f"{group}-"]
    for group in (*declared, *named):
        if (not refusal.groups or group in refusal.groups) and (zero := partial.sign_of_zero([group])):
            verdict = Unconverted(
                cause=Cause.TEMPLATE_MISSING_LABEL,
                certainty=Certainty.LIKELY if partial.empty_groups([group]) else Certainty.POSSIBLE,
                subject=group,
                summary=f"Its volume needs {need}. {group or 'A group'} is in that zone, but while it is at zero the "
                "autoscaler knows its labels only from its tags.",
                evidence=(*refusal.evidence, zero),
                fixes=(template_tag_fix(partial, group, "label", need.key, zone), groups_check(partial)),
                waiting=NOTHING_CHANGES,
            )
            return Guess(Weight.SPECIFIC if refusal.groups or not rejections.skips else Weight.HINTED, verdict)
    return None


def spread_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    keys = [item.topology_key for item in rejections.pod_group.spec.topology_spread_constraints if item.is_hard]
    lacks_key = refusal.mentions("missing required label")
    is_zonal = not keys or any(key in names.ZONE_KEYS for key in keys)
    if (
        is_zonal
        and not lacks_key
        and (found := multi_zone(refusal, rejections, "Its spread needs a node in another zone"))
    ):
        return found
    key = " and ".join(keys) or "its topology key"
    verdict = Unconverted(
        cause=Cause.TOPOLOGY_SPREAD_UNMET,
        certainty=Certainty.LIKELY if lacks_key else Certainty.POSSIBLE,
        summary=f"Its spread needs a label for {key}, which the autoscaler does not expect on {refusal.label}."
        if lacks_key
        else f"Its spread over {key} needs a node in a domain that no group reaches, if no group spans several zones.",
        suspects=(Cause.TEMPLATE_MISSING_LABEL if lacks_key else Cause.MULTI_ZONE_GROUP,),
        evidence=refusal.evidence,
        fixes=(
            Fix(summary="Give every domain a group whose nodes and tags have that label, or use ScheduleAnyway."),
            rerun_check("A re-run tells which domain it needs."),
        ),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.HINTED, verdict)


def affinity_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    affinity = rejections.pod_group.spec.affinity
    terms = affinity.pod_anti_affinity.required
    # Up to 1.21 each refusal also had a reason that names both kinds.
    is_vague = not (refusal.mentions("pod anti-affinity") or refusal.mentions("pods anti-affinity"))
    if refusal.mentions("pod affinity rules") or (is_vague and affinity.pod_affinity.required and not terms):
        return Guess(Weight.HINTED, _affinity_unmet(refusal, rejections))
    if found := next(filter(None, (_per_node_term(term, refusal, rejections) for term in terms)), None):
        return Guess(Weight.SPECIFIC, found)
    is_zonal = not terms or any(term.topology_key in names.ZONE_KEYS for term in terms)
    if is_zonal and (spanning := multi_zone(refusal, rejections, "Its anti-affinity needs a node in another zone")):
        return spanning
    whose = "Another pod's" if refusal.mentions("existing pods") else "Its"
    verdict = Unconverted(
        cause=Cause.ANTI_AFFINITY_UNMET,
        certainty=Certainty.POSSIBLE,
        summary=f"{whose} anti-affinity rules out a new node of {refusal.label}, so every domain within reach is "
        "taken. This assumes that no group spans several zones"
        + ("." if terms else ", and that the term matches no DaemonSet pod."),
        suspects=(
            Cause.MULTI_ZONE_GROUP,
            *(() if terms else (Cause.ANTI_AFFINITY_DAEMONSET, Cause.ANTI_AFFINITY_COPIED_LABEL)),
        ),
        evidence=refusal.evidence,
        fixes=(
            Fix(summary="Add a group in another domain, run fewer replicas, or make the term preferred."),
            groups_check(rejections.partial) if terms else rejections.pod_group.check("See its anti-affinity terms."),
        ),
        waiting=NOTHING_CHANGES,
    )
    return Guess(Weight.HINTED, verdict)


def _per_node_term(term: PodAffinityTerm, refusal: Rejection, rejections: RejectionsByPlugin) -> Detection | None:
    key = term.topology_key
    if key == names.HOSTNAME:
        selected = describe(term.label_selector.requirements) if term.label_selector else "what it selects"
        return Unconverted(
            cause=Cause.ANTI_AFFINITY_DAEMONSET,
            certainty=Certainty.LIKELY,
            summary=f"A new node holds nothing but DaemonSet pods, yet the autoscaler refuses it there, so its "
            f"anti-affinity to pods with {selected} must match one of them. NotIn also matches pods without the label.",
            evidence=refusal.evidence,
            fixes=(
                Fix(summary="Narrow the term to the pods that it means, such as by adding Exists for the same key."),
                rerun_check("A re-run names the DaemonSet."),
            ),
            waiting=NOTHING_CHANGES,
        )
    if not key or _OF_MANY_NODES.search(key.rpartition("/")[2]):
        return None
    return Unconverted(
        cause=Cause.ANTI_AFFINITY_COPIED_LABEL,
        certainty=Certainty.LIKELY if _OF_ONE_NODE.search(key) else Certainty.POSSIBLE,
        summary=f"The autoscaler pictures a new node as a copy of an old one, {key} included, so the term sees "
        "the old node's pods on it. This assumes that each real node has its own value of that label.",
        suspects=(Cause.ANTI_AFFINITY_UNMET,),
        evidence=refusal.evidence,
        fixes=(
            Fix(summary=f"Use {names.HOSTNAME} as the topologyKey, which each copy gets afresh."),
            Fix(
                summary="See the label's values.",
                when="check",
                command=shlex.join(("kubectl", "get", "nodes", "-L", key)),
            ),
        ),
        waiting=NOTHING_CHANGES,
    )


def _affinity_unmet(refusal: Rejection, rejections: RejectionsByPlugin) -> Detection:
    scheduler = rejections.pod_group.latest(Kind.FAILED_SCHEDULING)
    return Unconverted(
        cause=Cause.POD_AFFINITY_UNMET,
        certainty=Certainty.LIKELY,
        summary=f"It must run beside certain other pods, and a new node of {refusal.label} would not be beside them.",
        evidence=(*refusal.evidence, *evidence_of(scheduler)),
        fixes=(
            Fix(summary="Make room where those pods run, or start them if they are missing.", when="now"),
            Fix(summary="Make the affinity preferred, or widen its topologyKey from the node to the zone."),
            rejections.pod_group.check("See its affinity terms."),
        ),
        waiting=NOTHING_CHANGES,
    )
