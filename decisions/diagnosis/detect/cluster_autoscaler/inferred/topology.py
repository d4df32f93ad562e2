"""Groups that refuse a pod for where they are: its volumes, its spread and its affinity to other pods."""

import re
from collections.abc import Iterable

from decisions.cluster import names
from decisions.cluster.podspec import PodAffinityTerm
from decisions.cluster.selectors import Requirement
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.diagnosis.causes.anti_affinity_copied_label import AntiAffinityCopiedLabel, names_a_node
from decisions.diagnosis.causes.anti_affinity_daemonset import AntiAffinityDaemonSet
from decisions.diagnosis.causes.anti_affinity_unmet import AntiAffinityUnmet
from decisions.diagnosis.causes.multi_zone_group import MultiZoneGroup
from decisions.diagnosis.causes.pod_affinity_unmet import PodAffinityUnmet
from decisions.diagnosis.causes.template_missing_label import TemplateMissingLabel
from decisions.diagnosis.causes.topology_spread_unmet import TopologySpreadUnmet
from decisions.diagnosis.causes.volume_unbound import VolumeUnbound
from decisions.diagnosis.causes.volume_zone import VolumeZone
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.detect.cluster_autoscaler.inferred.rejections import (
    Guess,
    Rejection,
    RejectionsByPlugin,
    Strength,
)
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.verdict import Evidence
from decisions.diagnosis.words import evidence_of

_UNBOUND = re.compile(r"unbound|not found|being deleted|non-existent|to bind|waiting for ephemeral|enough free storage")
_OF_MANY_NODES = re.compile(r"zone|region|rack|pool|group|type|role", re.IGNORECASE)


def multi_zone(refusal: Rejection, rejections: RejectionsByPlugin, zone: str | None = None) -> Guess | None:
    spanning = rejections.partial.spanning_group(refusal.groups, zone)
    if spanning is None:
        return None
    group, shown = spanning
    simulated = next(reversed(rejections.partial.autoscaler.about_group(group, Kind.MULTI_ZONE)), None)
    if simulated and zone and simulated.detail == zone:
        return None
    found = MultiZoneGroup(
        subject=group,
        evidence=(*refusal.evidence, shown),
        simulated_in=simulated.detail if simulated else None,
        would_fit_in=zone,
    )
    return Guess(Strength.SPECIFIC, found)


def unbound_volume(reasons: Iterable[str], evidence: tuple[Evidence, ...]) -> Detection | None:
    reason = next(filter(_UNBOUND.search, reasons), None)
    return VolumeUnbound.from_reason(reason, evidence) if reason else None


def volume_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    partial, need = rejections.partial, _volume_need(rejections)
    zone = need.values[0] if need else None
    conflicts = refusal.mentions("affinity") or refusal.mentions("zone")
    if not conflicts and (unbound := unbound_volume(refusal.reasons, refusal.evidence)):
        return Guess(Strength.HINTED if refusal.mentions("to bind") else Strength.EVERY_NODE, unbound)
    if found := _missing_zone_label(refusal, rejections, need) or multi_zone(refusal, rejections, zone):
        return found
    zones = {own for one in partial.declared_groups for own in one.zones}
    is_shown = bool(zone and zones) and zone not in zones
    verdict = VolumeZone(
        certainty=Certainty.LIKELY if is_shown else Certainty.POSSIBLE,
        suspects=() if is_shown else (Cause.MULTI_ZONE_GROUP, Cause.TEMPLATE_MISSING_LABEL),
        evidence=refusal.evidence,
        zone=zone,
    )
    return Guess(Strength.SPECIFIC if is_shown else Strength.HINTED, verdict)


