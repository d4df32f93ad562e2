"""The binpacking estimator, in each of its three forms."""

from collections.abc import Sequence
from typing import NamedTuple

from decisions.cluster.names import HOSTNAME
from decisions.cluster.pods import PodTemplate
from decisions.cluster.quantity import Resources
from decisions.cluster_autoscaler.simulator.open_nodes import OpenNodes
from decisions.cluster_autoscaler.simulator.search_order import SearchOrder, shuffled
from decisions.cluster_autoscaler.simulator.snapshot import AutoscalerSnapshot
from decisions.cluster_autoscaler.simulator.template import NodeTemplate
from decisions.cluster_autoscaler.versions import Change
from decisions.scheduler.filters.failure import Constraint
from decisions.scheduler.fit import Fit, fit_of
from decisions.scheduler.node_info import NodeInfo, allocatable_of
from decisions.scheduler.requests import regular_requests

_UNLIMITED = 2**62


class Batch(NamedTuple):
    """Identical pods."""

    pod_template: PodTemplate
    pods: int
    alone: bool = False
    """True when the autoscaler makes each an equivalence group of its own, as with a StatefulSet's."""


class Packing(NamedTuple):
    nodes: int
    helped: tuple[Batch, ...]

    @property
    def pods(self) -> int:
        return sum(batch.pods for batch in self.helped)


def scored_requests(pod_template: PodTemplate, snapshot: AutoscalerSnapshot) -> Resources:
    """The requests by which this version orders pods and measures waste."""
    spec = pod_template.spec
    is_plain = not (spec.init_containers or spec.overhead or spec.resources)
    if is_plain or Change.FULL_REQUESTS_IN_SCORES in snapshot.behaviour:
        return snapshot.pod_info(pod_template).requests
    return regular_requests(spec)


def estimate(
    snapshot: AutoscalerSnapshot,
    template: NodeTemplate,
    batches: Sequence[Batch],
    limit: int | None = None,
    *,
    seed: int = 0,
    bulk: bool = True,
) -> Packing:
    """`batches` are pods that passed the filters on the template. The snapshot is left as it was.

    `bulk=False` places pod by pod, and gives the same answer.
    """
    allocatable = allocatable_of(template.node)
    cpu, memory = allocatable.get("cpu"), allocatable.get("memory")

    def score(batch: Batch) -> float:
        requests = scored_requests(batch.pod_template, snapshot)
        return (requests.get("cpu", 0) / cpu if cpu else 0) + (requests.get("memory", 0) / memory if memory else 0)

    ordered = sorted([batches[place] for place in shuffled(len(batches), seed)], key=score, reverse=True)
    with snapshot.fork():
        packer = _Packer(snapshot, template, limit, bulk)
        placed = [
            packer.pack(batch, seed * 1_000_003 + index, is_last=index == len(ordered) - 1)
            for index, batch in enumerate(ordered)
        ]
    helped = tuple(Batch(one.pod_template, pods, one.alone) for one, pods in zip(ordered, placed, strict=True) if pods)
    return Packing(len(packer.used) + packer.only_counted, helped)


