"""The nodes of one pool lean to some zones."""

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.findings.families import Family
from decisions.diagnosis.detect.findings.groups_not_similar import likeness_fixes, unlike_text
from decisions.diagnosis.detect.group_faults.commands import Commands
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.group_commands import grow_command, maximum_command
from decisions.diagnosis.scale_ups.review import Scaling
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.wording import summary_of, verdict_of
from decisions.diagnosis.words import listed
from decisions.diagnosis.zones import Zones
from decisions.scheduler.filters.node_affinity import selector_of

# A scale-down takes nodes in no order of zones, and goes on for some loops.
_SETTLING = timedelta(minutes=10)


class _Reason(NamedTuple):
    text: str
    fixes: tuple[Fix, ...]
    also: tuple[Cause, ...] = ()
    is_known: bool = True


def leans(most: int, fewest: int) -> bool:
    return most >= max(2 * fewest, fewest + 3)


def spelt_counts(counts: Mapping[str, int]) -> str:
    return listed([f"{count} in {zone}" for zone, count in sorted(counts.items())], 6)


def zone_imbalance(context: AnalysisContext, family: Family, scaling: Scaling, zones: Zones) -> Detection | None:
    counts = _counts(family)
    fullest, emptiest = max(sorted(counts), key=counts.__getitem__), min(sorted(counts), key=counts.__getitem__)
    if not leans(counts[fullest], counts[emptiest]):
        return None
    wanted = counts[fullest] - _held_in(fullest, family, context, zones)
    if not context.was_raised(Cause.ZONE_IMBALANCE, family.name):
        leaving, gone = _scale_down(context, family, scaling, fullest, emptiest)
        if _is_in_flight(context, family, scaling) or not leans(wanted - leaving, counts[emptiest] + gone):
            return None
    reason = _spanning(context, family) if len(family.groups) == 1 else _reason(context, family, counts, emptiest)
    names = listed([group.name for group in family.groups])
    return Unconverted(
        cause=Cause.ZONE_IMBALANCE,
        certainty=Certainty.CONFIRMED if reason.is_known else Certainty.LIKELY,
        subject=family.name,
        summary=f"The nodes of {names} lean to {fullest}: {spelt_counts(counts)}. {reason.text}",
        also=reason.also,
        evidence=(Evidence(source="cluster", text=f"Nodes of {names}: {spelt_counts(counts)}"),),
        fixes=reason.fixes,
        waiting=Waiting(helps=False, summary="The autoscaler never moves nodes to even out the zones."),
    )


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


def _held_in(zone: str, family: Family, context: AnalysisContext, zones: Zones) -> int:
    """Nodes that are in the zone on purpose: for a pod that selects it, or for a higher minimum than the others'."""
    names = {group.name for group in family.groups}
    pinned = {
        node_info
        for pod_info, node_infos in context.simulation.snapshot.topology.nodes_of.items()
        if node_infos
        and not pod_info.pod_template.is_daemon
        and selector_of(pod_info.pod_template.spec)
        and zones.open_to(pod_info.pod_template) == {zone}
        for node_info in node_infos
        if node_info.group in names
    }
    minima = [group.min or 0 for group in family.groups]
    own = sum(group.min or 0 for group in family.groups if group.zones == (zone,))
    return max(len(pinned), own - min(minima), 0)


def _scale_down(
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
        (step.target(group.name) or 0) - group.size
        for step in (scaling.steps if gone else ())
        for group in family.groups
        if group.zones == (emptiest,) and group.name in step.report.plan
    )
    return leaving, max([gone, *fallen])


def _is_in_flight(context: AnalysisContext, family: Family, scaling: Scaling) -> bool:
    """Pods that still wait may yet get nodes in the other zones."""
    if len(family.groups) == 1:
        return bool(family.groups[0].upcoming) or family.is_being_upgraded
    names = {group.name for group in family.groups}
    is_growing = any(step.report.outcome == "in-progress" and names & step.report.plan.keys() for step in scaling.steps)
    return family.is_being_upgraded or (is_growing and not family.unlike)


def _reason(context: AnalysisContext, family: Family, counts: Mapping[str, int], emptiest: str) -> _Reason:
    flags, share = context.simulation.flags, -(-sum(counts.values()) // len(counts))
    small = next(group for group in family.groups if group.zones == (emptiest,))
    if fault := context.faults.get(small.name):
        fix = Fix(summary=f"Clear the fault of {small.name} first.", when="now")
        return _Reason(
            f"{small.name} cannot grow. {summary_of(fault, context.wording)}",
            verdict_of(fault, context.wording).fixes or (fix,),
            (fault.cause,),
        )
    if small.paused:
        fix = Fix(summary=f"Find why {small.name} fails to start nodes.", when="now")
        return _Reason(f"{small.name} is in backoff or unhealthy.", (fix,), (Cause.GROUP_BACKOFF,))
    if small.headroom == 0:
        most = max(share, *(group.max or 0 for group in family.groups))
        fix = Fix(
            summary=f"Raise the maximum of {small.name} to {most}.", command=maximum_command(small, most, context)
        )
        return _Reason(f"{small.name} is at its maximum of {small.max}.", (fix,), (Cause.MAX_SIZE_REACHED,))
    by_hand = Fix(
        summary=f"Raise {small.name} to {share} nodes, and drain as many in the fullest zone as you add.",
        when="now",
        command=grow_command(small, max(share - small.size, 1), context),
    )
    if flags.known and not flags.enabled("balance-similar-node-groups"):
        fix = Fix(summary="Set --balance-similar-node-groups on the autoscaler.")
        also = f" They would not be similar either: {unlike_text(family)}." if family.unlike else ""
        more = likeness_fixes(context, family) if family.unlike else ()
        return _Reason(f"Balancing is off, so each scale-up goes to one group.{also}", (fix, *more, by_hand))
    if family.unlike:
        lead = "Balancing is on, but" if flags.known else "Even with balancing on, it would skip them:"
        causes = (Cause.GROUPS_NOT_SIMILAR,) * flags.known
        return _Reason(
            f"{lead} {unlike_text(family)}.", (*likeness_fixes(context, family), by_hand), causes, flags.known
        )
    if not flags.known:
        fix = Fix(summary="Switch on the balancing of similar groups, if it is off.")
        return _Reason("Whether balancing is on could not be read.", (fix, by_hand), is_known=False)
    text = "Balancing is on and the groups are similar, but it shares out only new nodes: a scale-down ignores zones."
    return _Reason(
        text,
        (Fix(summary="Give the workloads a zone spread, or the groups a higher minimum."), by_hand),
        is_known=False,
    )


def _spanning(context: AnalysisContext, family: Family) -> _Reason:
    group = family.groups[0]
    fix = Fix(summary=f"Replace {group.name} with one group in each zone, and set --balance-similar-node-groups.")
    if group.cloud and group.cloud.zone_rebalancing_suspended:
        return _Reason("A scale-down ignores zones, and with AZRebalance suspended nothing evens them out.", (fix,))
    check = Commands(context.frame, context.autoscaler).failures(group.name)
    text = "The cloud chooses the zone of each new node, and may lack capacity in one; a scale-down ignores zones."
    return _Reason(text, (fix, check), is_known=False)
