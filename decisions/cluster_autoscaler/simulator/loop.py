"""Runs the autoscaler's loop until the pods have nodes or nothing more can be done."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from decisions.cluster.pods import PodTemplate
from decisions.cluster_autoscaler.simulator.binpacking import Batch
from decisions.cluster_autoscaler.simulator.cluster import SimulatedCluster
from decisions.cluster_autoscaler.simulator.readiness import Readiness
from decisions.cluster_autoscaler.simulator.scale_up import decide
from decisions.scheduler.fit import fit_of
from decisions.scheduler.node_info import NodeInfo
from decisions.scheduler.room_index import RoomIndex
from decisions.scheduler.snapshot import Snapshot

_MOST_FRUITLESS_LOOPS = 10
# In nodes tried, over all options; an option costs some nodes' worth even when it adds one.
_EXACT_WORK = 100_000
_WORK_OF_AN_OPTION = 20
_RECENT_WINNERS = 12


class LoopResult(NamedTuple):
    added: dict[str, int]
    """New nodes by group."""
    left: list[Batch]
    """The pods that still have no node."""
    loops: int
    simulation: SimulatedCluster
    """With the groups' new targets."""

    @property
    def nodes(self) -> int:
        return sum(self.added.values())


def open_nodes(simulation: SimulatedCluster) -> list[NodeInfo]:
    """The real and upcoming nodes that pending pods are offered, real ones first."""
    ready = Readiness.READY
    node_infos = [
        node_info
        for node_info in simulation.snapshot.node_infos.values()
        if not node_info.node.spec.unschedulable and simulation.readiness.get(node_info.name, ready) is ready
    ]
    return sorted(node_infos, key=lambda node_info: not node_info.is_real)


def place_pods(
    snapshot: Snapshot, pod_template: PodTemplate, pods: int, node_infos: Iterable[NodeInfo] | RoomIndex
) -> list[NodeInfo]:
    """Places as many of the pods as will go, first fit, and returns the node of each. Call it inside a fork.

    For many kinds of pod on the same nodes, a RoomIndex is quicker.
    """
    fit = fit_of(pod_template, snapshot)
    placed: list[NodeInfo] = []
    candidates = [] if isinstance(node_infos, RoomIndex) else fit.roomy(node_infos)
    while len(placed) < pods:
        before = len(placed)
        for node_info in fit.passing(node_infos.roomy(fit) if isinstance(node_infos, RoomIndex) else candidates):
            while len(placed) < pods and fit.passes(node_info):
                snapshot.place(fit.pod_info, node_info)
                placed.append(node_info)
            if len(placed) == pods:
                break
        if len(placed) == before or not fit.has_passing_rules:
            break
    return placed


def run_loops(simulation: SimulatedCluster, batches: Sequence[Batch], node_infos: Sequence[NodeInfo]) -> LoopResult:
    """`node_infos` are those whose room the pods may use. Call it inside a fork: the new nodes and pods stay there."""
    added: Counter[str] = Counter()
    node_infos = list(node_infos)
    left = _place_all(simulation.snapshot, batches, node_infos)
    loops = fruitless = work = 0
    winners: deque[str] = deque(maxlen=_RECENT_WINNERS)
    while left and fruitless < _MOST_FRUITLESS_LOOPS:
        # A long run repeats itself, so the groups that won lately are tried first.
        is_long = work >= _EXACT_WORK and len(simulation.groups) > _RECENT_WINNERS and not fruitless
        decision = (decide(simulation, left, among=sorted(set(winners))) if is_long else None) or decide(
            simulation, left
        )
        if decision is None or not decision.plan:
            break
        winners.append(decision.chosen.group.name)
        work += sum(option.estimate.nodes + _WORK_OF_AN_OPTION for option in decision.options)
        loops += 1
        for name, count in decision.plan.items():
            group = simulation.groups[name]
            node_infos += simulation.add_nodes(name, group.template, count) if group.template else []
            simulation = simulation.with_groups(replace(group, target=group.size + count))
        added.update(decision.plan)
        waiting = sum(batch.pods for batch in left)
        left = _place_all(simulation.snapshot, left, node_infos)
        fruitless = fruitless + 1 if sum(batch.pods for batch in left) == waiting else 0
        usable = {
            node_info
            for batch in left
            for node_info in fit_of(batch.pod_template, simulation.snapshot).roomy(node_infos)
        }
        node_infos = [node_info for node_info in node_infos if node_info in usable]
    return LoopResult(dict(added), left, loops, simulation)


def _place_all(snapshot: Snapshot, batches: Sequence[Batch], node_infos: Sequence[NodeInfo]) -> list[Batch]:
    left, hosts = [], RoomIndex(node_infos) if len(batches) > 1 else node_infos
    # The largest first, as the estimator counted them.
    for batch in sorted(
        batches,
        key=lambda batch: (-(batch.pod_template.spec.priority or 0), -snapshot.pod_info(batch.pod_template).cpu),
    ):
        if pods := batch.pods - len(place_pods(snapshot, batch.pod_template, batch.pods, hosts)):
            left.append(batch._replace(pods=pods))
    return left
