"""The steps that every autoscaler shares: edit the cluster, use the room that there is, grow, and report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from msgspec import structs

from decisions.cluster.errors import InputError
from decisions.cluster.karpenter import NODE_POOL, NodeClass, NodePool
from decisions.cluster.manifests import Remark, Weight
from decisions.cluster.pods import Pod
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import EXPECTED_WAITS
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.karpenter_context import karpenter_context
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.context_builder import build_context, context_with
from decisions.diagnosis.detect.pending_pods import pending_pods
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.review.shared_pods import one_verdict_each
from decisions.diagnosis.whatif.answer import Forecast, effects_of, outcome_of, summary_of
from decisions.diagnosis.whatif.changes import Changes
from decisions.diagnosis.whatif.cluster_autoscaler import ClusterAutoscalerBaseline, ClusterAutoscalerSimulator
from decisions.diagnosis.whatif.cost import Fleet, cost_change, fleet_after, return_to_their_nodes
from decisions.diagnosis.whatif.group_changes import find_groups
from decisions.diagnosis.whatif.karpenter import KarpenterBaseline, KarpenterSimulator
from decisions.diagnosis.whatif.placement import (
    Placement,
    ScaleUpResult,
    ScaleUpSimulator,
    by_template,
    narrowed,
    pod_keys,
    start_daemons,
)
from decisions.diagnosis.whatif.rollout import Rollout
from decisions.diagnosis.whatif.workloads import Workloads
from decisions.diagnosis.words import listed

_SCALE_DOWN = (
    "Scale-down is shown after its timers, with each PodDisruptionBudget allowing what it does now. "
    "Which replicas go, and where moved pods land, may differ."
)
_NEW_TYPE = (
    "A new instance type replaces all the group's nodes, and their pods are packed afresh, which alone may save nodes. "
    "Unless a node or Karpenter's catalogue shows the type, its reserved resources and pod limit are the old type's."
)
_MINIMUM = "A group below its new minimum is taken to be grown to it."
_THRESHOLD = "The threshold does not apply to GPU nodes, or to a group that sets its own."


def what_if(frame: Frame, memory: Memory, options: Options, changes: Changes) -> Forecast:
    if not (frame.cluster.nodes or frame.cloud.groups or frame.cluster.node_pools or changes.groups):
        raise InputError("what-if needs the cluster's nodes and pods: give it a kube context, or a `whyscale capture`")
    return Baseline(build_context(frame, memory, options)).forecast_with_cost(changes)


class Baseline:
    """A cluster as it is, which answers any number of changes, one at a time. No answer affects another.

    A change that only adds replicas, or alters groups or NodePools, is tried in a fork of one shared snapshot.
    Any other builds the cluster again.
    """

    def __init__(self, now: AnalysisContext, *, with_faults: bool = True) -> None:
        self.now = now
        self.workloads = Workloads(now.cluster)
        self._cluster_autoscaler = ClusterAutoscalerBaseline(now, with_faults=with_faults)
        karpenter = karpenter_context(now)
        self._karpenter = KarpenterBaseline(karpenter, with_faults=with_faults) if karpenter else None
        self._pending = _unbound(now)

    @cached_property
    def unchanged(self) -> Forecast:
        """What would happen with no change."""
        return self._forecast(Changes())

    def forecast(self, changes: Changes) -> Forecast:
        self._check(changes)
        forecast = self._forecast(changes)
        if not changes.version:
            return forecast
        as_now = self._forecast(replace(changes, version=None))
        return structs.replace(forecast, notes=(f"On {as_now.modelled_as}, as now: {as_now.summary}", *forecast.notes))

    def forecast_with_cost(self, changes: Changes) -> Forecast:
        """Also runs scale-down, with and without the change, which `forecast` spares those who ask many questions."""
        forecast = self.forecast(changes)
        # The nodes that stuck pods do not get would pass for a saving.
        if changes.lost_zones or forecast.stuck_by_change or not self.now.sees_all_pods:
            return forecast
        fleet = self._fleet(changes, in_place=not forecast.nodes)
        cost = cost_change(self._fleet(Changes(), in_place=False), fleet, self.now)
        notes = [_SCALE_DOWN] if any(one.with_change < one.without_change for one in cost.groups) else []
        notes += [note for change, note in ((changes.instance_types, _NEW_TYPE), (changes.minima, _MINIMUM)) if change]
        notes += [] if changes.threshold is None else [_THRESHOLD]
        return structs.replace(forecast, cost=cost, notes=(*forecast.notes, *notes))

    def _fleet(self, changes: Changes, *, in_place: bool) -> Fleet:
        rollout = Rollout(self.workloads, changes, list(self._replaced_nodes(changes)))
        context, pods = self._edited(rollout, changes)
        with context.simulation.snapshot.fork():
            pods += start_daemons(context.simulation, list(rollout.daemons.values()))
            simulators = self._simulators(context, changes, rollout, {pod.key for pod in pods if pod.created})
            _, placement = settle(context, simulators, pods, self.workloads if in_place else None)
            node_infos = list(context.simulation.snapshot.node_infos.values())
            return fleet_after(node_infos, [simulator.shrink(placement) for simulator in simulators], self.now)

    def _replaced_nodes(self, changes: Changes) -> Iterator[str]:
        for name in changes.instance_types:
            if name in self.now.cluster.node_pools:
                yield from (node.name for node in self.now.cluster.nodes.values() if node.labels.get(NODE_POOL) == name)
            else:
                yield from (node.name for group in find_groups(name, self.now.simulation) for node in group.nodes)

    def _check(self, changes: Changes) -> None:
        if changes.lost_zones:
            zones = {zone for group in self.now.simulation.groups.values() for zone in group.zones}
            zones |= {node.zone for node in self.now.cluster.nodes.values() if node.zone}
            zones |= {subnet.zone for one in self.now.cluster.node_classes.values() for subnet in one.status.subnets}
            if unknown := [zone for zone in changes.lost_zones if zone not in zones]:
                raise InputError(f"there is no zone {unknown[0]}. There are {listed(sorted(zones), 8) or 'none'}")
        has_pools = changes.limits or any(isinstance(one, NodePool | NodeClass) for one in changes.manifests.objects)
        if has_pools and self._karpenter is None:
            raise InputError("the change is to a NodePool or its class, and the evidence shows no Karpenter")

    @cached_property
    def _shared(self) -> AnalysisContext:
        return self._context(self.now.frame, None)

    def _context(self, frame: Frame, version: str | None) -> AnalysisContext:
        return context_with(self._cluster_autoscaler.autoscaler(version), frame, self.now.memory, self.now.options)

    def _edited(self, rollout: Rollout, changes: Changes) -> tuple[AnalysisContext, list[Pod]]:
        """The cluster after the changes, and the pods that need a node in it."""
        changes_nodes = changes.version or changes.lost_zones or changes.minima or changes.instance_types
        added = None if changes_nodes else rollout.only_added()
        if added is None:
            context = self._context(replace(self.now.frame, cluster=rollout.cluster()), changes.version)
            pods = _unbound(context)
        else:
            context, pods = self._shared, sorted([*self._pending, *added], key=lambda pod: pod.name)
        # This runs outside a fork, so what it removes from the shared snapshot is gone for later changes too.
        return self._cluster_autoscaler.changed(context, changes, list(rollout.daemons.values())), pods

    def _forecast(self, changes: Changes) -> Forecast:
        rollout = Rollout(self.workloads, changes, list(self._replaced_nodes(changes)))
        context, pods = self._edited(rollout, changes)
        with context.simulation.snapshot.fork():
            pods += start_daemons(context.simulation, list(rollout.daemons.values()))
            simulators = self._simulators(context, changes, rollout, {pod.key for pod in pods if pod.created})
            grown, placement = settle(context, simulators, pods)
            left = placement.left
            stuck = verdicts(simulators, left, placement)
        remarks = [*changes.manifests.remarks, *rollout.remarks, *(one for part in grown for one in part.remarks)]
        remarks += _not_modelled(context, pods)
        before = stuck if changes == Changes() else self.unchanged.stuck if stuck and self._pending else ()
        effects, warnings = effects_of(stuck, before, rollout.pods_added()), _texts(remarks, Weight.DOUBT)
        groups = tuple(group for part in grown for group in part.groups)
        placed, nodes = len(pods) - len(left), sum(group.added for group in groups)
        loops = sum(part.loops for part in grown)
        versions = [str(context.simulation.behaviour.version)] if self._cluster_autoscaler.runs_here else []
        return Forecast(
            at=self.now.frame.at,
            modelled_as=" and ".join(versions + ([self._karpenter.modelled_as] if self._karpenter else [])),
            summary=summary_of(placed, nodes, loops, effects, warnings),
            pods=len(pods),
            placed=placed,
            nodes=nodes,
            loops=loops,
            groups=groups,
            stuck=stuck,
            notes=_texts(remarks, Weight.ASSUMED),
            outcome=outcome_of(effects, warnings),
            effects=effects,
            warnings=warnings,
            ignored=_texts(remarks, Weight.IGNORED),
        )

    def _simulators(
        self, context: AnalysisContext, changes: Changes, rollout: Rollout, unchanged: set[str]
    ) -> list[ScaleUpSimulator]:
        """Karpenter comes first, since it acts within seconds."""
        simulators: list[ScaleUpSimulator] = [
            ClusterAutoscalerSimulator(self._cluster_autoscaler, context, changes, unchanged)
        ]
        if self._karpenter:
            simulators.insert(0, KarpenterSimulator(self._karpenter, context, changes, unchanged, rollout.daemons))
        return simulators


def _unbound(context: AnalysisContext) -> list[Pod]:
    return [pod for pod in pending_pods(context) if not pod.node_name]


def settle(
    context: AnalysisContext,
    simulators: Sequence[ScaleUpSimulator],
    pods: Sequence[Pod],
    before: Workloads | None = None,
) -> tuple[list[ScaleUpResult], Placement]:
    """What each autoscaler added, and where the pods went. Restarted pods first try the nodes they had `before`."""
    placement = Placement(context, pods, pod_keys(workload for simulator in simulators for workload in simulator.held))
    if before:
        return_to_their_nodes(placement, before)
    placement.schedule(placement.candidates())
    grown = [simulator.grow(placement) for simulator in simulators]
    # Pods that cause no scale-up still take what room there is.
    placement.schedule([*placement.candidates(), *placement.expendable()])
    return grown, placement


def verdicts(simulators: Sequence[ScaleUpSimulator], left: Sequence[Pod], placement: Placement) -> tuple[Workload, ...]:
    reviews = []
    for simulator in reversed(simulators):
        held = pod_keys(simulator.held)
        found = simulator.explain([pod for pod in left if pod.key not in held], placement)
        reviews.append([*found, *narrowed(simulator.held, {pod.key for pod in left})])
    # Pods that already wait on purpose are not affected by the change.
    return tuple(one for one in one_verdict_each(reviews) if one.cause not in EXPECTED_WAITS or one.since is None)


def _not_modelled(context: AnalysisContext, pods: Sequence[Pod]) -> list[Remark]:
    samples = (replicas[:1] for replicas in by_template(pods).values())
    names = sorted({name for sample in samples for name in PodGroup.of(context, sample).not_modelled})
    return [Remark(Weight.ASSUMED, f"Not modelled: {listed(names)}.")] if names else []


def _texts(remarks: Iterable[Remark], weight: Weight) -> tuple[str, ...]:
    return tuple(dict.fromkeys(remark.text for remark in remarks if remark.weight is weight))
