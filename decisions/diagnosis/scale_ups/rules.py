"""The rule of a workload that makes the estimator ask for too much or too little, and the patch that relaxes it."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from decisions.cluster.definitions import definition_of
from decisions.cluster.names import HOSTNAME
from decisions.cluster.pods import Pod, PodTemplate
from decisions.cluster.podspec import PodSpec
from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.loop import LoopResult, run_loops
from decisions.diagnosis.causes.shared.no_fit import as_preferred
from decisions.diagnosis.causes.shared.scale_ups import PlacementRule
from decisions.diagnosis.changes.pod_patches import as_yaml, patch_command, patch_for
from decisions.diagnosis.context.analysis_context import AnalysisContext
from decisions.diagnosis.verdict import Fix
from decisions.scheduler.node_info import NodeInfo

# One or two pods with a rule cannot explain a count that is far off.
_FEWEST_PODS = 3


def placement_rule(
    context: AnalysisContext,
    simulation: SimulatedCluster,
    served: Sequence[Pod],
    node_infos: Sequence[NodeInfo],
    *,
    with_fix: bool,
) -> PlacementRule | None:
    """The rule of the workload with the most pods. `simulation` is the rewound one."""
    samples = {pod.pod_template: pod for pod in served}
    sizes = Counter(pod.pod_template.owner for pod in served)
    for pod_template in sorted(samples, key=lambda pod_template: -sizes[pod_template.owner]):
        kind, name = context.cluster.workload_of(pod_template, samples[pod_template].name)
        if sizes[pod_template.owner] < _FEWEST_PODS:
            break
        found = _rule_of(pod_template, f"{pod_template.namespace}/{name}", simulation)
        if found is None:
            continue
        if not with_fix:
            return found
        definition = definition_of(context.cluster, pod_template)
        patch = patch_for(kind, pod_template.spec, _relaxed(pod_template.spec, found), definition)
        result = _rerun_relaxed(found, pod_template, simulation, served, node_infos)
        nodes = None if result.left else result.nodes
        command = patch_command(kind, pod_template.namespace, name, patch) if patch else None
        fix = Fix(
            summary="",
            verified=nodes is not None,
            nodes=nodes,
            command=command,
            patch=as_yaml(patch) if patch else None,
        )
        return replace(found, relaxed=fix, relaxed_loops=result.loops, manager=definition.manager)
    return None


def _rule_of(pod_template: PodTemplate, workload: str, simulation: SimulatedCluster) -> PlacementRule | None:
    hard = [constraint for constraint in pod_template.spec.topology_spread_constraints if constraint.is_hard]
    if spread := min(hard, key=lambda constraint: constraint.topology_key == HOSTNAME, default=None):
        return PlacementRule(kind="spread", key=spread.topology_key, workload=workload, max_skew=spread.max_skew)
    terms = simulation.snapshot.pod_info(pod_template).anti_affinity
    key = next((term.key for term in terms if term.key != HOSTNAME and term.selection.selects(pod_template)), None)
    return PlacementRule(kind="anti-affinity", key=key, workload=workload) if key else None


def _relaxed(spec: PodSpec, rule: PlacementRule) -> PodSpec:
    if rule.kind == "spread":
        constraints = tuple(
            replace(entry, when_unsatisfiable="ScheduleAnyway") if entry.topology_key == rule.key else entry
            for entry in spec.topology_spread_constraints
        )
        return replace(spec, topology_spread_constraints=constraints)
    new = as_preferred(spec.affinity.pod_anti_affinity, rule.key)
    return replace(spec, affinity=replace(spec.affinity, pod_anti_affinity=new))


def _rerun_relaxed(
    rule: PlacementRule,
    pod_template: PodTemplate,
    simulation: SimulatedCluster,
    served: Sequence[Pod],
    node_infos: Sequence[NodeInfo],
) -> LoopResult:
    batches = [
        batch._replace(pod_template=replace(batch.pod_template, spec=_relaxed(batch.pod_template.spec, rule)))
        if batch.pod_template.owner == pod_template.owner
        else batch
        for batch in batches_of(served)
    ]
    with simulation.snapshot.fork():
        return run_loops(simulation, batches, node_infos)
