"""One zone has far more nodes of a pool than another."""

import math
from collections import Counter
from collections.abc import Mapping
from datetime import timedelta

from msgspec.structs import replace

from decisions.cluster_autoscaler.flags import Flags
from decisions.diagnosis.causes.shared.group_fault import UNNAMED
from decisions.diagnosis.causes.zone_imbalance import (
    GroupsNotBalanced,
    GroupSpansZones,
    SmallestGroupBlocked,
    ZoneCounts,
    ZoneImbalance,
    is_imbalanced,
)
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.partial_cluster import PartialCluster
from decisions.diagnosis.context.zones import Zones
from decisions.diagnosis.detect.cluster_autoscaler.findings.families import Family
from decisions.diagnosis.detect.cluster_autoscaler.findings.groups_not_similar import differences_of
from decisions.diagnosis.detect.cluster_autoscaler.sibling_names import family_of
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.scale_ups.review import Scaling

# A scale-down takes nodes in no order of zones, and goes on for some loops.
_SETTLING = timedelta(minutes=10)


def zone_imbalance(context: AnalysisContext, family: Family, scaling: Scaling, zones: Zones) -> Detection | None:
    counts = _counts(family)
    fullest, emptiest = max(sorted(counts), key=counts.__getitem__), min(sorted(counts), key=counts.__getitem__)
    if not is_imbalanced(counts[fullest], counts[emptiest]):
        return None
    wanted = counts[fullest] - _pinned_nodes(fullest, family, context, zones)
    if not context.was_raised(Cause.ZONE_IMBALANCE, family.name):
        leaving, gone = _recent_scale_down(context, family, scaling, fullest, emptiest)
        if _is_in_flight(family, scaling) or not is_imbalanced(wanted - leaving, counts[emptiest] + gone):
            return None
    groups = tuple(group.name for group in family.groups)
    evidence = ZoneCounts(tuple(counts.items()), groups)
    return replace(
        _with_reason(context, family, counts, emptiest), subject=family.name, groups=groups, evidence=(evidence,)
    )


def inferred_zone_imbalance(partial: PartialCluster) -> Detection | None:
    """From the zones of the listed nodes, or from the sizes of groups with sibling names."""
    families: dict[str, dict[str, int]] = {"": Counter(node.zone for node in partial.nodes if node.zone)}
    for group in partial.groups:
        if (family := family_of(group)).endswith("*") and (size := partial.size(group)) is not None:
            families.setdefault(family, {})[group] = size
    is_on = _is_balancing_on(partial.autoscaler.flags)
    for family, counts in families.items():
        if counts and is_imbalanced(max(counts.values()), min(counts.values())):
            return GroupsNotBalanced(
                certainty=Certainty.POSSIBLE,
                subject=min(counts) if family else UNNAMED,
                counts=counts,
                is_balancing_on=is_on,
                suspects=(Cause.GROUPS_NOT_SIMILAR,) if is_on else (),
                evidence=(ZoneCounts(tuple(counts.items()), source="paste"),),
            )
    return None


def _is_balancing_on(flags: Flags) -> bool | None:
    return flags.enabled("balance-similar-node-groups") if flags.known else None


def _counts(family: Family) -> dict[str, int]:
    """With the nodes that have been asked for, where their zone is known."""
    counts = Counter({zone: 0 for group in family.groups for zone in group.zones})
    for group in family.groups:
        if len(group.zones) == 1:
            weighted = group.cloud and group.cloud.is_weighted
            counts[group.zones[0]] += len(group.nodes) if weighted else group.size
        else:
            counts.update(zone for node in group.nodes if (zone := node.zone) in counts and zone)
    return counts


def _pinned_nodes(zone: str, family: Family, context: AnalysisContext, zones: Zones) -> int:
    """Nodes that are in the zone on purpose: for a pod that selects it, or for a higher minimum than the others'."""
    names = {group.name for group in family.groups}
    pinned = [
        node_info
        for node_info in context.simulation.snapshot.node_infos.values()
        if node_info.group in names and any(zones.chosen_by(one.pod_template) == zone for one in node_info.residents)
    ]
    minima = [group.min or 0 for group in family.groups]
    own = sum(group.min or 0 for group in family.groups if group.zones == (zone,))
    return max(len(pinned), own - min(minima), 0)


def _recent_scale_down(
    context: AnalysisContext, family: Family, scaling: Scaling, fullest: str, emptiest: str
) -> tuple[int, int]:
    """The nodes about to leave the fullest zone, and those that may just have left the emptiest."""
    leaving = sum(
        node.name in scaling.history.leaving and node.zone == fullest for group in family.groups for node in group.nodes
    )
    groups = {None, *(group.name for group in family.groups if emptiest in group.zones)}
    gone = sum(
        removal.group in groups and not context.is_older(removal.at, _SETTLING) for removal in scaling.scale_downs
    )
    # Events are dropped when many nodes go at once, but a target that has fallen shows them all.
    fallen = (
        (one.target(group.name) or 0) - group.size
        for one in (scaling.tracked if gone else ())
        for group in family.groups
        if group.zones == (emptiest,) and group.name in one.report.plan
    )
    return leaving, max([gone, *fallen])


def _is_in_flight(family: Family, scaling: Scaling) -> bool:
    """Whether a scale-up or an upgrade is under way, which may yet add nodes in the other zones."""
    if len(family.groups) == 1:
        return bool(family.groups[0].upcoming) or family.is_being_upgraded
    names = {group.name for group in family.groups}
    is_growing = any(one.report.outcome == "in-progress" and names & one.report.plan.keys() for one in scaling.tracked)
    return family.is_being_upgraded or (is_growing and not family.differences_by_pair)


def _with_reason(context: AnalysisContext, family: Family, counts: Mapping[str, int], emptiest: str) -> ZoneImbalance:
    smallest = next(group for group in family.groups if emptiest in group.zones)
    if len(family.groups) == 1:
        is_off = bool(smallest.cloud and smallest.cloud.zone_rebalancing_suspended)
        certainty = Certainty.CONFIRMED if is_off else Certainty.LIKELY
        return GroupSpansZones(certainty=certainty, counts=counts, is_rebalancing_off=is_off)
    share = math.ceil(sum(counts.values()) / len(counts))
    blocked = SmallestGroupBlocked(certainty=Certainty.CONFIRMED, counts=counts, smallest=smallest.name)
    if smallest.paused:
        return replace(blocked, fault=context.faults.get(smallest.name))
    if smallest.headroom == 0:
        return replace(blocked, new_maximum=max(share, *(group.max or 0 for group in family.groups)))
    is_on, not_similar = _is_balancing_on(context.simulation.flags), differences_of(family)
    is_explained = is_on is False or (is_on and not_similar)
    return GroupsNotBalanced(
        certainty=Certainty.CONFIRMED if is_explained else Certainty.LIKELY,
        counts=counts,
        smallest=smallest.name,
        missing=max(share - smallest.size, 1),
        not_similar=not_similar,
        is_balancing_on=is_on,
    )
