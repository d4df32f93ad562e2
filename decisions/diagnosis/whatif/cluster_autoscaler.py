"""Cluster Autoscaler's part in a forecast: its loop, on the edited cluster, until nothing changes."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from decisions.cluster.errors import InputError
from decisions.cluster.manifests import Remark, Weight
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster_autoscaler.observed import ObservedAutoscaler
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.loop import run_loops
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.scale_up import can_grow, fitting_batches
from decisions.cluster_autoscaler.versions import behaviour_of, parse_version
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.causes.cluster_unhealthy import ClusterUnhealthy
from decisions.diagnosis.codes import EXPECTED_WAITS, Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.cluster_autoscaler.group_findings import unmet_targets
from decisions.diagnosis.detect.cluster_autoscaler.health import autoscaler_fault
from decisions.diagnosis.detect.cluster_autoscaler.pending.oversized_template import will_not_fit
from decisions.diagnosis.detect.cluster_autoscaler.scale_down.savings import unneeded_nodes
from decisions.diagnosis.detection import Detection
from decisions.diagnosis.review.cluster_autoscaler.workloads import review_workloads
from decisions.diagnosis.review.gaps import rerun_gaps
from decisions.diagnosis.whatif.answer import Growth
from decisions.diagnosis.whatif.changes import Changes
from decisions.diagnosis.whatif.group_changes import change_groups
from decisions.diagnosis.whatif.placement import Placement, ScaleUpResult, Shrunk, narrowed, pod_keys
from decisions.diagnosis.words import listed
from decisions.karpenter.simulator.pods import is_provisionable


class ClusterAutoscalerBaseline:
    """What holds for every change. Where it does not run, it only explains the pods that no autoscaler takes."""

    def __init__(self, context: AnalysisContext, *, with_faults: bool = True) -> None:
        self.context, self.runs_here = context, context.has_cluster_autoscaler
        self.health = autoscaler_fault(context) if self.runs_here and with_faults else None
        self._faults = unmet_targets(context) | dict(context.faults) if with_faults else {}
        self.gaps = [gap.detail().sentence for gap in rerun_gaps(context)] if self.runs_here else []
        # What the autoscaler said about pods is no evidence about the changed cluster.
        not_about_pods = [message for message in context.autoscaler.messages if message.pod is None]
        self._autoscaler = replace(context.autoscaler, messages=not_about_pods, fresh=[])

    @cached_property
    def stuck_though_they_fit(self) -> list[Workload]:
        return [
            entry
            for entry in (review_workloads(self.context, None)[0] if self.runs_here and not self.health else ())
            if entry.cause not in EXPECTED_WAITS
            and (entry.cause is Cause.SCHEDULER_DISAGREES or any(fit.fits and not fit.blocked for fit in entry.groups))
        ]

    def autoscaler(self, wanted: str | None = None) -> ObservedAutoscaler:
        version = parse_version(wanted or "")
        if version is None:
            return self._autoscaler
        behaviour = behaviour_of(version)
        note = f"{version} is not modelled, so this follows {behaviour.version}."
        return replace(
            self._autoscaler,
            version=version,
            behaviour=behaviour,
            version_note=None if behaviour.version == version else note,
            flags=self._autoscaler.flags.for_version(behaviour.version),
        )

    def changed(self, context: AnalysisContext, changes: Changes, daemons: Sequence[PodTemplate]) -> AnalysisContext:
        """A group that fails, or waits for nodes that never come, gives no node. Changes the context's snapshot."""
        if pool := next((name for name in changes.maxima if name in context.cluster.node_pools), None):
            raise InputError(f"{pool} is a NodePool, which has limits and no maximum: give one such as {pool}=cpu=200")
        if not self.runs_here and (changes.maxima or changes.groups or changes.version):
            raise InputError(
                "a maximum, a new group and a version are changes to Cluster Autoscaler, which does not run here. "
                "For Karpenter, change a limit or apply a NodePool"
            )
        if changes.minima.keys() & context.cluster.node_pools.keys() or (
            not self.runs_here and (changes.minima or changes.threshold is not None)
        ):
            raise InputError("Karpenter has no minimum and no utilisation threshold: apply a changed NodePool instead")
        simulation = change_groups(context.simulation, self.context.simulation, changes, daemons)
        faults = {name: fault for name, fault in self._faults.items() if name in simulation.groups}
        for node_info in list(simulation.snapshot.node_infos.values()) if faults else ():
            if not node_info.is_real and node_info.group in faults:
                simulation.snapshot.remove(node_info)
        simulation = simulation.with_groups(*(replace(simulation.groups[name], paused=True) for name in faults))
        return replace(context, simulation=simulation, faults=faults, lost_zones=changes.lost_zones)


