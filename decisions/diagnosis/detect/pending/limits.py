"""A group fits, but a fault or a limit keeps it from growing."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from math import ceil

from msgspec import structs

from decisions.cluster_autoscaler.messages.types import Kind, Skip
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.limits import Limit, limits_for, reached_limit
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.causes.group_backoff import GroupBackoff
from decisions.diagnosis.codes import Cause, Certainty
from decisions.diagnosis.context import AnalysisContext
from decisions.diagnosis.detect.group_faults.commands import Commands
from decisions.diagnosis.detect.pending.verify import run_with
from decisions.diagnosis.detect.pod_group import PodGroup
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.group_commands import maximum_command
from decisions.diagnosis.unconverted import Unconverted
from decisions.diagnosis.verdict import Evidence, Fix, Waiting
from decisions.diagnosis.words import counted, evidence_of, listed

_FEW_GROUPS = 3
_NO_WAIT = Waiting(helps=False, summary="It gets a node only if other pods finish and leave room.")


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


def all_blocked(pod_group: PodGroup, groups: Sequence[NodeGroup], rivals: Sequence[PodGroup]) -> Detection:
    """`groups` fit and none can grow. `rivals` are the other pods that wait for a node."""
    context = pod_group.context
    full = [group for group in groups if group.headroom == 0 and not group.paused]
    faults = [context.faults[group.name] for group in groups if group.name in context.faults]
    limited = [group for group in groups if pod_group.blocked[group.name] is Cause.CLUSTER_LIMIT_REACHED]
    others = [at_cluster_limit(pod_group, limited, rivals)] if limited else []
    others += [at_maximum(pod_group, full, rivals)] if full else []
    if (
        full
        and not limited
        and all(group.template and reached_limit(context.simulation, group.template) for group in full)
    ):
        others.append(at_cluster_limit(pod_group, full, ()))
    faults.sort(key=lambda fault: (fault.cause is Cause.GROUP_BACKOFF, fault.subject))
    first, *rest = [*faults, *others] or [unexplained_pause(pod_group, groups)]
    return structs.replace(first, elsewhere=tuple(rest))


def at_maximum(pod_group: PodGroup, groups: Sequence[NodeGroup], rivals: Sequence[PodGroup]) -> Detection:
    context = pod_group.context
    sizes = listed([f"{group.name} (maximum {group.max})" if group.max is not None else group.name for group in groups])
    skipped = [said for group in groups for said in context.autoscaler.about_group(group.name, Kind.SKIPPED)[-1:]]
    skipped = [said for said in skipped if said.code == Skip.MAX_SIZE]
    is_known = all(group.max is not None for group in groups)
    is_said = bool(skipped) or pod_group.recent.skips(Skip.MAX_SIZE)
    summary = f"It fits {sizes}, but {'each' if len(groups) > 1 else 'that group'} is at its maximum size."
    if not is_known:
        summary = f"It fits {sizes}, and the autoscaler passed over groups at their maximum size without naming them."
    fixes = (
        _higher_maxima(pod_group, groups, rivals)
        if is_known
        else [Fix(summary=f"Raise the maximum of {sizes}.", when="now")]
    )
    sources = {True: "cloud", False: "status"}
    facts = (
        Evidence(
            source=sources[group.cloud is not None], text=f"{group.name}: target {group.size}, maximum {group.max}"
        )
        for group in groups[:3]
        if group.max is not None
    )
    return Unconverted(
        cause=Cause.MAX_SIZE_REACHED,
        certainty=Certainty.CONFIRMED if is_known and is_said else Certainty.LIKELY,
        subject=groups[0].name,
        summary=summary,
        evidence=(*facts, *evidence_of(*skipped[:1])),
        fixes=tuple(fixes),
        waiting=_NO_WAIT,
    )


def _higher_maxima(pod_group: PodGroup, groups: Sequence[NodeGroup], rivals: Sequence[PodGroup]) -> list[Fix]:
    context = pod_group.context
    for raised in ([groups[0]], groups) if len(groups) > 1 else (groups,):
        simulation = replace(context.simulation, groups={group.name: replace(group, max=None) for group in raised})
        added, note = _growth(simulation, "maximum", pod_group, rivals)
        if not added:
            continue
        maxima = {name: context.simulation.groups[name].size + count for name, count in added.items()}
        pinned = [name for name in maxima if name in context.autoscaler.flags.named_bounds("nodes")]
        commands = [maximum_command(context.simulation.groups[name], most, context) for name, most in maxima.items()]
        summary = f"Raise the maximum of {listed([f'{name} to {most}' for name, most in maxima.items()], 9)}."
        summary += note
        summary += f" Change it in the autoscaler's --nodes flag for {listed(pinned)} too." if pinned else ""
        verified = not pod_group.not_modelled
        command = " && ".join(filter(None, commands)) if all(commands) else None
        nodes = sum(added.values()) if verified else None
        return [Fix(summary=summary, verified=verified, nodes=nodes, when="now", command=command)]
    return [
        Fix(
            summary=f"Raise the maximum of {groups[0].name}. No re-run shows that this alone places every pod.",
            when="now",
        )
    ]


def _growth(
    simulation: SimulatedCluster, change: Hashable, pod_group: PodGroup, rivals: Sequence[PodGroup]
) -> tuple[dict[str, int], str]:
    """The nodes that the pods take after the change, and a sentence on the other pods that compete for them."""
    budget, key = pod_group.budget, (change, *simulation.groups)
    is_rival = bool(rivals) and any(pod_group.grid.get(name) == [] for name in simulation.groups)
    if is_rival and key not in budget.shared and budget.spend(len(rivals) * len(simulation.groups)):
        sharing = [rival for rival in rivals if any(rival.grid.get(name) == [] for name in simulation.groups)]
        others = [batch for rival in sharing if rival is not pod_group for batch in rival.batches]
        budget.shared[key] = run_with(simulation, pod_group, others=others), len(pod_group.pods) + _count(others)
    own = {batch.pod_template for batch in pod_group.batches}
    outcome, pods = budget.shared.get(key, (None, 0))
    if is_rival and outcome and own.isdisjoint(batch.pod_template for batch in outcome.left):
        covered = pods - _count(outcome.left) - len(pod_group.pods)
        return outcome.added, f" That also covers {counted(covered, 'other pending pod')}." if covered else ""
    if not budget.spend(len(pod_group.batches) * len(simulation.groups)):
        return {}, ""
    note = " That is for these pods alone: other pending pods may take the room first." * (pods > len(pod_group.pods))
    outcome = run_with(simulation, pod_group)
    return {} if outcome.left else outcome.added, note


def _count(batches: Sequence[Batch]) -> int:
    return sum(batch.pods for batch in batches)


def at_cluster_limit(pod_group: PodGroup, groups: Sequence[NodeGroup], rivals: Sequence[PodGroup]) -> Detection:
    context = pod_group.context
    template = groups[0].template
    limit = reached_limit(context.simulation, template) if template else None
    said = context.autoscaler.latest(Kind.MAX_NODES_TOTAL) if limit is None or limit.flag == "max-nodes-total" else None
    is_said = said is not None or pod_group.recent.skips(Skip.CLUSTER_LIMIT)
    summary = f"It fits {listed([group.name for group in groups])}, but "
    if limit:
        summary += f"{limit}."
        fix = _higher_limit(pod_group, groups, limit, rivals)
    else:
        summary += "the autoscaler says that the cluster is at its limit of nodes, cores, memory or GPUs."
        fix = Fix(
            summary="Raise that limit: --max-nodes-total, --cores-total, --memory-total or --gpu-total.", when="now"
        )
    return Unconverted(
        cause=Cause.CLUSTER_LIMIT_REACHED,
        certainty=Certainty.CONFIRMED if limit and is_said else Certainty.LIKELY,
        subject="cluster",
        summary=summary,
        evidence=evidence_of(said),
        fixes=(fix,),
        waiting=_NO_WAIT,
    )


def _higher_limit(pod_group: PodGroup, groups: Sequence[NodeGroup], limit: Limit, rivals: Sequence[PodGroup]) -> Fix:
    simulation = pod_group.context.simulation
    others = [
        value
        for value in simulation.flags.values(limit.flag)
        if limit.flag == "gpu-total" and not value.startswith(limit.prefix)
    ]

    def with_most(most: int, used: Iterable[str]) -> SimulatedCluster:
        flags = simulation.flags.changed(limit.flag, *others, f"{limit.prefix}{most}")
        return replace(simulation, flags=flags, groups={name: simulation.groups[name] for name in used})

    def growth(most: int, used: Iterable[str]) -> tuple[dict[str, int], str]:
        return _growth(with_most(most, used), (limit.flag, limit.prefix, most), pod_group, rivals)

    # Any group may win, but trying them all for every pod would cost too much.
    names = [group.name for group in groups]
    added, note = growth(10**9, names[:_FEW_GROUPS])
    if not added and names[_FEW_GROUPS:]:
        added, note = growth(10**9, names)
    templates = ((simulation.groups[name].template, count) for name, count in added.items())
    sizes = (
        own.each * count
        for template, count in templates
        if template
        for own in limits_for(simulation, template)
        if (own.flag, own.prefix) == (limit.flag, limit.prefix)
    )
    most = ceil(limit.used + (sum(sizes) or limit.each))
    verified = bool(added) and not pod_group.not_modelled and bool(growth(most, added)[0])
    commands = Commands(pod_group.context.frame, pod_group.context.autoscaler)
    return Fix(
        summary=f"Start the autoscaler with --{limit.flag}={limit.prefix}{most}.{note}",
        verified=verified,
        nodes=sum(added.values()) if verified else None,
        when="now",
        command=None if commands.restart() is None else commands.kubectl("edit", commands.target),
    )


def unexplained_pause(pod_group: PodGroup, groups: Sequence[NodeGroup]) -> Detection:
    return GroupBackoff(subject=groups[0].name, groups=tuple(group.name for group in groups))
