"""One loop's scale-up: options, the expander's choice, the limits and the split."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from decisions.cluster.pods import Shape
from decisions.cluster_autoscaler.simulator.balancing import differences, split
from decisions.cluster_autoscaler.simulator.binpacking import Batch, estimate
from decisions.cluster_autoscaler.simulator.cluster import World
from decisions.cluster_autoscaler.simulator.expanders import Choice, Option, choose
from decisions.cluster_autoscaler.simulator.limits import limits_for, reached_limit
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.template import Template
from decisions.cluster_autoscaler.versions import Change
from decisions.scheduler.filters.failure import Failure
from decisions.scheduler.fit import fit_of
from decisions.scheduler.snapshot import Snapshot


class Decision(NamedTuple):
    options: tuple[Option, ...]
    choice: Choice
    chosen: Option
    plan: dict[str, int]
    """Nodes added to each group."""
    left_out: dict[str, str]
    """With balancing on, each other group that took no share, and why."""


def failures_on(template: Template, shapes: Iterable[Shape], snapshot: Snapshot) -> dict[Shape, list[Failure]]:
    """Each pod against one new node of the template, in the whole cluster."""
    with snapshot.fork():
        host = snapshot.add_copy(snapshot.new_host(template.node, template.pods), template.own_keys)
        return {shape: fit_of(shape, snapshot).failures(host) for shape in shapes}


def fitting_batches(template: Template, batches: Sequence[Batch], snapshot: Snapshot) -> tuple[Batch, ...]:
    failures = failures_on(template, (batch.shape for batch in batches), snapshot)
    return tuple(batch for batch in batches if not failures[batch.shape])


def can_grow(group: NodeGroup, world: World) -> bool:
    if group.template is None or group.managed is False or group.paused or group.headroom == 0:
        return False
    return reached_limit(world, group.template) is None


def option_for(group: NodeGroup, template: Template, fitting: tuple[Batch, ...], world: World) -> Option:
    limits = [world.flags.integer("max-nodes-per-scaleup") or None]
    if fitting and Change.HEADROOM_CAPS_ESTIMATE in world.behaviour:
        # Each pod takes one node at most, so a larger headroom caps nothing.
        if group.headroom is not None and group.headroom <= sum(batch.pods for batch in fitting):
            similar, _ = similar_groups(group, fitting, world)
            limits.append(group.headroom + sum(other.headroom or 0 for other in similar))
        limits += [limit.nodes_left for limit in limits_for(world, template) if limit.flag == "max-nodes-total"]
    cap = min((limit for limit in limits if limit is not None), default=None)
    return Option(group, fitting, estimate(world.snapshot, template, fitting, cap))


def similar_groups(group: NodeGroup, batches: Sequence[Batch], world: World) -> tuple[list[NodeGroup], dict[str, str]]:
    """Those that would share a scale-up of this group for these pods, and why each other would not."""
    similar, left_out = [], {}
    if group.template is None or not world.flags.enabled("balance-similar-node-groups"):
        return [], {}
    for other in world.groups.values():
        if other.name == group.name or other.managed is False:
            continue
        if other.template is None:
            left_out[other.name] = "its template is unknown"
        elif found := _unlike(group.template, other.template, world):
            left_out[other.name] = found
        elif other.paused:
            left_out[other.name] = "it is in backoff or unhealthy"
        elif other.headroom == 0:
            left_out[other.name] = "it is at its maximum"
        elif len(fitting_batches(other.template, batches, world.snapshot)) < len(batches):
            left_out[other.name] = "not all the pods fit its template"
        else:
            similar.append(other)
    return similar, left_out


def _unlike(one: Template, other: Template, world: World) -> str:
    key = id(one), id(other)
    if key not in world.compared:
        world.compared[key] = one, other, "; ".join(map(str, differences(one, other, world)[:3]))
    return world.compared[key][2]


def decide(
    world: World, batches: Sequence[Batch], chosen: str | None = None, among: Iterable[str] | None = None
) -> Decision | None:
    """None when no group can help, or none `among` these. `chosen` is the one that the real expander took."""
    options = []
    for group in map(world.groups.__getitem__, world.groups if among is None else among):
        if group.template and can_grow(group, world):
            fitting = fitting_batches(group.template, batches, world.snapshot)
            if fitting and (option := option_for(group, group.template, fitting, world)).estimate.nodes:
                options.append(option)
    if not options:
        return None
    choice = choose(options, world)
    # Among equals, the smallest group is a fair stand-in for chance, and repeatable.
    winner = next((option for option in options if option.group.name == chosen), None) or min(
        choice.tied, key=lambda option: (option.group.size, option.group.name)
    )
    limits = limits_for(world, winner.group.template) if winner.group.template else []
    nodes = min([winner.estimate.nodes, *(limit.nodes_left for limit in limits)])
    must_fit = winner.fitting if Change.BALANCES_ON_ALL_FITTING_PODS in world.behaviour else winner.estimate.helped
    similar, left_out = similar_groups(winner.group, must_fit, world)
    return Decision(tuple(options), choice, winner, split([winner.group, *similar], nodes), left_out)
