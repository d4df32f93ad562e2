"""One loop's scale-up: options, the expander's choice, the limits and the split."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from decisions.cluster.pods import PodTemplate
from decisions.cluster_autoscaler.simulator.balancing import differences, split
from decisions.cluster_autoscaler.simulator.binpacking import Batch, estimate
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.expanders import Choice, Option, choose
from decisions.cluster_autoscaler.simulator.limits import limits_for, reached_limit
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.cluster_autoscaler.versions import Change
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.fit import fit_of
from decisions.scheduler.snapshot import Snapshot


class ScaleUpPlan(NamedTuple):
    options: tuple[Option, ...]
    choice: Choice
    chosen: Option
    plan: dict[str, int]
    """Nodes added to each group."""
    left_out: dict[str, str]
    """With balancing on, each other group that took no share, and why."""


def failures_on(
    template: NodeTemplate, pod_templates: Iterable[PodTemplate], snapshot: Snapshot
) -> dict[PodTemplate, list[Failure]]:
    """Each pod against one new node of the template, in the whole cluster."""
    with snapshot.fork():
        node_info = snapshot.add_copy(snapshot.new_node_info(template.node, template.pods), template.own_keys)
        return {pod_template: fit_of(pod_template, snapshot).failures(node_info) for pod_template in pod_templates}


def fitting_batches(template: NodeTemplate, batches: Sequence[Batch], snapshot: Snapshot) -> tuple[Batch, ...]:
    failures = failures_on(template, (batch.pod_template for batch in batches), snapshot)
    return tuple(batch for batch in batches if not failures[batch.pod_template])


def can_grow(group: NodeGroup, simulation: SimulatedCluster) -> bool:
    if group.template is None or group.managed is False or group.paused or group.headroom == 0:
        return False
    return reached_limit(simulation, group.template) is None


def option_for(
    group: NodeGroup, template: NodeTemplate, fitting: tuple[Batch, ...], simulation: SimulatedCluster
) -> Option:
    limits = [simulation.flags.integer("max-nodes-per-scaleup") or None]
    if fitting and Change.HEADROOM_CAPS_ESTIMATE in simulation.behaviour:
        # Each pod takes one node at most, so a larger headroom caps nothing.
        if group.headroom is not None and group.headroom <= sum(batch.pods for batch in fitting):
            similar, _ = similar_groups(group, fitting, simulation)
            limits.append(group.headroom + sum(other.headroom or 0 for other in similar))
        limits += [limit.nodes_left for limit in limits_for(simulation, template) if limit.flag == "max-nodes-total"]
    cap = min((limit for limit in limits if limit is not None), default=None)
    return Option(group, fitting, estimate(simulation.snapshot, template, fitting, cap))


def similar_groups(
    group: NodeGroup, batches: Sequence[Batch], simulation: SimulatedCluster
) -> tuple[list[NodeGroup], dict[str, str]]:
    """Those that would share a scale-up of this group for these pods, and why each other would not."""
    similar, left_out = [], {}
    if group.template is None or not simulation.flags.enabled("balance-similar-node-groups"):
        return [], {}
    for other in simulation.groups.values():
        if other.name == group.name or other.managed is False:
            continue
        if other.template is None:
            left_out[other.name] = "its template is unknown"
        elif found := _unlike(group.template, other.template, simulation):
            left_out[other.name] = found
        elif other.paused:
            left_out[other.name] = "it is in backoff or unhealthy"
        elif other.headroom == 0:
            left_out[other.name] = "it is at its maximum"
        elif len(fitting_batches(other.template, batches, simulation.snapshot)) < len(batches):
            left_out[other.name] = "not all the pods fit its template"
        else:
            similar.append(other)
    return similar, left_out


def _unlike(one: NodeTemplate, other: NodeTemplate, simulation: SimulatedCluster) -> str:
    key = id(one), id(other)
    if key not in simulation.compared:
        simulation.compared[key] = one, other, "; ".join(map(str, differences(one, other, simulation)[:3]))
    return simulation.compared[key][2]


def decide(
    simulation: SimulatedCluster,
    batches: Sequence[Batch],
    chosen: str | None = None,
    among: Iterable[str] | None = None,
) -> ScaleUpPlan | None:
    """None when no group can help, or none `among` these. `chosen` is the one that the real expander took."""
    options = []
    for group in map(simulation.groups.__getitem__, simulation.groups if among is None else among):
        if group.template and can_grow(group, simulation):
            fitting = fitting_batches(group.template, batches, simulation.snapshot)
            if fitting and (option := option_for(group, group.template, fitting, simulation)).estimate.nodes:
                options.append(option)
    if not options:
        return None
    choice = choose(options, simulation)
    # Among equals, the smallest group replaces the random choice, so that the result is repeatable.
    winner = next((option for option in options if option.group.name == chosen), None) or min(
        choice.tied, key=lambda option: (option.group.size, option.group.name)
    )
    limits = limits_for(simulation, winner.group.template) if winner.group.template else []
    nodes = min([winner.estimate.nodes, *(limit.nodes_left for limit in limits)])
    must_fit = winner.fitting if Change.BALANCES_ON_ALL_FITTING_PODS in simulation.behaviour else winner.estimate.helped
    similar, left_out = similar_groups(winner.group, must_fit, simulation)
    return ScaleUpPlan(tuple(options), choice, winner, split([winner.group, *similar], nodes), left_out)
