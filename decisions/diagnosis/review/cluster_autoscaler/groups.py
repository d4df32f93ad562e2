"""Node groups and DaemonSets, as an Analysis shows them."""

from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.analysis import DaemonSetRequests, Estimate, Group
from decisions.diagnosis.context.analysis_context import AnalysisContext, known_nodes
from decisions.diagnosis.detect.cluster_autoscaler.group_faults import backoff_of
from decisions.diagnosis.detect.cluster_autoscaler.pending.review import PendingReview
from decisions.scheduler.requests import pod_requests


def report_groups(context: AnalysisContext, pending: PendingReview) -> tuple[Group, ...]:
    return tuple(_report(group, context, pending) for group in context.simulation.groups.values())


def _report(group: NodeGroup, context: AnalysisContext, pending: PendingReview) -> Group:
    status, backoff = (
        context.autoscaler.group_status(group.name),
        backoff_of(group.name, context.frame, context.autoscaler),
    )
    is_counted = known_nodes(group, context.frame) is not None
    from_cloud = group.cloud.instance_type if group.cloud else None
    return Group(
        name=group.name,
        display_name=context.wording.name(group.name),
        aliases=group.aliases,
        zones=group.zones,
        ready=group.ready if is_counted else status.ready if status else None,
        registered=len(group.nodes) if is_counted else status.registered if status else None,
        upcoming=None if group.target is None else group.upcoming,
        target=group.target,
        min=group.min,
        max=group.max,
        estimate=pending.estimates.get(group.name, Estimate()),
        managed=group.managed,
        blocked=pending.blocked[group.name],
        backoff=backoff is not None,
        backoff_until=context.wording.time(backoff.until) if backoff else None,
        healthy=status.health == "Healthy" if status and status.health else None,
        instance_type=(group.template and group.template.node.instance_type) or from_cloud,
        template=group.template.origin if group.template else None,
        pending_pods=pending.fitting_pods.get(group.name, 0),
    )


def report_daemonsets(context: AnalysisContext) -> tuple[DaemonSetRequests, ...]:
    sized = (
        (entry, pod_requests(entry.spec.template.spec, context.simulation.behaviour.scheduler))
        for entry in context.cluster.daemonsets
    )
    return tuple(
        DaemonSetRequests(
            name=f"{entry.namespace}/{entry.name}", cpu=requests.get("cpu", 0), memory=requests.get("memory", 0)
        )
        for entry, requests in sized
    )