class _Packer:
    def __init__(self, snapshot: AutoscalerSnapshot, template: NodeTemplate, limit: int | None, bulk: bool) -> None:
        self._snapshot = snapshot
        self._behaviour = snapshot.behaviour
        self._blank = snapshot.new_node_info(template.node, template.pods)
        self._own_keys = template.own_keys
        self._checks_new_node = Change.ESTIMATOR_CHECKS_NEW_NODE in self._behaviour
        self._packs_groups = Change.PACKS_EQUIVALENCE_GROUPS in self._behaviour
        self._permits = limit if limit is not None and self._checks_new_node else _UNLIMITED
        self._refused = False
        self._bulk = bulk
        self._added: list[NodeInfo] = []
        self.used: set[NodeInfo] = set()
        self.only_counted = 0
        """Full nodes that were never built, because no later pod could be affected by them."""

    @property
    def _has_no_empty_node(self) -> bool:
        return not self._added or self._added[-1] in self.used

    def pack(self, batch: Batch, seed: int, *, is_last: bool) -> int:
        """Returns how many of the pods were placed."""
        if self._refused and not self._packs_groups:
            return 0
        fit = fit_of(batch.pod_template, self._snapshot)
        if self._bulk and self._permits <= 0 and self._has_no_empty_node and not fit.roomy(self._added):
            # Most batches of a capped estimate end here, with no filter to run.
            self._refused = True
            return 0
        order = SearchOrder(seed, self._added)
        node_infos = OpenNodes(fit, self._added, self._own_keys, self._snapshot, shortcuts=self._bulk)
        if self._bulk and fit.is_local(self._own_keys):
            return self._pack_in_bulk(fit, batch.pods, node_infos.passing(), order, is_last)
        searches_once = self._packs_groups and not batch.alone
        left, searching = batch.pods, True
        while left:
            if searching and (passing := node_infos.passing()):
                node_info: NodeInfo | None = order.pick(passing)
            else:
                searching = not searches_once
                node_info = self._reuse(fit, node_infos) or self._grow(fit, left)
            if node_info is None:
                break
            self._place(fit, node_info, 1)
            node_infos.note_placement(node_info)
            left -= 1
        return batch.pods - left

    def _pack_in_bulk(self, fit: Fit, pods: int, node_infos: list[NodeInfo], order: SearchOrder, is_last: bool) -> int:
        """For pods that affect only their own node. All three forms then fill what is there, and add as needed."""
        left = pods
        for node_info, share in _share_out(fit, pods, node_infos, order).items():
            self._place(fit, node_info, share)
            left -= share
        while left and (fresh := self._grow(fit, left)):
            each = min(left, fit.local_room(fresh)) if fit.passes(fresh) else 1
            self._place(fit, fresh, each)
            copies = min(left // each - 1, self._permits)
            twins = self._snapshot.add_copies(fresh, self._own_keys, copies) if copies and not is_last else []
            self.only_counted += copies - len(twins)
            self._permits -= copies
            self._added += twins
            self.used.update(twins)
            left -= each * (copies + 1)
        return pods - left

    def _reuse(self, fit: Fit, node_infos: OpenNodes) -> NodeInfo | None:
        """The last node added, or for hostname spread any node at all."""
        if not (self._packs_groups and self._added) or (self._refused and Change.REFUSAL_IS_FINAL in self._behaviour):
            return None
        failures = fit.failures(self._added[-1])
        if not failures:
            return self._added[-1]
        is_hostname_skew = failures[0].rule is Constraint.SPREAD_SKEW and any(
            constraint.topology_key == HOSTNAME
            for constraint in fit.pod_info.pod_template.spec.topology_spread_constraints
        )
        if is_hostname_skew and Change.HOSTNAME_SPREAD_RETRY in self._behaviour:
            if passing := node_infos.passing():
                return passing[0]
            while node_infos.elsewhere:
                if fit.passes(node_infos.elsewhere[-1]):
                    return node_infos.elsewhere[-1]
                node_infos.elsewhere.pop()
        return None

    def _grow(self, fit: Fit, left: int) -> NodeInfo | None:
        """A new node for the next pod, or None when all the `left` pods are given up."""
        if self._has_no_empty_node:
            if self._permits <= 0:
                self._refused = True
                return None
            self._permits -= 1
            left -= 1
            node_info = self._snapshot.add_copy(self._blank, self._own_keys)
            self._added.append(node_info)
            if not self._checks_new_node or fit.passes(node_info):
                return node_info
        if Change.EMPTY_NODE_CHECK_FIRST not in self._behaviour:
            self._refused = left > self._permits
            self._permits = max(self._permits - left, 0)
        return None

    def _place(self, fit: Fit, node_info: NodeInfo, count: int) -> None:
        self._snapshot.place(fit.pod_info, node_info, count)
        self.used.add(node_info)


def _share_out(fit: Fit, pods: int, node_infos: list[NodeInfo], order: SearchOrder) -> dict[NodeInfo, int]:
    """How many of the pods each node would get one by one, found by counting instead of filtering."""
    rooms = {node_info: fit.local_room(node_info) for node_info in node_infos} if len(node_infos) <= pods else {}
    if rooms and sum(rooms.values()) <= pods:
        return rooms
    shares: dict[NodeInfo, int] = {}
    while pods and node_infos:
        pods -= 1
        node_info = order.pick(node_infos)
        share = shares[node_info] = shares.get(node_info, 0) + 1
        if share == (rooms.get(node_info) or fit.local_room(node_info)):
            node_infos.remove(node_info)
    return shares
