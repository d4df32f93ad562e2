"""Node groups and DaemonSets, as an Analysis shows them."""

from collections.abc import Iterator

from decisions.cluster_autoscaler.simulator.membership import special_kind
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.diagnosis.analysis import DaemonSetRequests, Estimate, Group
from decisions.diagnosis.context import AnalysisContext, known_nodes
from decisions.diagnosis.detect.group_faults import backoff_of
from decisions.diagnosis.detect.pending.review import PendingReview
from decisions.diagnosis.words import listed
from decisions.scheduler.filters.claims import claim_names, claims_were_read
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
        backoff_until=backoff.until if backoff else None,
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


def rerun_gaps(context: AnalysisContext) -> Iterator[str]:
    """What the re-run lacked. The words stay the same while the gap does, since they identify it."""
    simulation, cluster = context.simulation, context.cluster
    if not cluster.nodes:
        return
    if unseen := [group.name for group in simulation.groups.values() if group.template is None and group.managed]:
        how = (
            "Give Whyscale read access to AWS"
            if simulation.provider.name == "aws"
            else "Add the autoscaler's /snapshotz output"
        )
        yield f"No template for {listed(unseen)}, with no node to copy. {how}, or let it watch until one has run."
    if unmatched := [group.name for group in simulation.groups.values() if len(group.nodes) < group.ready]:
        yield (
            f"The nodes of {listed(unmatched)} could not be told from the others. Name their label with --group-label."
        )
    elif not simulation.groups and not all(node.is_karpenter or special_kind(node) for node in simulation.ungrouped):
        yield "No node has a label that names its group. Name the label that does with --group-label."
    if any(node.is_karpenter for node in simulation.ungrouped):
        yield "Karpenter provides some nodes. Whyscale shows them, but does not read its decisions."
    if not claims_were_read(cluster) and any(claim_names(pod.pod_template) for pod in cluster.unbound_pods):
        yield (
            "No volume claims were read, so volumes are left out of the re-run. Add `kubectl get pvc,pv,sc -A -o json`."
        )
    if cluster.unbound_pods and not context.sees_all_pods:
        yield (
            "The running pods were not read, so DaemonSets and room on nodes are unknown. Add `kubectl get "
            "pods -A -o json`."
        )
