"""The pods that need a node, as kube-scheduler gives them the room that there is."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from decisions.cluster.grouping import grouped
from decisions.cluster.manifests import Remark
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.podspec import NodeAffinity
from decisions.cluster.selectors import NodeSelector, NodeSelectorTerm, Requirement
from decisions.cluster_autoscaler.simulator.candidates import PodRules
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.daemonsets import runs_on
from decisions.cluster_autoscaler.simulator.loop import open_nodes, place_pods
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.diagnosis.analysis import Workload
from decisions.diagnosis.codes import Cause
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.detect.eligibility import ineligibility
from decisions.diagnosis.whatif.answer import Growth
from decisions.diagnosis.whatif.new_objects import UNSCHEDULABLE
from decisions.scheduler.fit import fit_of
from decisions.scheduler.node_info import NodeInfo


class Placement:
    """It changes the context's snapshot. `held` has the keys of pods that are stuck although there seems to be room."""

    def __init__(self, context: AnalysisContext, pods: Sequence[Pod], held: Collection[str]) -> None:
        self.context, self._held = context, held
        self.waiting = {pod.key: pod for pod in pods}
        self.bound: list[Pod] = []
        """Those that `schedule` and `bind` have given a node."""
        self.ready: set[str] = set()
        """Nodes that were starting, and are taken to have become ready."""
        simulation = context.simulation
        rules = PodRules(context.cluster, simulation.flags, simulation.behaviour)
        self._reasons = {pod.key: ineligibility(pod, rules, context) for pod in pods}

    @property
    def left(self) -> list[Pod]:
        return sorted(self.waiting.values(), key=lambda pod: pod.name)

    def candidates(self) -> list[Pod]:
        """Those that wait, but for expendable pods and those that no scheduler would take."""
        return [pod for key, pod in self.waiting.items() if self._reasons[key] in (None, Cause.TOO_NEW)]

    def expendable(self) -> list[Pod]:
        return [pod for key, pod in self.waiting.items() if self._reasons[key] is Cause.LOW_PRIORITY]

    def open_nodes(self) -> list[NodeInfo]:
        context = self.context
        unseen = () if context.sees_all_pods else context.cluster.nodes
        simulation = context.simulation
        if self.ready:
            simulation = replace(
                simulation, readiness={**simulation.readiness, **dict.fromkeys(self.ready, Readiness.READY)}
            )
        return [node_info for node_info in open_nodes(simulation) if node_info.name not in unseen]

    def schedule(self, pods: Iterable[Pod]) -> None:
        """First fit, by priority and then size."""
        snapshot = self.context.simulation.snapshot
        replicas = by_template(pod for pod in pods if pod.key not in self._held)
        node_infos = self.open_nodes() if replicas else []
        for template in sorted(replicas, key=lambda one: (-(one.spec.priority or 0), -snapshot.pod_info(one).cpu)):
            taken = place_pods(snapshot, template, len(replicas[template]), node_infos)
            for pod, node_info in zip(replicas[template], taken, strict=False):
                self.bind(pod, node_info)

    def bind(self, pod: Pod, node_info: NodeInfo) -> None:
        """Records a pod that has been placed in the snapshot."""
        del self.waiting[pod.key]
        self.bound.append(replace(pod, node_name=node_info.name, phase="Running", scheduled=None))


class ScaleUpResult(NamedTuple):
    groups: Sequence[Growth] = ()
    loops: int = 0
    remarks: Sequence[Remark] = ()


class Shrunk(NamedTuple):
    gone: Collection[str] = ()
    replaced: Mapping[str, float | None] = {}
    """Each with what its replacement saves in an hour."""
    unchecked: int = 0


class ScaleUpSimulator(Protocol):
    """One autoscaler's part in one forecast."""

    held: Sequence[Workload]
    """Pods that it leaves stuck now although the re-run has a node for them. They stay so."""

    def grow(self, placement: Placement) -> ScaleUpResult:
        """Adds nodes for the pods that wait, and places them, until nothing changes."""

    def shrink(self, placement: Placement) -> Shrunk:
        """The nodes that it would then remove. Called last, since it moves pods in the snapshot."""

    def explain(self, pods: Sequence[Pod], placement: Placement) -> Sequence[Workload]:
        """Why it gives these pods no node."""


def by_template(pods: Iterable[Pod]) -> dict[PodTemplate, list[Pod]]:
    return grouped(pods, lambda pod: pod.pod_template)


def pod_keys(workloads: Iterable[Workload]) -> set[str]:
    return {f"{workload.namespace}/{name}" for workload in workloads for name in workload.pods}


def narrowed(workloads: Iterable[Workload], keys: Collection[str]) -> list[Workload]:
    """The same verdicts, on the pods with these keys alone."""
    found = []
    for entry in workloads:
        if names := {pod.name for pod in entry.pending if f"{entry.namespace}/{pod.name}" in keys}:
            found.append(entry.with_pods(names))
    return found


def start_daemons(simulation: SimulatedCluster, daemons: Sequence[PodTemplate]) -> list[Pod]:
    """Puts their pods on the nodes that exist or are coming, and returns those that find no room."""
    left = []
    for pod_template in daemons:
        fit = fit_of(pod_template, simulation.snapshot)
        for node_info in simulation.snapshot.node_infos.values():
            if simulation.readiness.get(node_info.name) is Readiness.UNREADY or not runs_on(
                pod_template, node_info.node
            ):
                continue
            if not [
                failure
                for failure in fit.failures(node_info)
                if failure.plugin not in ("NodeUnschedulable", "TaintToleration")
            ]:
                simulation.snapshot.place(fit.pod_info, node_info)
            elif node_info.is_real:
                left.append(_pinned(pod_template, node_info.name))
    return left


def _pinned(pod_template: PodTemplate, node: str) -> Pod:
    selector = NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),))
    affinity = replace(pod_template.spec.affinity, node_affinity=NodeAffinity(selector))
    pinned = replace(pod_template, spec=replace(pod_template.spec, affinity=affinity))
    return Pod(
        f"{pod_template.owner.name if pod_template.owner else 'daemon'}-{node}",
        pinned,
        phase="Pending",
        scheduled=UNSCHEDULABLE,
    )
