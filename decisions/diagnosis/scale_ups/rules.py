"""The rule of a workload that makes the estimator ask for too much or too little, and the change that lifts it."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from decisions.cluster.names import HOSTNAME
from decisions.cluster.pods import Pod, Shape
from decisions.cluster.podspec import PodAffinity, PodSpec, WeightedTerm
from decisions.cluster_autoscaler.simulator.candidates import batches_of
from decisions.cluster_autoscaler.simulator.cluster import World
from decisions.cluster_autoscaler.simulator.loop import settle
from decisions.diagnosis.context import Scene
from decisions.diagnosis.patches import as_yaml, patch_command, patch_for
from decisions.diagnosis.scale_ups.history import Rule
from decisions.diagnosis.verdict import Fix
from decisions.diagnosis.words import counted
from decisions.scheduler.node_info import Host

# One or two pods with a rule cannot explain a count that is far off.
_FEWEST_PODS = 3


def awkward_rule(
    scene: Scene, world: World, served: Sequence[Pod], hosts: Sequence[Host], *, with_fix: bool
) -> Rule | None:
    """That of the workload with the most pods. `world` is the rewound one."""
    samples = {pod.shape: pod for pod in served}
    sizes = Counter(pod.shape.owner for pod in served)
    for shape in sorted(samples, key=lambda shape: -sizes[shape.owner]):
        kind, name = scene.cluster.workload_of(shape, samples[shape].name)
        found = _rule_of(shape, f"{shape.namespace}/{name}", world) if sizes[shape.owner] >= _FEWEST_PODS else None
        if found is None:
            continue
        if not with_fix:
            return found
        patch = patch_for(kind, shape.spec, _relaxed(shape.spec, found)) or {}
        summary, nodes = _tried(found, shape, world, served, hosts)
        command = patch_command(kind, shape.namespace, name, patch)
        fix = Fix(summary=summary, verified=nodes is not None, nodes=nodes, command=command, patch=as_yaml(patch))
        return replace(found, relaxed=fix)
    return None


def _rule_of(shape: Shape, workload: str, world: World) -> Rule | None:
    hard = [constraint for constraint in shape.spec.topology_spread_constraints if constraint.is_hard]
    if spread := min(hard, key=lambda constraint: constraint.topology_key == HOSTNAME, default=None):
        return Rule(kind="spread", key=spread.topology_key, workload=workload, max_skew=spread.max_skew)
    terms = world.snapshot.demand(shape).anti_affinity
    key = next((term.key for term in terms if term.key != HOSTNAME and term.selection.selects(shape)), None)
    return Rule(kind="anti-affinity", key=key, workload=workload) if key else None


def _relaxed(spec: PodSpec, rule: Rule) -> PodSpec:
    if rule.kind == "spread":
        constraints = tuple(
            replace(entry, when_unsatisfiable="ScheduleAnyway") if entry.topology_key == rule.key else entry
            for entry in spec.topology_spread_constraints
        )
        return replace(spec, topology_spread_constraints=constraints)
    old = spec.affinity.pod_anti_affinity
    new = PodAffinity(
        tuple(term for term in old.required if term.topology_key != rule.key),
        (*old.preferred, *(WeightedTerm(100, term) for term in old.required if term.topology_key == rule.key)),
    )
    return replace(spec, affinity=replace(spec.affinity, pod_anti_affinity=new))


def _tried(
    rule: Rule, shape: Shape, world: World, served: Sequence[Pod], hosts: Sequence[Host]
) -> tuple[str, int | None]:
    """The fix in words, and the nodes that the autoscaler would have added with it."""
    if rule.kind == "spread":
        summary = f"Set whenUnsatisfiable to ScheduleAnyway on the {rule.key} spread of {rule.workload}"
    else:
        summary = f"Make the anti-affinity of {rule.workload} on {rule.key} preferred instead of required"
    summary += ", if a less even spread will do."
    batches = [
        batch._replace(shape=replace(batch.shape, spec=_relaxed(batch.shape.spec, rule)))
        if batch.shape.owner == shape.owner
        else batch
        for batch in batches_of(served)
    ]
    with world.snapshot.fork():
        outcome = settle(world, batches, hosts)
    if outcome.left:
        return summary, None
    took = f"{counted(outcome.nodes, 'node')} in {counted(outcome.loops, 'loop')}"
    return f"{summary} The re-run then takes {took}.", outcome.nodes
