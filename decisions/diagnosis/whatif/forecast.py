"""The steps that every autoscaler shares: edit the cluster, use the room that there is, grow, and report."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from msgspec.structs import replace

from decisions.cluster.errors import InputError
from decisions.cluster.karpenter import NODE_POOL, NodeClass, NodePool
from decisions.cluster.manifests import Remark, Weight
from decisions.cluster.pods import Pod
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.karpenter_context import karpenter_context
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.context_builder import build_context, context_with
from decisions.diagnosis.detect.pending_pods import pending_pods
from decisions.diagnosis.frame import Frame, Options
from decisions.diagnosis.memory.memory import Memory
from decisions.diagnosis.whatif.answer import Forecast, effects_of, outcome_of, summary_of
from decisions.diagnosis.whatif.changes import Changes
from decisions.diagnosis.whatif.cluster_autoscaler import ClusterAutoscalerBaseline, ClusterAutoscalerSimulator
from decisions.diagnosis.whatif.cost import Fleet, cost_change
from decisions.diagnosis.whatif.group_changes import find_groups
from decisions.diagnosis.whatif.karpenter import KarpenterBaseline, KarpenterSimulator
from decisions.diagnosis.whatif.placement import ScaleUpSimulator, by_template, start_daemons
from decisions.diagnosis.whatif.question import Question
from decisions.diagnosis.whatif.rollout import Rollout
from decisions.diagnosis.whatif.run import Run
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
    return Baseline(build_context(frame, memory, options)).forecast(changes)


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

    def forecast(self, changes: Changes) -> Forecast:
        self._check(changes)
        forecast = self._forecast(changes, with_cost=self.now.sees_all_pods and not changes.lost_zones)
        if not changes.version:
            return forecast
        as_now = self._forecast(replace(changes, version=None))
        return replace(forecast, notes=(f"On {as_now.modelled_as}, as now: {as_now.summary}", *forecast.notes))

    def _forecast(self, changes: Changes, *, with_cost: bool = False) -> Forecast:
        # Runs share one snapshot, so this one must end before the next begins.
        before = None if changes == Changes() else self._stuck_without_change
        with self._run(Question(changes)) as run:
            forecast = self._report(run, changes, before)
            # The nodes that stuck pods do not get would pass for a saving.
            if not with_cost or forecast.stuck_by_change:
                return forecast
            restarts_in_place = not forecast.nodes and run.context.cluster is not self.now.cluster
            fleet = None if restarts_in_place else run.scale_down(self.now)
        cost = cost_change(self._fleet(Changes()), fleet or self._fleet(changes, self.workloads), self.now)
        notes = [_SCALE_DOWN] if any(one.with_change < one.without_change for one in cost.groups) else []
        notes += [note for change, note in ((changes.instance_types, _NEW_TYPE), (changes.minima, _MINIMUM)) if change]
        notes += [] if changes.threshold is None else [_THRESHOLD]
        return replace(forecast, cost=cost, notes=(*forecast.notes, *notes))

    @cached_property
    def _stuck_without_change(self) -> Sequence[Workload]:
        return self._forecast(Changes()).stuck if self._pending else ()

    def _fleet(self, changes: Changes, before: Workloads | None = None) -> Fleet:
        with self._run(Question(changes), before) as run:
            return run.scale_down(self.now)

    @contextmanager
    def _run(self, question: Question, before: Workloads | None = None) -> Iterator[Run]:
        changes = question.changes
        rollout = Rollout(self.workloads, changes, list(self._replaced_nodes(changes)))
        context, pods = self._edited(rollout, changes)
        with context.simulation.snapshot.fork():
            context = question.applied_to(context)
            daemons = start_daemons(context.simulation, list(rollout.daemons.values()))
            pods = [*filter(question.places, pods), *question.started, *daemons]
            unchanged = {pod.key for pod in pods if pod.created} & {pod.key for pod in self._pending}
            yield Run(context, rollout, self._simulators(context, changes, rollout, unchanged), pods, before)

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

    def _report(self, run: Run, changes: Changes, before: Sequence[Workload] | None) -> Forecast:
        """`before` is what is stuck without the change, or None if there is no change."""
        context, pods, left, groups = run.context, run.pods, run.placement.left, run.growth
        stuck = run.verdicts(left)
        remarks = [*changes.manifests.remarks, *run.rollout.remarks]
        remarks += [one for part in run.grown for one in part.remarks] + _not_modelled(context, pods)
        effects = effects_of(stuck, stuck if before is None else before, run.rollout.pods_added())
        warnings = _texts(remarks, Weight.DOUBT)
        placed, nodes = len(pods) - len(left), sum(group.added for group in groups)
        loops = sum(part.loops for part in run.grown)
        versions = [str(context.simulation.behaviour.version)] if self._cluster_autoscaler.runs_here else []
        return Forecast(
            at=self.now.wording.time(self.now.frame.at),
            modelled_as=" and ".join(versions + ([self._karpenter.modelled_as] if self._karpenter else [])),
            summary=summary_of(placed, nodes, loops, effects, warnings),
            pods=len(pods),
            placed=placed,
            nodes=nodes,
            loops=loops,
            groups=tuple(groups),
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


def _not_modelled(context: AnalysisContext, pods: Sequence[Pod]) -> list[Remark]:
    samples = (replicas[:1] for replicas in by_template(pods).values())
    names = sorted({name for sample in samples for name in PodGroup.of(context, sample).not_modelled})
    return [Remark(Weight.ASSUMED, f"Not modelled: {listed(names)}.")] if names else []


def _texts(remarks: Iterable[Remark], weight: Weight) -> tuple[str, ...]:
    return tuple(dict.fromkeys(remark.text for remark in remarks if remark.weight is weight))
