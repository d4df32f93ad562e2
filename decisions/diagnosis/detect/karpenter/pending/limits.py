"""A NodePool's limits leave no room for a node that the pod needs."""

from collections.abc import Sequence
from math import ceil

from msgspec.structs import replace

from decisions.cluster.pods import Pod
from decisions.cluster.quantity import is_bytes, parse_resources
from decisions.diagnosis.causes.max_size_reached import PoolLimitReached
from decisions.diagnosis.causes.shared.headroom import LimitRerun
from decisions.diagnosis.changes.actions import PatchPod, PatchPool
from decisions.diagnosis.changes.margins import limit_above
from decisions.diagnosis.changes.pool_patches import with_spec
from decisions.diagnosis.detect.karpenter.pending.trial import PoolObstacle, PoolTrial
from decisions.diagnosis.detect.karpenter.pending.verify import patched, rerun
from decisions.karpenter.requirements import RequirementSet
from decisions.karpenter.simulator.nodes import total
from decisions.karpenter.simulator.runs import Runs, launched


def over_limits(trial: PoolTrial, requirements: RequirementSet, *, is_refused: bool = False) -> PoolObstacle | None:
    """With a partial catalogue, only a limit that is used up counts, unless Karpenter too found no type."""
    catalogue, remaining = trial.catalogue, trial.remaining
    if not remaining:
        return None
    types = trial.holding & catalogue.usable(requirements)
    smallest = next(catalogue.smallest_first(types), None)
    sized = {name: amount for name, amount in remaining.items() if name != "nodes"}
    within = types & catalogue.within(sized)
    short = [name for name, amount in sized.items() if amount < max(trial.needs.requests.get(name, 0), name == "cpu")]
    if remaining.get("nodes", 1) <= 0:
        short.append("nodes")
    is_enough = within and not trial.template.short_of_values(requirements, within)
    if not short and (catalogue.is_whole or is_refused) and smallest and not is_enough:
        short = [name for name, amount in sized.items() if types & ~catalogue.within({name: amount})]
    if not short:
        return None
    limits = parse_resources(trial.pool.spec.limits)
    found = PoolLimitReached(
        subject=trial.name,
        limits={name: (limits[name] - remaining[name], limits[name]) for name in short},
        smallest=smallest.name if smallest and catalogue.is_whole else None,
    )
    return PoolObstacle(found, 0.4)


class LimitSearch:
    """Finds the limits that would be enough. Pods behind the same limit share one re-run."""

    def __init__(self, refused: Sequence[Pod]) -> None:
        self._refused = refused
        self._shared: dict[str, tuple[PatchPool, Runs | None] | None] = {}

    def with_higher_limit(self, found: PoolLimitReached, trial: PoolTrial, *, is_first: bool) -> PoolLimitReached:
        """`is_first` when the limit is all that stops the pods."""
        pods = trial.pod_group.pods
        if not is_first:
            changed = patched(pods, [PatchPod(trial.pod_group.spec, trial.pod_template.spec)])
            return replace(found, changes=(own[0],)) if changed and (own := _raised(trial, changed)) else found
        if trial.name not in self._shared:
            self._shared[trial.name] = _raised(trial, self._refused)
        if (shared := self._shared[trial.name]) is None:
            return found
        change, runs = shared
        keys = {pod.key for pod in pods}
        served = {pod.key for claim in (runs.claims if runs else ()) for pod in claim.pods}
        nodes = sum(any(pod.key in keys for pod in claim.pods) for claim in (runs.claims if runs else ()))
        is_verified = keys <= served and not trial.pod_group.not_modelled
        return replace(found, changes=(change,), growth=LimitRerun(nodes if is_verified else None, len(served - keys)))


def _raised(trial: PoolTrial, pods: Sequence[Pod]) -> tuple[PatchPool, Runs | None] | None:
    """The change, and the re-run with it."""
    pool, used = trial.pool, trial.state.usage(trial.name)
    unlimited = rerun(trial, trial.context.after(PatchPool(pool, with_spec(pool, limits={}))), pods)
    claims = [claim for claim in (unlimited.claims if unlimited else ()) if claim.pool.name == pool.name]
    if not claims:
        return None
    sizes = [launched(claim, claim.name).capacity | {"nodes": 1} for claim in claims]
    needed, limits = total([used, *sizes]), dict(pool.spec.limits)
    for name, limit in parse_resources(pool.spec.limits).items():
        if needed.get(name, 0) > limit or (name in trial.needs.requests and needed.get(name, 0) == limit):
            limits[name] = _rounded(name, limit_above(needed[name], max(size.get(name, 0) for size in sizes)))
    if limits == pool.spec.limits:
        return None
    change = PatchPool(pool, with_spec(pool, limits=limits))
    return change, rerun(trial, trial.context.after(change), pods)


def _rounded(resource: str, amount: int) -> str:
    if is_bytes(resource):
        return f"{ceil(amount / 2**30)}Gi"
    return str(ceil(amount / 1000) if resource == "cpu" else amount)