def _volume_need(rejections: RejectionsByPlugin) -> Requirement | None:
    """The zone of the pod's volume, taking a lone volume in the text to be its own."""
    volumes = list(rejections.partial.frame.cluster.volumes.values())
    claims = {
        item.persistent_volume_claim.claim_name
        for item in rejections.pod_group.spec.volumes
        if item.persistent_volume_claim
    }
    own = [volume for volume in volumes if volume.spec.claim_ref and volume.spec.claim_ref.name in claims]
    for volume in volumes if len(volumes) == 1 else own:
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
    declared = [partial.group_named(one.name) or one.name for one in partial.declared_groups if one.zones == [zone]]
    named = [group for group in refusal.groups if zone in group or f"-{zone[-2:]}-" in f"{group}-"]
    for group in (*declared, *named):
        if (not refusal.groups or group in refusal.groups) and (zero := partial.sign_of_zero([group])):
            verdict = TemplateMissingLabel(
                certainty=Certainty.LIKELY if partial.empty_groups([group]) else Certainty.POSSIBLE,
                subject=group,
                evidence=(*refusal.evidence, zero),
                labels={need.key: zone},
            )
            return Guess(Strength.SPECIFIC if refusal.groups or not rejections.skips else Strength.HINTED, verdict)
    return None


def spread_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    rules = tuple(rule for rule in rejections.pod_group.spec.topology_spread_constraints if rule.is_hard)
    lacks_key = refusal.mentions("missing required label")
    is_zonal = not rules or any(rule.topology_key in names.ZONE_KEYS for rule in rules)
    if is_zonal and not lacks_key and (spanning := multi_zone(refusal, rejections)):
        return spanning
    found = TopologySpreadUnmet(
        on=refusal.on,
        certainty=Certainty.LIKELY if lacks_key else Certainty.POSSIBLE,
        suspects=(Cause.TEMPLATE_MISSING_LABEL if lacks_key else Cause.MULTI_ZONE_GROUP,),
        evidence=refusal.evidence,
        constraints=rules,
        lacks_key=lacks_key,
    )
    return Guess(Strength.HINTED, found)


def affinity_refusal(refusal: Rejection, rejections: RejectionsByPlugin) -> Guess:
    affinity = rejections.pod_group.spec.affinity
    terms = affinity.pod_anti_affinity.required
    # Up to 1.21 each refusal also had a reason that names both kinds.
    is_vague = not (refusal.mentions("pod anti-affinity") or refusal.mentions("pods anti-affinity"))
    if refusal.mentions("pod affinity rules") or (is_vague and affinity.pod_affinity.required and not terms):
        evidence = (*refusal.evidence, *evidence_of(rejections.pod_group.latest(Kind.FAILED_SCHEDULING)))
        return Guess(Strength.HINTED, PodAffinityUnmet(on=refusal.on, evidence=evidence))
    if per_node := next(filter(None, (_per_node_term(term, refusal) for term in terms)), None):
        return Guess(Strength.SPECIFIC, per_node)
    is_zonal = not terms or any(term.topology_key in names.ZONE_KEYS for term in terms)
    if is_zonal and (spanning := multi_zone(refusal, rejections)):
        return spanning
    unread = () if terms else (Cause.ANTI_AFFINITY_DAEMONSET, Cause.ANTI_AFFINITY_COPIED_LABEL)
    found = AntiAffinityUnmet(
        on=refusal.on,
        certainty=Certainty.POSSIBLE,
        suspects=(Cause.MULTI_ZONE_GROUP, *unread),
        evidence=refusal.evidence,
        is_own=not refusal.mentions("existing pods"),
    )
    return Guess(Strength.HINTED, found)


def _per_node_term(term: PodAffinityTerm, refusal: Rejection) -> Detection | None:
    key = term.topology_key
    if key == names.HOSTNAME:
        # A new node holds nothing but DaemonSet pods, so the term must match one of those.
        avoids = term.label_selector.requirements if term.label_selector else ()
        return AntiAffinityDaemonSet(on=refusal.on, evidence=refusal.evidence, avoids=avoids)
    if not key or _OF_MANY_NODES.search(key.rpartition("/")[2]):
        return None
    return AntiAffinityCopiedLabel(
        on=refusal.on,
        certainty=Certainty.LIKELY if names_a_node(key) else Certainty.POSSIBLE,
        suspects=(Cause.ANTI_AFFINITY_UNMET,),
        evidence=refusal.evidence,
        key=key,
    )
