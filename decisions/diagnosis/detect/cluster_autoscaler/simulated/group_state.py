"""What stands in the way in the group itself: it is not managed, or could not grow even if the pod fitted."""

from decisions.cluster_autoscaler.simulator.binpacking import Batch, estimate
from decisions.cluster_autoscaler.simulator.limits import reached_limit
from decisions.cluster_autoscaler.simulator.node_groups import missing_discovery_tags
from decisions.diagnosis.causes.cluster_limit_reached import ClusterLimit, ClusterLimitReached
from decisions.diagnosis.causes.group_backoff import GroupBackoff
from decisions.diagnosis.causes.group_not_discovered import GroupNotDiscovered
from decisions.diagnosis.causes.max_size_reached import MaxSizeReached
from decisions.diagnosis.changes.actions import ManageGroup
from decisions.diagnosis.detect.cluster_autoscaler.simulated.maxima import raised_evenly, with_siblings
from decisions.diagnosis.detect.cluster_autoscaler.simulated.trial import FailedTrial, Obstacle, Trial


def not_discovered(failed: FailedTrial) -> Obstacle | None:
    group, autoscaler = failed.trial.group, failed.context.autoscaler
    if group.managed is not False:
        return None
    tags = missing_discovery_tags(group.cloud, autoscaler) if autoscaler.provider.discovers_by_tags else None
    found = GroupNotDiscovered(on=failed.on, subject=group.name, missing_tags=tags)
    return Obstacle(found, failed.trial.after(ManageGroup(group.name)))


def cannot_grow(failed: FailedTrial, pods: int) -> Obstacle | None:
    trial, context = failed.trial, failed.context
    group = trial.group
    if group.paused:
        fault = context.faults.get(group.name) or GroupBackoff(subject=group.name)
        return Obstacle(fault, trial, is_limit=True)
    if group.headroom == 0:
        nodes = estimate(context.simulation.snapshot, trial.template, [Batch(trial.pod_template, pods)]).nodes
        others = (one for one in context.simulation.groups.values() if one.headroom == 0 and not one.paused)
        fitting = [
            one
            for one in with_siblings(group, others, context.simulation)[1:]
            if one.template and not failed.after(Trial(trial.pod_template, one, one.template)).failures
        ]
        raised = raised_evenly([group, *fitting], max(nodes, 1))
        full = MaxSizeReached(subject=group.name, groups={group.name: group.max}, raised=raised)
        return Obstacle(full, trial, is_limit=True)
    limit = reached_limit(context.simulation, trial.template)
    return Obstacle(ClusterLimitReached(limit=ClusterLimit(*limit)), trial, is_limit=True) if limit else None