class ClusterAutoscalerSimulator:
    def __init__(
        self, now: ClusterAutoscalerBaseline, context: AnalysisContext, changes: Changes, unchanged: Collection[str]
    ) -> None:
        self._now, self._context = now, context
        self._health = (now.health or _halted(context, changes)) if now.runs_here else None
        # The changes are meant to end the first two causes. The simulation finds a template that is too generous.
        addressed = {
            Cause.MAX_SIZE_REACHED: bool(changes.maxima or changes.groups),
            Cause.AUTOSCALER_DISAGREES: bool(changes.version),
            Cause.TEMPLATE_TOO_GENEROUS: True,
        }
        stuck = now.stuck_though_they_fit if unchanged and not self._health else []
        self.held: Sequence[Workload] = narrowed((one for one in stuck if not addressed.get(one.cause)), unchanged)

    def grow(self, placement: Placement) -> ScaleUpResult:
        if not self._now.runs_here:
            return ScaleUpResult()
        context, held = self._context, pod_keys(self.held)
        simulation = context.simulation
        pods = [pod for pod in placement.candidates() if pod.key not in held and not self._health]
        samples = {pod.pod_template: pod for pod in pods}
        batches = [one for one in batches_of(pods) if not _fits_no_real_node(one, samples[one.pod_template], context)]
        result = run_loops(simulation, batches, placement.open_nodes() if batches else [])
        placed = Counter({batch.pod_template: batch.pods for batch in batches})
        placed.subtract({batch.pod_template: batch.pods for batch in result.left})
        for pod in pods:
            if placed[pod.pod_template]:
                placed[pod.pod_template] -= 1
                del placement.waiting[pod.key]
        self._context = replace(context, simulation=result.simulation)
        growth = [
            Growth(
                name=name,
                display_name=self._context.wording.name(name),
                before=(group := simulation.groups[name]).size,
                added=added,
                after=group.size + added,
                max=group.max,
            )
            for name, added in sorted(result.added.items())
        ]
        notes = (*_assumptions(context, growth), *self._now.gaps)
        return ScaleUpResult(growth, result.loops, [Remark(Weight.ASSUMED, note) for note in notes])

    def shrink(self, placement: Placement) -> Shrunk:
        is_working = self._now.runs_here and not self._health
        return Shrunk(unneeded_nodes(self._context, placement.bound) if is_working else ())

    def explain(self, pods: Sequence[Pod], placement: Placement) -> Sequence[Workload]:
        own = [pod for pod in pods if self._now.runs_here or not is_provisionable(pod)]
        return review_workloads(self._context, self._health, own)[0] if own else ()


def _fits_no_real_node(batch: Batch, pod: Pod, context: AnalysisContext) -> bool:
    """Whether each group that would grow for the pod has real nodes that cannot hold it."""
    simulation = context.simulation
    if not any(group.real for group in simulation.groups.values()):
        return False
    groups = [
        group
        for group in simulation.groups.values()
        if group.template
        and can_grow(group, simulation)
        and fitting_batches(group.template, [batch], simulation.snapshot)
    ]
    return bool(groups) and all(will_not_fit(PodGroup.of(context, [pod]), group) for group in groups)


def _halted(context: AnalysisContext, changes: Changes) -> Detection | None:
    states, flags = list(context.simulation.readiness.values()), context.simulation.flags
    unready, most = states.count(Readiness.UNREADY), flags.number("max-total-unready-percentage")
    if (
        not changes.lost_zones
        or unready <= flags.integer("ok-total-unready-count")
        or 100 * unready <= most * len(states)
    ):
        return None
    return ClusterUnhealthy(unready=unready, registered=len(states), after_zone_loss=True)


def _assumptions(context: AnalysisContext, growth: Sequence[Growth]) -> Iterator[str]:
    groups = [context.simulation.groups[group.name] for group in growth]
    if context.autoscaler.version_note:
        yield context.autoscaler.version_note
    if unbounded := [group.name for group in groups if group.max is None]:
        yield f"No maximum is known for {listed(unbounded)}, so none was applied."
    if from_zero := [group.name for group in groups if group.template and group.template.origin == "cloud"]:
        yield (f"{listed(from_zero)} would start from a template with nothing reserved, so real nodes have less room.")
    if (
        groups
        and len(context.simulation.groups) > 1
        and context.simulation.flags.items("expander")[-1:] in (("random",), ("price",), ("grpc",))
    ):
        yield f"The {context.simulation.flags.items('expander')[-1]} expander may choose other groups that fit."
