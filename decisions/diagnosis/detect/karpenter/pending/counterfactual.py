"""For each NodePool, the changes that would give a pod a node there. The nearest one names the cause."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from decisions.diagnosis.codes import Cause, Section
from decisions.diagnosis.context.pod_group import PodGroup
from decisions.diagnosis.detect.karpenter.faults import Faults
from decisions.diagnosis.detect.karpenter.pending.instance_types import no_instance_type, small_disk
from decisions.diagnosis.detect.karpenter.pending.limits import over_limits
from decisions.diagnosis.detect.karpenter.pending.rules import broken_rule, in_lost_zones, is_aimed_at
from decisions.diagnosis.detect.karpenter.pending.trial import PoolObstacle, PoolTrial, SchedulingState
from decisions.diagnosis.detect.karpenter.pending.widening import without_spare_devices
from decisions.diagnosis.detection import Detection
from decisions.karpenter.simulator.refusal import Refusal

_MOST_CHANGES = 3
_SKIPPED_POOL = 0.5
_NO_TYPE_HOLDS = 3
_SPARE_DEVICES = 2
"""The cost of a NodePool of GPU nodes for a pod that asks for none."""


class PoolFit(Struct, frozen=True):
    start: PoolTrial
    end: PoolTrial
    obstacles: tuple[Detection, ...]
    cost: float
    is_sure: bool
    """False when it depends on instance types that are not known."""

    @property
    def name(self) -> str:
        return self.start.name


def paths_for(state: SchedulingState, pod_group: PodGroup, faults: Faults) -> list[PoolFit]:
    """The nearest first. Of equally near ones, that which Karpenter tries first."""
    context, paths, best = state.context, [], float("inf")
    pools = [pool for pool in context.pools.values() if pool.grows_for_pods]
    for pool in sorted(pools, key=lambda pool: (pool.spec.weight, pool.name), reverse=True):
        trial = PoolTrial(state, context, pool.name, pod_group, pod_group.pod_template)
        paths.append(_path(trial, faults.of_pool.get(pool.name), best))
        best = min(best, paths[-1].cost)
    return sorted(paths, key=lambda path: path.cost)


def behind_a_size_error(paths: Sequence[PoolFit]) -> PoolFit | None:
    """With a partial catalogue: the NodePool that the pod is meant for, when Karpenter finds no type for it.

    Karpenter removes the types that are over a limit before it tests sizes, and says nothing of a NodePool it skips.
    """
    for path in paths:
        trial, answer = path.start, path.start.answer
        if not (path.obstacles or isinstance(answer, Refusal)) and (
            full := over_limits(trial, answer, is_refused=True)
        ):
            return replace(path, obstacles=(full.found,))
    for path in (path for path in paths if len(path.obstacles) == 1):
        trial, cause = path.start, path.obstacles[0].cause
        if cause is Cause.UNTOLERATED_TAINT:
            if any(taint.key in trial.needs.requests for taint in trial.template.taints):
                return path
        elif cause.section is not Section.NO_TEMPLATE and (path.is_sure or trial.template.taints or is_aimed_at(trial)):
            return path
    return None


def _path(start: PoolTrial, fault: Detection | None, best: float) -> PoolFit:
    """Clears one obstacle after another, and stops once their cost exceeds `best`."""
    trial, obstacles, cost = start, [fault] if fault else [], _SKIPPED_POOL if fault else 0.0
    is_invalid = fault is not None and fault.cause is Cause.NODE_POOL_INVALID
    while cost <= best or not obstacles:
        obstacle = _obstacle(trial, tests_types=not is_invalid)
        if obstacle is None or any(one.cause is obstacle.found.cause for one in obstacles):
            break
        obstacles.append(obstacle.found)
        cost += obstacle.cost
        if obstacle.cleared is None or len(obstacles) >= _MOST_CHANGES:
            break
        trial = obstacle.cleared
    catalogue, answer = trial.catalogue, trial.answer
    allowed = catalogue.offered(start.template.requirements)
    if obstacles and allowed and not allowed & without_spare_devices(start):
        cost += _SPARE_DEVICES
    if isinstance(answer, Refusal) or trial.knows_types or trial.holding & catalogue.usable(answer):
        return PoolFit(start, trial, tuple(obstacles), cost, True)
    if fault and trial.context.catalogues.has_every_type and not trial.holding & catalogue.offered(answer):
        # Without its subnets the catalogue is not whole, but no repair would make these types larger.
        cost += _NO_TYPE_HOLDS if catalogue.offered(answer) else 0
    # A type that is known to fit elsewhere is the better guess.
    return PoolFit(start, trial, tuple(obstacles), cost + 0.1, False)


def _obstacle(trial: PoolTrial, *, tests_types: bool) -> PoolObstacle | None:
    answer = trial.answer
    if isinstance(answer, Refusal):
        return broken_rule(trial, answer)
    if lost := in_lost_zones(trial, answer):
        return lost
    test = no_instance_type if trial.knows_types else small_disk
    return (test(trial, answer) if tests_types else None) or over_limits(trial, answer)
