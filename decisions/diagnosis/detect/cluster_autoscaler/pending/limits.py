"""A group fits, but a fault or a limit keeps it from growing."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import ceil

from msgspec.structs import replace

from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.limits import Limit, limits_for, reached_limit
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.causes.cluster_limit_reached import ClusterLimit, ClusterLimitReached, limit_flags
from decisions.diagnosis.causes.group_backoff import GroupBackoff
from decisions.diagnosis.causes.max_size_reached import GroupSize, MaxSizeReached
from decisions.diagnosis.causes.shared.headroom import LimitRerun
from decisions.diagnosis.changes.margins import limit_above
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.pending.verify import run_with
from decisions.diagnosis.detect.cluster_autoscaler.simulated.maxima import raised_evenly, with_siblings
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.words import evidence_of

_FEW_GROUPS = 3


def blocked_by(group: NodeGroup, context: AnalysisContext) -> Cause | None:
    if group.managed is False:
        return Cause.GROUP_NOT_DISCOVERED
    if fault := context.faults.get(group.name):
        return fault.cause
    if group.paused:
        return Cause.GROUP_BACKOFF
    if group.headroom == 0:
        return Cause.MAX_SIZE_REACHED
    return Cause.CLUSTER_LIMIT_REACHED if group.template and reached_limit(context.simulation, group.template) else None


def all_blocked(pod_group: PodGroup, groups: Sequence[NodeGroup], competing_pods: Sequence[PodGroup]) -> Detection:
    """`groups` fit and none can grow. `competing_pods` are the other pods that wait for a node."""
    context = pod_group.context
    full = [group for group in groups if group.headroom == 0 and not group.paused]
    faults = [context.faults[group.name] for group in groups if group.name in context.faults]
    limited = [group for group in groups if pod_group.blocked[group.name] is Cause.CLUSTER_LIMIT_REACHED]
    others = [at_cluster_limit(pod_group, limited, competing_pods)] if limited else []
    others += [at_maximum(pod_group, full, competing_pods)] if full else []
    if (
        full
        and not limited
        and all(group.template and reached_limit(context.simulation, group.template) for group in full)
    ):
        others.append(at_cluster_limit(pod_group, full, ()))
    faults.sort(key=lambda fault: (fault.cause is Cause.GROUP_BACKOFF, fault.subject))
    first, *rest = [*faults, *others] or [unexplained_pause(groups)]
    return replace(first, elsewhere=tuple(rest))


def at_maximum(pod_group: PodGroup, groups: Sequence[NodeGroup], competing_pods: Sequence[PodGroup]) -> Detection:
    about_group = pod_group.context.autoscaler.about_group
    skipped = [said for group in groups for said in about_group(group.name, Kind.SKIPPED)[-1:]]
    skipped = [said for said in skipped if said.code == Skip.MAX_SIZE]
    is_known = all(group.max is not None for group in groups)
    is_said = bool(skipped) or pod_group.recent.skips(Skip.MAX_SIZE)
    raised, growth = _higher_maxima(pod_group, groups, competing_pods) if is_known else ({}, LimitRerun())
    sizes = (
        GroupSize(group.name, group.size, most, source="cloud" if group.cloud else "status")
        for group in groups[:3]
        if (most := group.max) is not None
    )
    return MaxSizeReached(
        certainty=Certainty.CONFIRMED if is_known and is_said else Certainty.LIKELY,
        subject=groups[0].name,
        evidence=(*sizes, *evidence_of(*skipped[:1])),
        groups={group.name: group.max for group in groups},
        raised=raised,
        growth=growth,
    )


def _higher_maxima(
    pod_group: PodGroup, groups: Sequence[NodeGroup], competing_pods: Sequence[PodGroup]
) -> tuple[dict[str, int], LimitRerun]:
    simulation = pod_group.context.simulation

    def grown(maxima: Mapping[str, int | None]) -> tuple[dict[str, int], LimitRerun]:
        changed = {name: replace(simulation.groups[name], max=most) for name, most in maxima.items()}
        return _growth(replace(simulation, groups=changed), ("maximum", *maxima.values()), pod_group, competing_pods)

    siblings = with_siblings(groups[0], groups, simulation)
    for raised in (siblings, groups) if len(groups) > len(siblings) else (siblings,):
        added, growth = grown(dict.fromkeys(group.name for group in raised))
        if not added:
            continue
        enough = {name: limit_above(simulation.groups[name].size + count) for name, count in added.items()}
        if raised is not siblings:
            return enough, growth
        even = raised_evenly(siblings, sum(added.values()))
        if all(most <= even[name] for name, most in enough.items()):
            return even, growth
        shared, shared_growth = grown(even)
        if shared and shared_growth.other_pods >= growth.other_pods:
            return even, shared_growth
        # The pods' own rules send more of them to one zone.
        return raised_evenly(siblings, max(added.values()) * len(siblings)), growth
    return {}, LimitRerun()


def _growth(
    simulation: SimulatedCluster, change: Hashable, pod_group: PodGroup, competing_pods: Sequence[PodGroup]
) -> tuple[dict[str, int], LimitRerun]:
    """The nodes that the pods take after the change, and how other pods compete for them."""
    budget, key = pod_group.budget, (change, *simulation.groups)
    competes = bool(competing_pods) and any(pod_group.grid.get(name) == [] for name in simulation.groups)
    if competes and key not in budget.shared and budget.spend(len(competing_pods) * len(simulation.groups)):
        sharing = [other for other in competing_pods if any(other.grid.get(name) == [] for name in simulation.groups)]
        others = [batch for other in sharing if other is not pod_group for batch in other.batches]
        budget.shared[key] = run_with(simulation, pod_group, others=others), len(pod_group.pods) + _count(others)
    own = {batch.pod_template for batch in pod_group.batches}
    outcome, pods = budget.shared.get(key, (None, 0))
    if competes and outcome and own.isdisjoint(batch.pod_template for batch in outcome.left):
        covered = pods - _count(outcome.left) - len(pod_group.pods)
        return outcome.added, LimitRerun(_verified_nodes(outcome.added, pod_group), other_pods=covered)
    if not budget.spend(len(pod_group.batches) * len(simulation.groups)):
        return {}, LimitRerun()
    outcome = run_with(simulation, pod_group)
    added = {} if outcome.left else outcome.added
    return added, LimitRerun(_verified_nodes(added, pod_group), has_competing_pods=pods > len(pod_group.pods))


def _verified_nodes(added: dict[str, int], pod_group: PodGroup) -> int | None:
    return sum(added.values()) if added and not pod_group.not_modelled else None


def _count(batches: Sequence[Batch]) -> int:
    return sum(batch.pods for batch in batches)


def at_cluster_limit(pod_group: PodGroup, groups: Sequence[NodeGroup], competing_pods: Sequence[PodGroup]) -> Detection:
    context = pod_group.context
    template = groups[0].template
    limit = reached_limit(context.simulation, template) if template else None
    said = context.autoscaler.latest(Kind.MAX_NODES_TOTAL) if limit is None or limit.flag == "max-nodes-total" else None
    is_said = said is not None or pod_group.recent.skips(Skip.CLUSTER_LIMIT)
    raised, growth = _higher_limit(pod_group, groups, limit, competing_pods) if limit else (None, LimitRerun())
    reasons = pod_group.recent.decline.reasons if pod_group.recent.decline else ()
    named = limit_flags(reason.text for reason in reasons if reason.skip is Skip.CLUSTER_LIMIT)
    return ClusterLimitReached(
        certainty=Certainty.CONFIRMED if limit and is_said else Certainty.LIKELY,
        evidence=evidence_of(said),
        limit=ClusterLimit(*limit) if limit else None,
        flags=("max-nodes-total",) if said else named,
        groups=tuple(group.name for group in groups),
        raised=raised,
        growth=growth,
    )


def _higher_limit(
    pod_group: PodGroup, groups: Sequence[NodeGroup], limit: Limit, competing_pods: Sequence[PodGroup]
) -> tuple[int, LimitRerun]:
    simulation = pod_group.context.simulation
    others = [
        value
        for value in simulation.flags.values(limit.flag)
        if limit.flag == "gpu-total" and not value.startswith(limit.prefix)
    ]

    def with_most(most: int, used: Iterable[str]) -> SimulatedCluster:
        flags = simulation.flags.changed(limit.flag, *others, f"{limit.prefix}{most}")
        return replace(simulation, flags=flags, groups={name: simulation.groups[name] for name in used})

    def grown(most: int, used: Iterable[str]) -> tuple[dict[str, int], LimitRerun]:
        return _growth(with_most(most, used), (limit.flag, limit.prefix, most), pod_group, competing_pods)

    # Any group may win, but trying them all for every pod would cost too much.
    names = [group.name for group in groups]
    added, growth = grown(10**9, names[:_FEW_GROUPS])
    if not added and names[_FEW_GROUPS:]:
        added, growth = grown(10**9, names)
    templates = ((simulation.groups[name].template, count) for name, count in added.items())
    sizes = (
        own.each * count
        for template, count in templates
        if template
        for own in limits_for(simulation, template)
        if (own.flag, own.prefix) == (limit.flag, limit.prefix)
    )
    most = limit_above(ceil(limit.used + (sum(sizes) or limit.each)), limit.each)
    return most, growth if added and grown(most, added)[0] else growth._replace(nodes=None)


def unexplained_pause(groups: Sequence[NodeGroup]) -> Detection:
    return GroupBackoff(subject=groups[0].name, groups=tuple(group.name for group in groups))
