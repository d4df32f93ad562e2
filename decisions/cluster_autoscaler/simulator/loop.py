"""Runs the autoscaler's loop until the pods have nodes or nothing more can be done."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from decisions.cluster.pods import Shape
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.cluster import World
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.scale_up import decide
from decisions.scheduler.filters.failure import PASSING_RULES
from decisions.scheduler.fit import Fit, fit_of
from decisions.scheduler.node_info import Host
from decisions.scheduler.snapshot import Snapshot

_MOST_FRUITLESS_LOOPS = 10
# In nodes tried, over all options; an option costs some nodes' worth even when it adds one.
_EXACT_WORK = 100_000
_WORK_OF_AN_OPTION = 20
_RECENT_WINNERS = 12


class Outcome(NamedTuple):
    added: dict[str, int]
    """New nodes by group."""
    left: list[Batch]
    """The pods that still have no node."""
    loops: int
    world: World
    """With the groups' new targets."""

    @property
    def nodes(self) -> int:
        return sum(self.added.values())


def open_hosts(world: World) -> list[Host]:
    """The real and upcoming nodes that pending pods are offered, real ones first."""
    hosts = [
        host
        for host in world.snapshot.hosts.values()
        if not host.node.spec.unschedulable and world.readiness.get(host.name, Readiness.READY) is Readiness.READY
    ]
    return sorted(hosts, key=lambda host: not host.is_real)


def absorb(snapshot: Snapshot, shape: Shape, pods: int, hosts: Iterable[Host]) -> list[Host]:
    """Places as many of the pods as will go, first fit, and returns the host of each. Call it inside a fork."""
    fit = fit_of(shape, snapshot)
    placed: list[Host] = []
    candidates = fit.roomy(hosts)
    while candidates and len(placed) < pods:
        before = len(placed)
        candidates = [host for host in candidates if len(placed) < pods and _fill(fit, host, pods, placed, snapshot)]
        if len(placed) == before:
            break
    return placed


def _fill(fit: Fit, host: Host, pods: int, placed: list[Host], snapshot: Snapshot) -> bool:
    """Returns whether the host may take another later."""
    while len(placed) < pods and fit.passes(host):
        snapshot.place(fit.demand, host)
        placed.append(host)
    return fit.has_passing_rules and all(failure.rule in PASSING_RULES for failure in fit.failures(host))


def settle(world: World, batches: Sequence[Batch], hosts: Sequence[Host]) -> Outcome:
    """`hosts` are those whose room the pods may use. Call it inside a fork: the new nodes and pods stay there."""
    added: Counter[str] = Counter()
    hosts = list(hosts)
    left = _absorb_all(world.snapshot, batches, hosts)
    loops = fruitless = work = 0
    winners: deque[str] = deque(maxlen=_RECENT_WINNERS)
    while left and fruitless < _MOST_FRUITLESS_LOOPS:
        # A long run repeats itself, so the groups that won lately are tried first.
        is_long = work >= _EXACT_WORK and len(world.groups) > _RECENT_WINNERS and not fruitless
        decision = (decide(world, left, among=sorted(set(winners))) if is_long else None) or decide(world, left)
        if decision is None or not decision.plan:
            break
        winners.append(decision.chosen.group.name)
        work += sum(option.estimate.nodes + _WORK_OF_AN_OPTION for option in decision.options)
        loops += 1
        for name, count in decision.plan.items():
            group = world.groups[name]
            hosts += world.add_nodes(name, group.template, count) if group.template else []
            world = world.with_groups(replace(group, target=group.size + count))
        added.update(decision.plan)
        waiting = sum(batch.pods for batch in left)
        left = _absorb_all(world.snapshot, left, hosts)
        fruitless = fruitless + 1 if sum(batch.pods for batch in left) == waiting else 0
        usable = {host for batch in left for host in fit_of(batch.shape, world.snapshot).roomy(hosts)}
        hosts = [host for host in hosts if host in usable]
    return Outcome(dict(added), left, loops, world)


def _absorb_all(snapshot: Snapshot, batches: Sequence[Batch], hosts: Sequence[Host]) -> list[Batch]:
    left = []
    # The largest first, as the estimator counted them.
    for batch in sorted(
        batches, key=lambda batch: (-(batch.shape.spec.priority or 0), -snapshot.demand(batch.shape).cpu)
    ):
        if pods := batch.pods - len(absorb(snapshot, batch.shape, batch.pods, hosts)):
            left.append(batch._replace(pods=pods))
    return left
