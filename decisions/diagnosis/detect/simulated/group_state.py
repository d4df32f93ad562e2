"""What stands in the way in the group itself: it is not managed, or could not grow even if the pod fitted."""

from dataclasses import replace

from decisions.cluster_autoscaler.simulator.binpacking import Batch, estimate
from decisions.cluster_autoscaler.simulator.limits import reached_limit
from decisions.cluster_autoscaler.simulator.node_groups import missing_discovery_tags
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.detect.simulated.trial import FailedTrial, Obstacle, Proposal
from decisions.diagnosis.group_commands import grow_command, maximum_command, tag_command
from decisions.diagnosis.wording import advice_of, summary_of
from decisions.diagnosis.words import listed


def not_discovered(failed: FailedTrial) -> Obstacle | None:
    trial, context = failed.trial, failed.context
    group, flags = trial.group, context.autoscaler.flags
    if group.managed is not False:
        return None
    managed = replace(trial, group=replace(group, managed=True))
    summary = f"Nodes like those of {group.name} are what it needs, but the autoscaler does not manage that group."
    if flags.values("nodes") and not flags.discovery_tags:
        fix = Proposal(f"Add --nodes={group.min or 0}:{group.max or 'MAX'}:{group.name} to the autoscaler.", managed)
    elif context.simulation.provider.name != "aws":
        fix = Proposal(f"Switch on autoscaling for {group.name}.", managed)
    elif tags := missing_discovery_tags(group.cloud, context.autoscaler):
        summary += f" Its Auto Scaling group lacks the discovery tags {listed(list(tags))}." if group.cloud else ""
        values = {key: value or ("true" if key.endswith("/enabled") else "owned") for key, value in tags.items()}
        command = tag_command(group, values, context)
        fix = Proposal(
            f"Tag the Auto Scaling group of {group.name} with {listed(list(tags))}.", managed, command=command
        )
    else:
        fix = Proposal(f"{group.name} has the discovery tags, so check that the autoscaler's role may describe it.")
    by_hand = Proposal(f"Add nodes to {group.name} by hand.", when="now", command=grow_command(group, 1, context))
    return Obstacle(Cause.GROUP_NOT_DISCOVERED, summary, managed, (fix, by_hand), in_group=True)


def cannot_grow(failed: FailedTrial, pods: int) -> Obstacle | None:
    trial, context = failed.trial, failed.context
    group = trial.group
    if group.paused:
        fault = context.faults.get(group.name)
        mended = replace(trial, group=replace(group, paused=False))
        summary = summary_of(fault, context.wording) if fault else f"{group.name} is unhealthy or in backoff."
        fix = Proposal(advice_of(fault, context.wording)[0].summary if fault else f"Find out why {group.name} fails.")
        return Obstacle(fault.cause if fault else Cause.GROUP_BACKOFF, summary, mended, (fix,), in_group=True)
    if group.headroom != 0:
        return _cluster_limit(failed)
    most = group.size + max(
        estimate(context.simulation.snapshot, trial.template, [Batch(trial.pod_template, pods)]).nodes, 1
    )
    raised = replace(trial, group=replace(group, max=most))
    fix = Proposal(
        f"Raise the maximum of {group.name} to {most}.", raised, "now", maximum_command(group, most, context)
    )
    return Obstacle(
        Cause.MAX_SIZE_REACHED, f"{group.name} is at its maximum, {group.max}.", raised, (fix,), in_group=True
    )


def _cluster_limit(failed: FailedTrial) -> Obstacle | None:
    limit = reached_limit(failed.context.simulation, failed.trial.template)
    if limit is None:
        return None
    summary = f"That group cannot grow while {limit}."
    return Obstacle(Cause.CLUSTER_LIMIT_REACHED, summary, failed.trial, (Proposal(f"Raise --{limit.flag}."),))
