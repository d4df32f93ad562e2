"""How far each node group and NodePool can grow, and what all HPAs together would need."""

from collections import Counter
from collections.abc import Iterator

from decisions.cluster.karpenter import NODE_POOL
from decisions.cluster.quantity import parse_resources
from decisions.cluster_autoscaler.simulator.limits import limits_for
from decisions.diagnosis.risks.report import AllAtMaximum, Headroom
from decisions.diagnosis.risks.survey import Survey
from decisions.diagnosis.whatif.changes import MOST_PODS
from decisions.diagnosis.words import counted


def headroom_of(survey: Survey) -> Iterator[Headroom]:
    together = survey.all_at_maximum if survey.scaled else None
    added = Counter({group.name: group.added for group in together.growth}) if together else None
    simulation = survey.simulation
    for name, group in simulation.groups.items() if survey.context.has_cluster_autoscaler else ():
        if group.managed is False:
            continue
        more, template = group.headroom, group.real or group.template
        if more is not None and group.template:
            more = min([more, *(limit.nodes_left for limit in limits_for(simulation, group.template))])
        free = simulation.snapshot.new_node_info(template.node, template.pods) if template else None
        yield Headroom(
            name=name,
            display_name=survey.context.wording.name(name),
            nodes=group.size,
            max=group.max,
            more_nodes=more,
            more_cpu=more * max(free.cpu, 0) if free and more is not None else None,
            more_memory=more * max(free.memory, 0) if free and more is not None else None,
            needed_nodes=None if added is None else added[name],
        )
    nodes = Counter(node.labels.get(NODE_POOL) for node in survey.cluster.nodes.values())
    for name, pool in sorted(survey.cluster.node_pools.items()) if survey.baseline.karpenter else ():
        limits, used = parse_resources(pool.spec.limits), survey.room.pool_usage(name)
        left = {resource: max(most - used.get(resource, 0), 0) for resource, most in limits.items()}
        yield Headroom(
            name=name,
            display_name=name,
            kind="NodePool",
            nodes=nodes[name],
            max=limits.get("nodes"),
            more_nodes=left.get("nodes"),
            more_cpu=left.get("cpu"),
            more_memory=left.get("memory"),
            unlimited=not limits,
            needed_nodes=None if added is None else added[name],
        )


def all_at_maximum(survey: Survey, *, has_limits: bool) -> AllAtMaximum | None:
    """`has_limits` is False when some group's maximum is unknown."""
    if not survey.scaled:
        return None
    sizes = [(one.more, survey.simulation.snapshot.pod_info(one.template)) for one in survey.scaled]
    pods = sum(more for more, _ in sizes)
    cpu, memory = sum(more * one.cpu for more, one in sizes), sum(more * one.memory for more, one in sizes)
    summary = (
        f"With {counted(len(sizes), 'autoscaled workload')} at the maximum: {counted(pods, 'more pod')}, "
        f"requesting {cpu / 1000:,.1f} CPUs and {memory / 2**30:,.1f} GiB. "
    )
    nodes = stuck = None
    if (answer := survey.all_at_maximum) is None:
        summary += f"That is more than the {MOST_PODS:,} pods that a forecast places, so the nodes are unknown."
    else:
        nodes, stuck = sum(group.added for group in answer.growth), len(answer.left)
        summary += f"They would take {counted(nodes, 'new node')}"
        summary += f", and {stuck:,} of them would get no node." if stuck else "."
        if not (stuck or has_limits):
            stuck, summary = None, f"{summary} Whether the groups may grow that far is unknown."
    return AllAtMaximum(
        workloads=len(sizes), pods=pods, cpu=cpu, memory=memory, nodes=nodes, stuck=stuck, summary=summary
    )
