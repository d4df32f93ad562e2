"""One loop's scale-up: options, the expander's choice, the limits and the split."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, partial
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

from decisions.cluster.grouping import grouped
from decisions.cluster.pods import PodTemplate
from decisions.cluster_autoscaler.simulator.balancing import are_similar, compared_labels, differences, split
from decisions.cluster_autoscaler.simulator.binpacking import Batch, Packing, estimate
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.expanders import Choice, Option, choose
from decisions.cluster_autoscaler.simulator.limits import limits_for, reached_limit
from decisions.cluster_autoscaler.simulator.node_groups import NodeGroup
from decisions.cluster_autoscaler.simulator.snapshot import AutoscalerSnapshot
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.cluster_autoscaler.versions import Change
from decisions.scheduler.filters.failure import Failure


class ScaleUpPlan(NamedTuple):
    options: tuple[Option, ...]
    choice: Choice
    chosen: Option
    plan: dict[str, int]
    """Nodes added to each group."""
    left_out: Callable[[], dict[str, list[str]]]
    """With balancing on, each other group that took no share, and why. Few callers need the wording."""


def failures_on(
    template: NodeTemplate, pod_templates: Iterable[PodTemplate], snapshot: AutoscalerSnapshot
) -> dict[PodTemplate, list[Failure]]:
    """Each pod against one new node of the template, in the whole cluster."""
    return snapshot.failures_on(template, snapshot.situations(pod_templates))


def fitting_batches(
    template: NodeTemplate, batches: Sequence[Batch], snapshot: AutoscalerSnapshot
) -> tuple[Batch, ...]:
    failures = failures_on(template, (batch.pod_template for batch in batches), snapshot)
    return tuple(batch for batch in batches if not failures[batch.pod_template])


def can_grow(group: NodeGroup, simulation: SimulatedCluster) -> bool:
    if group.template is None or group.managed is False or group.paused or group.headroom == 0:
        return False
    return reached_limit(simulation, group.template) is None


class GroupOptions:
    """What each group could do for some pods. It holds until the snapshot is changed."""

    def __init__(self, simulation: SimulatedCluster, batches: Sequence[Batch]) -> None:
        self._simulation, self._batches = simulation, batches
        self._situations = simulation.snapshot.situations(batch.pod_template for batch in batches)
        self._in_order = tuple([self._situations[batch.pod_template] for batch in batches])
        self._is_comparable = None not in self._in_order
        self._fits: dict[str, bytes] = {}

    def option_for(self, group: NodeGroup, template: NodeTemplate) -> Option:
        simulation, fitting = self._simulation, tuple(compress(self._batches, self._fits_on(group.name, template)))
        if not fitting:
            return Option(group, (), Packing(0, ()))
        limits = [simulation.flags.integer("max-nodes-per-scaleup") or None]
        if Change.HEADROOM_CAPS_ESTIMATE in simulation.behaviour:
            # Each pod takes one node at most, so a larger headroom caps nothing.
            if group.headroom is not None and group.headroom <= sum(batch.pods for batch in fitting):
                limits.append(group.headroom + sum(other.headroom or 0 for other in self.similar(group, fitting)))
            limits += [one.nodes_left for one in limits_for(simulation, template) if one.flag == "max-nodes-total"]
        cap = min((limit for limit in limits if limit is not None), default=None)
        return Option(group, fitting, self._estimate(template, fitting, cap))

    def similar(self, group: NodeGroup, batches: Sequence[Batch]) -> list[NodeGroup]:
        """The groups that would share a scale-up of this one for these pods."""
        simulation = self._simulation
        if group.template is None or not simulation.flags.enabled("balance-similar-node-groups"):
            return []
        similar, wanted = [], {batch.pod_template for batch in batches}
        for other in self._open_by_labels.get(compared_labels(group.template, simulation), ()):
            if other.name != group.name and other.template and are_similar(group.template, other.template, simulation):
                fitting = compress(self._batches, self._fits_on(other.name, other.template))
                if wanted.issubset(map(attrgetter("pod_template"), fitting)):
                    similar.append(other)
        return similar

    @cached_property
    def _open_by_labels(self) -> dict[object, list[NodeGroup]]:
        """The groups that could take a share."""
        simulation = self._simulation
        groups = [
            group
            for group in simulation.groups.values()
            if group.managed is not False and not group.paused and group.headroom != 0
        ]
        return grouped(groups, lambda group: group.template and compared_labels(group.template, simulation))

    def _fits_on(self, group: str, template: NodeTemplate) -> bytes:
        """For each batch, 1 if it fits and 0 if not. The same pods often wait at one scale-up after another."""
        if group not in self._fits:
            snapshot = self._simulation.snapshot
            token = snapshot.token_of(template) if self._is_comparable and len(self._batches) > 1 else None
            fits = snapshot.cache.fits.get((token, self._in_order)) if token else None
            if fits is None:
                failures = snapshot.failures_on(template, self._situations)
                fits = bytes([not failures[batch.pod_template] for batch in self._batches])
                if token:
                    snapshot.cache.fits.put((token, self._in_order), fits)
            self._fits[group] = fits
        return self._fits[group]

    def _estimate(self, template: NodeTemplate, fitting: tuple[Batch, ...], cap: int | None) -> Packing:
        snapshot = self._simulation.snapshot
        situations = tuple([self._situations[batch.pod_template] for batch in fitting])
        token = None if None in situations else snapshot.token_of(template)
        if token is None:
            return estimate(snapshot, template, fitting, cap)
        key = token, situations, tuple([(batch.pods, batch.alone) for batch in fitting]), cap
        if known := snapshot.cache.packings.get(key):
            nodes, helped = known
            return Packing(
                nodes, tuple([Batch(fitting[at].pod_template, pods, fitting[at].alone) for at, pods in helped])
            )
        packing = estimate(snapshot, template, fitting, cap)
        places = {(batch.pod_template, batch.alone): place for place, batch in enumerate(fitting)}
        helped = tuple([(places[batch.pod_template, batch.alone], batch.pods) for batch in packing.helped])
        snapshot.cache.packings.put(key, (packing.nodes, helped))
        return packing


def _left_out(group: NodeGroup, similar: Collection[str], simulation: SimulatedCluster) -> dict[str, list[str]]:
    left_out = {}
    for other in simulation.groups.values() if simulation.flags.enabled("balance-similar-node-groups") else ():
        if other.name == group.name or other.name in similar or other.managed is False or group.template is None:
            continue
        if other.template is None:
            left_out[other.name] = ["its template is unknown"]
        elif found := differences(group.template, other.template, simulation):
            left_out[other.name] = list(map(str, found[:3]))
        elif other.paused:
            left_out[other.name] = ["it is in backoff or unhealthy"]
        else:
            left_out[other.name] = [
                "it is at its maximum" if other.headroom == 0 else "not all the pods fit its template"
            ]
    return left_out


def decide(
    simulation: SimulatedCluster,
    batches: Sequence[Batch],
    chosen: str | None = None,
    among: Iterable[str] | None = None,
) -> ScaleUpPlan | None:
    """None when no group can help, or none `among` these. `chosen` is the one that the real expander took."""
    options, possible = [], GroupOptions(simulation, batches)
    for group in simulation.groups.values() if among is None else map(simulation.groups.get, among):
        if group and group.template and can_grow(group, simulation):
            option = possible.option_for(group, group.template)
            if option.estimate.nodes:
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
    similar = possible.similar(winner.group, must_fit)
    left_out = partial(_left_out, winner.group, {group.name for group in similar}, simulation)
    return ScaleUpPlan(tuple(options), choice, winner, split([winner.group, *similar], nodes), left_out)
