"""The autoscaler found no group at all."""

from collections import Counter

from msgspec.structs import replace

from decisions.cluster.cloud import CloudGroup
from decisions.cluster.times import is_before
from decisions.cluster_autoscaler.messages.types import Kind
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.diagnosis.causes.no_node_groups import (
    AutoscalingOff,
    EmptyStatus,
    MissingTags,
    NoDiscoveryFlag,
    NothingDiscovered,
    WrongClusterName,
    WrongRegion,
)
from decisions.diagnosis.codes import Certainty
from decisions.diagnosis.detect.cluster_autoscaler.group_faults.backoff import current_status
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.frame import Frame
from decisions.diagnosis.words import evidence_of
from decisions.providers import node_region
from decisions.providers.base import Provider


def no_node_groups(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection | None:
    if autoscaler.managed_groups != frozenset() or current_status(frame, autoscaler) is not autoscaler.status:
        return None
    status = autoscaler.status if autoscaler.status and autoscaler.status.whole else None
    listing, refusal = autoscaler.latest(Kind.DISCOVERED), autoscaler.latest(Kind.NOT_TRIGGERED)
    seen = status.at if status else listing.at if listing else None
    # A pasted status may have been cut short of its groups.
    named = autoscaler.latest(Kind.SKIPPED, Kind.REFUSED, Kind.PLAN, Kind.TRIGGERED, Kind.GROUP_REGISTERED)
    for sign in (named, refusal if refusal and refusal.reasons else None):
        if sign and (frame.is_partial or not is_before(sign.at, seen)):
            return None
    said = evidence_of(listing if listing and not listing.groups else None)
    said += evidence_of(refusal if refusal and not refusal.reasons else None)
    certainty = Certainty.CONFIRMED if said or not frame.is_partial else Certainty.POSSIBLE
    evidence = (*said, EmptyStatus(source="status", at=status.at)) if status else said
    return replace(_why_none(frame, autoscaler), certainty=certainty, evidence=evidence)


def _why_none(frame: Frame, autoscaler: ObservedAutoscaler) -> Detection:
    flags, region = autoscaler.flags, autoscaler.installation.region
    if autoscaler.installation.hidden:
        return AutoscalingOff()
    regions = Counter(filter(None, map(node_region, frame.cluster.nodes.values())))
    if region and "$" not in region and regions and region not in regions:
        return WrongRegion(region=region, node_region=regions.most_common(1)[0][0])
    logged = autoscaler.latest(Kind.DISCOVERY_TAGS)
    wanted = next(iter(flags.discovery_tags), None) or dict.fromkeys(logged.groups if logged else (), "")
    if found := _wrong_tags(frame, autoscaler.provider, wanted):
        return found
    needs_flag = not frame.is_partial and flags.text("cloud-provider") and autoscaler.provider.discovery_flag
    if needs_flag and not (flags.values("nodes") or flags.values("node-group-auto-discovery")):
        return NoDiscoveryFlag()
    return NothingDiscovered(tags=tuple(wanted), region=region)


def _missing(wanted: dict[str, str], group: CloudGroup) -> dict[str, str]:
    return {key: value for key, value in wanted.items() if key not in group.tags or value not in ("", group.tags[key])}


def _wrong_tags(frame: Frame, provider: Provider, wanted: dict[str, str]) -> Detection | None:
    instances = {node.spec.provider_id.rpartition("/")[2] for node in frame.cluster.nodes.values()}
    groups = [group for group in frame.cloud.groups.values() if group.has_all_tags]
    own = [group for group in groups if any(item.id in instances for item in group.instances or ())]
    group = min(own or groups, key=lambda group: len(_missing(wanted, group)), default=None)
    if group is None or not (missing := _missing(wanted, group)):
        return None
    if len(missing) == 1 and (asked := provider.cluster_in_tag(*missing)):
        for key in group.tags:
            if key not in wanted and (tagged := provider.cluster_in_tag(key)):
                return WrongClusterName(
                    group=group.name, wanted=asked, tagged=tagged, wanted_tag=min(missing), group_tag=key
                )
    return MissingTags(group=group.name, tags=missing)
